package cluster

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/cluster/kubelet"
)

// CheckKubelet judges a pool's arguments for the kubelet, once the providers have added theirs.
// intercepted are those that the distribution acts on itself.
func (b *Build) CheckKubelet(p *Pool, intercepted ...string) {
	v, err := version.ParseSemantic(b.Spec.KubernetesVersion)
	if err != nil {
		// check has reported it.
		return
	}
	class, classPlace := b.class(p)
	place := func(flag string) Place {
		if _, set := class.KubeletArgs[flag]; set && p.highest([]string{"kubelet_extra_args", flag}) <= 0 {
			return classPlace.At("kubelet_extra_args", flag)
		}
		return p.Origin("kubelet_extra_args", flag)
	}
	args := maps.Clone(p.Node.KubeletArgs)
	maps.DeleteFunc(args, func(name, _ string) bool { return slices.Contains(intercepted, strings.ReplaceAll(name, "_", "-")) })
	if args["hostname-override"] != "" {
		place("hostname-override").Unworkablef("Remove it.", "would give the pool's Nodes one name, and not the one that their certificates are for")
	}
	configured := slices.ContainsFunc(p.Node.Files, func(f File) bool { return strings.Contains(f.Path, "kubelet") })
	for _, fault := range (kubelet.Kubelet{Minor: int(v.Minor()), Args: args, Configured: configured}).Faults() {
		if fault.Unsure {
			place(fault.Flag).Warnf(fault.Hint, "%s", fault.Message)
		} else {
			place(fault.Flag).Unworkablef(fault.Hint, "%s", fault.Message)
		}
	}
}
