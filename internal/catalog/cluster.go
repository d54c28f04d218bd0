package catalog

import (
	"cmp"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

func isClusterUnit(name string) bool {
	return name == release.ClusterUnit || name == release.ControlPlaneReadyUnit || name == release.MachinesReadyUnit
}

// A control plane stays Available throughout a rollout, and counts enough
// up-to-date machines while an old one is still there, so all counts must agree.
const (
	allThere = "has(status.replicas) && status.replicas == spec.replicas && " +
		"(has(status.availableReplicas) ? status.availableReplicas : 0) == spec.replicas"
	allUpToDate = "(has(status.upToDateReplicas) ? status.upToDateReplicas : 0) == spec.replicas"
	// allReadyV1Beta1 is both, in the words of Cluster API's older contract.
	allReadyV1Beta1 = "has(status.replicas) && status.replicas == spec.replicas && " +
		"has(status.readyReplicas) && status.readyReplicas == spec.replicas && " +
		"has(status.updatedReplicas) && status.updatedReplicas == spec.replicas"
)

// unsetBootstrapIP stands for metal3.bootstrap_ip offline and in the sandbox. It is from a range for documentation.
const unsetBootstrapIP = "203.0.113.254"

// clusterUnit fills in a unit whose content comes from the cluster compiler.
func (c *Catalog) clusterUnit(u *unit, spec kustomizev1.KustomizationSpec) {
	// A patch, a substitution or a forced apply would change machines behind the plan's back.
	const hint = "Describe the cluster under cluster:. Of kustomization_spec, only interval, retryInterval and timeout can be set here."
	for _, key := range u.Kustomization.Keys() {
		if !slices.Contains([]string{"interval", "retryInterval", "timeout"}, key) {
			c.reject(u, hint, "cannot be set on this unit", "kustomization_spec", key)
		}
	}
	for _, key := range u.node.Pick("repo", "helm_repo_url", "helmrelease_spec", "kustomization_substitute_secrets", "objects", "providers", "version", "stands_for").Keys() {
		c.reject(u, hint, "cannot be set on this unit", key)
	}
	if u.remote || u.Bootstrap != bootstrapLocal {
		c.reject(u, "Remove its runs_on and bootstrap.", "must run where Cluster API does")
	}
	u.out.Spec = kustomizev1.KustomizationSpec{
		Interval: spec.Interval, RetryInterval: spec.RetryInterval, Timeout: spec.Timeout,
		DeletionPolicy: kustomizev1.DeletionPolicyOrphan,
	}
	compiled := c.Cluster
	if compiled.Cluster == nil {
		return
	}
	switch u.name {
	case release.ClusterUnit:
		u.out.Objects = compiled.Objects
		if metal3 := c.Values.Metal3; u.scope.OnKind && c.isEnabled(imageServerUnit) {
			u.out.Objects = compiled.ServedFrom(cmp.Or(metal3.ExternalBootstrapIP, metal3.BootstrapIP, unsetBootstrapIP))
		}
		if len(compiled.Spec.Hosts) > 0 {
			u.out.Spec.Ignore = []kustomizev1.IgnoreRule{release.IgnoreHostPower()}
		}
		for _, secret := range compiled.Secrets {
			c.addSecret(u, secret, false)
		}
		u.await("has(status.initialization) && has(status.initialization.controlPlaneInitialized) && status.initialization.controlPlaneInitialized", compiled.Cluster)
	case release.ControlPlaneReadyUnit:
		if compiled.ControlPlane.GetKind() == "CK8sControlPlane" {
			u.await(allReadyV1Beta1, compiled.ControlPlane)
		} else {
			u.await(allThere+" && "+allUpToDate, compiled.ControlPlane)
		}
	case release.MachinesReadyUnit:
		u.await(allThere+" && (spec.rollout.strategy.type == 'OnDelete' || "+allUpToDate+")", compiled.Workers...)
	}
}

// await makes the unit ready only when the expression holds for each object, all of one kind.
func (u *unit) await(expression string, objects ...*unstructured.Unstructured) {
	for _, o := range objects {
		u.out.Spec.HealthChecks = append(u.out.Spec.HealthChecks, healthCheck(o))
		u.out.Spec.HealthCheckExprs = []kustomize.CustomHealthCheck{{
			APIVersion: o.GetAPIVersion(), Kind: o.GetKind(),
			HealthCheckExpressions: kustomize.HealthCheckExpressions{Current: expression},
		}}
	}
}

func healthCheck(o *unstructured.Unstructured) meta.NamespacedObjectKindReference {
	return meta.NamespacedObjectKindReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}
