package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
)

// LeastWithoutSurge is the smallest control plane whose etcd outlasts the loss of a machine.
const LeastWithoutSurge = 3

// Fault is a reason why a pool would be refused, or would hang.
type Fault struct {
	// Code is one of the blockers' codes.
	Code, Message string
	// Size is set when the pool's size is at fault, and not its strategy or version.
	Size bool
}

// Faults judges a pool by itself. It includes what the webhooks of RKE2 and
// Canonical K8s let through.
func (p *Pool) Faults() []Fault {
	var faults []Fault
	strategy := func(format string, args ...any) {
		faults = append(faults, Fault{Code: "rollout-strategy", Message: fmt.Sprintf(format, args...)})
	}
	for _, v := range []*intstr.IntOrString{p.surge, p.unavailable} {
		if n, err := intstr.GetScaledValueFromIntOrPercent(v, 100, true); v != nil && (err != nil || n < 0) {
			strategy("%s is neither a number of machines nor a percentage", v)
			return faults
		}
	}
	surge, _ := p.Pace()
	kind := p.Owner.GetKind()
	switch {
	case p.OnDelete():
	case p.strategy != "RollingUpdate" && (p.strategy != "" || kind == rke2Kind):
		strategy("a %s has no rollout strategy %q: use RollingUpdate", kind, p.strategy)
	case p.Name != ControlPlane:
		if zero := intstr.FromInt32(0); p.surge != nil && *p.surge == zero && (p.unavailable == nil || *p.unavailable == zero) {
			strategy("with maxSurge 0 and maxUnavailable 0, no machine could ever be replaced: raise one of them")
		}
	case surge > 1 || p.surge != nil && p.surge.Type == intstr.String:
		strategy("a control plane's maxSurge must be 0 or 1")
	case surge == 0 && p.Replicas < LeastWithoutSurge:
		advice := "use maxSurge 1"
		if p.Infrastructure.Kind == "Metal3MachineTemplate" {
			advice += " with a spare host"
		}
		strategy("with maxSurge 0, replacing a machine of a control plane of %d would take etcd down: %s, or 3 machines", p.Replicas, advice)
	}
	if kind == kubeadmKind && p.Replicas%2 == 0 {
		faults = append(faults, Fault{Code: "replicas", Size: true, Message: fmt.Sprintf("kubeadm refuses a control plane of %d: use an odd number", p.Replicas)})
	}
	return faults
}

// VersionFault judges the step from the versions that a pool's machines have, or returns nil.
func (p *Pool) VersionFault(machines []Machine) *Fault {
	to, err := version.ParseSemantic(p.Version)
	if err != nil {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool { return !m.Leaving && m.Version == p.Version })
	// An upgrade that the guard has held has only added a surge machine, and the control plane is whole without it.
	surgeOnly := len(others) == 1 && p.Replicas > 0 && len(machines) == p.Replicas+1
	for _, m := range machines {
		switch from, err := version.ParseSemantic(m.Version); {
		case err != nil, m.Leaving:
		case m.Object != nil && !m.Object.Status.NodeRef.IsDefined():
			// It never joined, so going back is how a version that does not boot is undone.
		case to.LessThan(from) && !surgeOnly:
			return &Fault{Code: "version-downgrade", Message: fmt.Sprintf("Kubernetes cannot go back from %s to %s", m.Version, p.Version)}
		case to.Minor() > from.Minor()+1:
			return &Fault{Code: "version-skip", Message: fmt.Sprintf("Kubernetes cannot skip a minor version, from %s to %s: go to v%d.%d first",
				m.Version, p.Version, from.Major(), from.Minor()+1)}
		}
	}
	return nil
}
