package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

func (p *planner) blockers() {
	p.identity()
	p.namespace()
	for _, pool := range p.new {
		p.poolBlockers(pool)
	}
	p.immutableFields()
	p.unitEdits()
	p.hostBlockers()
	p.imageUsers()
	p.providerBlockers()
	// The server's words add little to a blocker that already explains them.
	if len(p.out.Blockers) == 0 {
		p.out.Blockers = append(p.out.Blockers, p.after.Refusals...)
	}
	p.locks()
	p.holds()
}

// holds blocks a change that nothing would carry out.
func (p *planner) holds() {
	if p.before.Deleting {
		p.block("deleting", values.Position{}, "the cluster is partly deleted: finish that with `coppice delete --cluster %s`. The next apply then creates it again", p.before.Name)
		return
	}
	changes := slices.ContainsFunc(p.out.Units, func(u Unit) bool { return u.Name == release.ClusterUnit })
	moves := slices.ContainsFunc(p.out.Pools, func(pool Pool) bool { return pool.Replace+pool.Create+pool.Delete > 0 })
	if p.after.Idle[release.ClusterUnit] && changes && moves && (p.before.Live || len(p.old) > 0) {
		p.block("paused", values.Position{}, "the unit %s depends on one that is suspended in the values, so no machine would change: lift that suspension first", release.ClusterUnit)
	}
	p.out.Paused = len(p.before.Holds) > 0
	for _, hold := range p.before.Holds {
		p.note("%s", hold)
		if len(p.out.Units)+len(p.out.Source) > 0 {
			p.block("paused", values.Position{}, "%s, so the change would wait for ever. coppice never lifts a pause that it did not set", hold)
		}
	}
}

// identity blocks the changes that would make it another cluster. No webhook guards them.
func (p *planner) identity() {
	before, after := kindOf(p.before.Objects, clusterv1.ClusterKind), kindOf(clusterObjects(p.after.Units), clusterv1.ClusterKind)
	if before == nil || after == nil {
		return
	}
	for _, rule := range []struct{ code, what, path, value string }{
		{"cluster-name", "name", "metadata.name", "cluster.name"},
		{"provider", "infrastructure provider", "spec.infrastructureRef.kind", "cluster.capi_providers.infra_provider"},
		{"provider", "bootstrap provider", "spec.controlPlaneRef.kind", "cluster.capi_providers.bootstrap_provider"},
		{"network-ranges", "pod ranges", "spec.clusterNetwork.pods.cidrBlocks", "cluster.cluster_pods_cidrs"},
		{"network-ranges", "service ranges", "spec.clusterNetwork.services.cidrBlocks", "cluster.cluster_services_cidrs"},
	} {
		if from, to := rollout.Field(before, rule.path), rollout.Field(after, rule.path); !rollout.Equal(from, to) {
			p.block(rule.code, p.where(rule.value), "a cluster's %s cannot change, from %v to %v: set %s back, or create another cluster", rule.what, from, to, rule.value)
		}
	}
}

// immutableFields blocks what the providers' webhooks refuse, which an offline
// plan cannot ask them, and a new address for the API, which they let through.
func (p *planner) immutableFields() {
	// Each kind has the prefixes of its fixed fields, then of the exceptions.
	rules := map[string][2][]string{
		"Metal3Cluster":    {{"spec.controlPlaneEndpoint"}},
		"RKE2ControlPlane": {{"spec.registrationMethod"}},
		"IPPool":           {{"spec.namePrefix"}},
		hostKind:           {{"spec.bootMACAddress", "spec.bmc.address", "spec.externallyProvisioned"}},
		"OpenStackCluster": {{"spec"}, {
			"spec.identityRef.name", "spec.identityRef.cloudName", "spec.identityRef.type", "spec.bastion", "spec.managedSecurityGroups.",
			"spec.apiServerLoadBalancer.allowedCIDRs", "spec.apiServerLoadBalancer.monitor", "spec.controlPlaneAvailabilityZones", "spec.controlPlaneOmitAvailabilityZone",
		}},
	}
	old := map[Ref]*unstructured.Unstructured{}
	for _, o := range p.before.Objects {
		old[RefOf(o)] = o
	}
	for _, o := range clusterObjects(p.after.Units) {
		rule, has := rules[o.GetKind()]
		was := old[RefOf(o)]
		if !has || was == nil {
			continue
		}
		// A host that is not registered yet, or is detached, may be given another BMC.
		_, detached := was.GetAnnotations()["baremetalhost.metal3.io/detached"]
		if detached || rollout.Field(was, "status.provisioning.state") == "registering" {
			rule[1] = []string{"spec.bmc.address"}
		}
		before := rollout.Fields{}.Add("spec", was.Object["spec"])
		for _, path := range before.Diff(rollout.Fields{}.Add("spec", o.Object["spec"])) {
			under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
			setLater := before[path] == nil && o.GetKind() != "OpenStackCluster"
			if slices.ContainsFunc(rule[0], under) && !slices.ContainsFunc(rule[1], under) && !setLater {
				p.block("immutable", p.blame(edit(RefOf(o), path)), "%s of %s cannot change once it is set: undo the edit that changes it", path, RefOf(o))
			}
		}
	}
}

func (p *planner) poolBlockers(pool *rollout.Pool) {
	for _, fault := range pool.Faults() {
		at := p.where("cluster.machine_deployments."+pool.Name+".machine_deployment_spec.strategy", "cluster.machine_deployment_default.machine_deployment_spec.strategy")
		if fault.Size {
			at = p.where("cluster.control_plane_replicas")
		} else if pool.Name == rollout.ControlPlane {
			at = p.where("cluster.control_plane.rolloutStrategy")
		}
		p.block(fault.Code, at, "pool %s: %s", pool.Name, fault.Message)
	}
	// Workers may lag behind, so only the control plane's step counts.
	if pool.Name == rollout.ControlPlane {
		if fault := pool.VersionFault(p.machines(pool.Name)); fault != nil {
			p.block(fault.Code, p.where("cluster.k8s_version", "k8s_version_short"), "%s", fault.Message)
		}
	}
}

func (p *planner) locks() {
	for _, pool := range p.out.Pools {
		i := slices.IndexFunc(p.opts.Locked, func(lock string) bool {
			cluster, name, _ := strings.Cut(lock, "/")
			return (cluster == p.out.Name || cluster == p.out.Namespace) && (name == "" || name == pool.Name)
		})
		if i >= 0 && pool.Disrupts() {
			p.block("locked", values.Position{}, "pool %s of %s is locked, and would lose machines: undo the change, or %s", pool.Name, p.out.Name, HowToUnlock(p.opts.Locked[i]))
		}
	}
}

// HowToUnlock is the advice for lifting a lock.
func HowToUnlock(lock string) string {
	return "lift the lock: in coppice.yaml, list " + lock + " under unlocked, and not under locked"
}
