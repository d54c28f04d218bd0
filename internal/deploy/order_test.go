package deploy

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

func poolWithNode(available metav1.ConditionStatus) watch.Pools {
	m := &clusterv1.Machine{}
	m.Status.NodeRef.Name = "node"
	m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: available}}
	return watch.Pools{{Name: release.ControlPlanePool, Desired: 1, Settled: available == metav1.ConditionTrue, Members: []watch.Member{{Machine: m}}}}
}

func TestTheNetworkGoesBeforeARolloutAndANewVersionOfStorageAfterIt(t *testing.T) {
	unit := func(name string, order release.Order, needs ...string) release.Unit {
		return release.Unit{Name: name, DependsOn: needs, Upgrade: release.Upgrade{Order: order}}
	}
	units := []release.Unit{
		unit("cluster", ""), unit("names", "", "cluster"), unit("net", release.BeforeMachines, "cluster", "names"),
		unit("cluster-ready", "", "cluster"), unit("cluster-machines-ready", "", "cluster-ready"),
		unit("agent", "", "cluster-ready"), unit("disks", release.AfterMachines, "net", "cluster-machines-ready"), unit("db", "", "disks"),
	}
	// A unit that has lost a dependency for the time being has a star.
	describe := func(s schedule) string {
		var stages []string
		for _, stage := range [][]release.Unit{s.ahead, s.main, s.afterControlPlane, s.afterMachines} {
			var names []string
			for _, u := range stage {
				if whole, _ := (&release.Release{Units: units}).Unit(u.Name); len(whole.DependsOn) > len(u.DependsOn) {
					u.Name += "*"
				}
				names = append(names, u.Name)
			}
			stages = append(stages, strings.Join(names, " "))
		}
		return strings.Join(stages, " | ")
	}
	const (
		base    = "cluster names net cluster-ready cluster-machines-ready"
		allOnce = " | " + base + " agent disks db |  | "
	)
	healthy, broken := poolWithNode(metav1.ConditionTrue), poolWithNode(metav1.ConditionFalse)
	rolls := []plan.Pool{{Replace: 1}}
	network := plan.Unit{Name: "net", Order: release.BeforeMachines}
	storage := plan.Unit{Name: "disks", Order: release.AfterMachines, Versions: []plan.VersionChange{{}}}
	for name, c := range map[string]struct {
		planned plan.Cluster
		pools   watch.Pools
		want    string
	}{
		"a new cluster":                   {plan.Cluster{Pools: []plan.Pool{{Create: 1}}}, nil, allOnce},
		"no machine changes":              {plan.Cluster{Units: []plan.Unit{{Name: "net"}}}, healthy, allOnce},
		"both have a new version":         {plan.Cluster{Pools: rolls, Units: []plan.Unit{network, storage}}, healthy, "names* net* | " + base + " | agent | disks db"},
		"the rollout mends a broken node": {plan.Cluster{Pools: rolls, Units: []plan.Unit{network, storage}}, broken, " | " + base + " | agent | disks db"},
		"new machines need new storage":   {plan.Cluster{Pools: rolls, Units: []plan.Unit{{Name: "disks", Action: plan.Create}}}, healthy, " | " + base + " disks* db | agent | disks"},
		"a drain waits for a new setting": {plan.Cluster{Units: []plan.Unit{{Name: "disks", Action: plan.Update}}}, broken, " | " + base + " disks* db | agent | disks"},
		"the network needs the new links": {
			plan.Cluster{Pools: rolls, Units: []plan.Unit{{Name: "net", Order: release.AfterMachines}}}, healthy,
			" | cluster names cluster-ready cluster-machines-ready disks* db | agent | net disks",
		},
	} {
		if got := describe(scheduleOf(units, nil, c.planned, c.pools)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNothingFollowsTheMachinesOnTheReadinessOfTheLastRollout(t *testing.T) {
	storage := []release.Unit{{Name: "disks"}}
	for name, c := range map[string]struct {
		applied bool
		pools   watch.Pools
	}{
		"the pools have yet to get their new spec": {false, poolWithNode(metav1.ConditionTrue)},
		"the workers still roll":                   {true, append(poolWithNode(metav1.ConditionTrue), watch.Pool{Name: "md0"})},
	} {
		d := &delivery{units: storage, clusterApplied: c.applied, schedule: schedule{afterMachines: storage}}
		if due, err := d.deliverDue(t.Context(), c.pools); due || err != nil || len(d.schedule.afterMachines) != 1 {
			t.Errorf("%s: got %t, %v, and %d units left", name, due, err, len(d.schedule.afterMachines))
		}
	}
}
