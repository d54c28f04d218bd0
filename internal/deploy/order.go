package deploy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// schedule is the order in which units get a release, around a rollout. Flux's dependencies cannot give it:
// the network needs the cluster at first and goes before it later, and a pool's status is still that of its
// last rollout for a moment after it has a new spec.
type schedule struct {
	// ahead must be ready before the cluster gets its new spec.
	ahead []release.Unit
	// main get the release with the cluster.
	main []release.Unit
	// afterControlPlane and afterMachines get it once those have settled.
	afterControlPlane, afterMachines []release.Unit
}

// scheduleOf orders units for a plan. pools is nil if the cluster does not exist yet.
func scheduleOf(units []release.Unit, idle map[string]bool, planned plan.Cluster, pools watch.Pools) schedule {
	if pools == nil || idle[release.ClusterUnit] || !planned.MovesMachines() && pools.Awaited() == "" {
		return schedule{main: units}
	}
	changes := map[string]plan.Unit{}
	for _, u := range planned.Units {
		changes[u.Name] = u
	}
	var s schedule
	if nodesAvailable(pools) {
		s.ahead = aheadOf(units, changes)
	}
	// These hold the units that wait for the control plane, and for every machine.
	controlPlane, machines := map[string]bool{release.ControlPlaneReadyUnit: true}, map[string]bool{release.MachinesReadyUnit: true}
	for _, u := range units {
		if u.Name == release.ControlPlaneReadyUnit || u.Name == release.MachinesReadyUnit || idle[u.Name] {
			s.main = append(s.main, u)
			continue
		}
		now := u
		// Only a new version of storage waits. A drain may need its new settings, and a new machine's image its first volume.
		if u.Upgrade.Order == release.AfterMachines && len(changes[u.Name].Versions) == 0 {
			now = without(u, release.MachinesReadyUnit)
		}
		machines[u.Name] = slices.ContainsFunc(now.DependsOn, func(name string) bool { return machines[name] })
		controlPlane[u.Name] = slices.ContainsFunc(now.DependsOn, func(name string) bool { return controlPlane[name] })
		switch {
		case machines[u.Name] || changes[u.Name].Order == release.AfterMachines:
			s.afterMachines = append(s.afterMachines, u)
		case controlPlane[u.Name]:
			s.afterControlPlane = append(s.afterControlPlane, u)
		case len(now.DependsOn) < len(u.DependsOn):
			s.main, s.afterMachines = append(s.main, now), append(s.afterMachines, u)
		default:
			s.main = append(s.main, u)
		}
	}
	return s
}

// aheadOf returns the units that the plan puts before the machines, with those that they need. None of
// them waits for the unit cluster, which an interrupted apply may have left suspended or failing.
func aheadOf(units []release.Unit, changes map[string]plan.Unit) (ahead []release.Unit) {
	needed := map[string]bool{}
	for _, u := range slices.Backward(units) {
		if !needed[u.Name] && changes[u.Name].Order != release.BeforeMachines {
			continue
		}
		u = without(u, release.ClusterUnit)
		for _, name := range u.DependsOn {
			needed[name] = true
		}
		ahead = append(ahead, u)
	}
	slices.Reverse(ahead)
	return ahead
}

func without(u release.Unit, dependency string) release.Unit {
	u.DependsOn = slices.DeleteFunc(slices.Clone(u.DependsOn), func(name string) bool { return name == dependency })
	return u
}

// nodesAvailable reports whether the cluster has a control plane and no broken node. A network cannot finish
// its upgrade on one, so waiting for that would hold up the very rollout that replaces the node.
func nodesAvailable(pools watch.Pools) bool {
	hasNode := func(m watch.Member) bool { return m.Status.NodeRef.IsDefined() }
	broken := func(m watch.Member) bool {
		return hasNode(m) && !meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition)
	}
	return slices.ContainsFunc(pools[0].Members, hasNode) &&
		!slices.ContainsFunc(pools, func(p watch.Pool) bool { return slices.ContainsFunc(p.Members, broken) })
}

// arrange sets the delivery's schedule.
func (d *delivery) arrange(ctx context.Context) error {
	d.schedule = schedule{main: d.units}
	if !holds(d.units, release.ClusterUnit) {
		return nil
	}
	pools, err := d.readPools(ctx)
	if err != nil {
		return err
	}
	d.schedule = scheduleOf(d.units, d.release.Idle(), d.approval.Cluster, pools)
	for _, u := range d.approval.Units {
		if u.Order == release.BeforeMachines && len(d.schedule.ahead) == 0 {
			d.progress.Note("warning: unit %s changes with the machines, and not before them: a node is not available", u.Name)
		}
	}
	return nil
}

// deliverAhead brings the units that go before the machines to the release.
func (d *delivery) deliverAhead(ctx context.Context) error {
	if len(d.schedule.ahead) == 0 {
		return nil
	}
	if err := d.switchOnCluster(ctx, d.schedule.ahead); err != nil {
		return err
	}
	if err := watch.Until(ctx, d.progress, d.unitsReady(d.schedule.ahead)); err != nil {
		return fmt.Errorf("%w\nThat comes before the machines, so the unit %s was not changed", err, release.ClusterUnit)
	}
	return nil
}

// deliverDue switches the units whose machines have settled with this release's spec, and reports whether there were any.
func (d *delivery) deliverDue(ctx context.Context, pools watch.Pools) (bool, error) {
	s := &d.schedule
	if !d.clusterApplied || pools == nil || !pools[0].Settled {
		return false, nil
	}
	due, all := s.afterControlPlane, pools.Awaited() == ""
	if all {
		due = slices.Concat(due, s.afterMachines)
	}
	// The release has its units in dependency order.
	due = slices.DeleteFunc(slices.Clone(d.units), func(u release.Unit) bool { return !holds(due, u.Name) })
	if err := d.switchOnCluster(ctx, due); err != nil {
		return false, err
	}
	s.afterControlPlane = nil
	if all {
		s.afterMachines = nil
	}
	return len(due) > 0, nil
}

// switchOnCluster switches units of a cluster that exists, so that their Secrets can go there first.
func (d *delivery) switchOnCluster(ctx context.Context, units []release.Unit) error {
	if err := d.sendRemoteSecrets(ctx, units); err != nil {
		return err
	}
	return d.switchUnits(ctx, units)
}

// delivered returns the units that have the release by now.
func (d *delivery) delivered() []release.Unit {
	named, _ := partition(d.units, d.switched)
	return named
}

func holds(units []release.Unit, name string) bool {
	return slices.ContainsFunc(units, func(u release.Unit) bool { return u.Name == name })
}
