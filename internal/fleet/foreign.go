package fleet

import (
	"cmp"
	"fmt"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// foreignOwners blocks a release that would take over what something else delivers.
func foreignOwners(owners *live.Owners, r *release.Release) (blockers []plan.Blocker) {
	block := func(format string, args ...any) {
		blockers = append(blockers, plan.Blocker{Code: "foreign-owner", Message: fmt.Sprintf(format, args...)})
	}
	elsewhere := "give this cluster's directory another name"
	if r.Context != release.Workload {
		elsewhere = "check the kubeconfig"
	}
	if owners.Sylva(r.Namespace) {
		block("the namespace %s belongs to Sylva's chart, as it has the HelmRelease sylva-units: keep to Sylva's scripts there, or %s", r.Namespace, elsewhere)
		return blockers
	}
	if _, delivered := owners.Unit(r.Namespace, release.ClusterUnit); !delivered {
		if manager, _ := owners.Manager(plan.Ref{Kind: "Namespace", Name: r.Namespace}); manager != "" {
			block("the namespace %s belongs to %s, which could delete it with the cluster: %s", r.Namespace, manager, elsewhere)
		}
		for _, cluster := range owners.Clusters(r.Namespace) {
			if manager, unmanaged := owners.Manager(cluster); manager != "" || unmanaged || cluster.Name != r.Cluster {
				block("the namespace %s has the Cluster %s, which belongs to %s: %s", r.Namespace, cluster.Name, cmp.Or(manager, "someone else"), elsewhere)
			}
		}
	}
	for _, u := range r.Units {
		if taken, own := owners.Unit(r.Namespace, u.Name); taken && !own {
			block("the Kustomization %s/%s is not coppice's, and the unit %[2]s would overwrite it: remove it first, or rename the unit", r.Namespace, u.Name)
		}
		if u.Spec.KubeConfig != nil {
			continue
		}
		for _, o := range u.Objects {
			ref := plan.RefOf(o)
			if ref.Kind == "Namespace" {
				continue
			}
			ref.Namespace, ref.Name = cmp.Or(u.Spec.TargetNamespace, ref.Namespace), u.Spec.NamePrefix+ref.Name+u.Spec.NameSuffix
			if manager, unmanaged := owners.Manager(ref); manager != "" || unmanaged {
				block("the %s belongs to %s, and the unit %s would overwrite it: remove it first, or give the site's another name", ref, cmp.Or(manager, "someone else"), u.Name)
			}
		}
	}
	return blockers
}
