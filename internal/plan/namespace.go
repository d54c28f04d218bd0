package plan

import (
	"strings"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Occupant says what of the management cluster runs in a namespace, or returns "".
// A workload cluster cannot have such a namespace: it is deleted with the cluster.
func Occupant(management []Content, namespace string) string {
	switch namespace {
	case "default", "kube-system", "kube-public", "kube-node-lease":
		return "Kubernetes"
	case release.FluxUnit:
		return "Flux"
	}
	for _, u := range management {
		for _, o := range u.Objects {
			installs := strings.HasSuffix(o.GroupVersionKind().Group, ".toolkit.fluxcd.io") && rollout.Field(o, "spec.kubeConfig") == nil
			if installs && rollout.Field(o, "spec.targetNamespace") == namespace || isProvider(o) && o.GetNamespace() == namespace {
				return "the unit " + u.Name
			}
		}
	}
	return ""
}

// namespace blocks a new workload cluster whose namespace is taken.
func (p *planner) namespace() {
	if len(p.old) > 0 || p.after.Namespace == p.management.Namespace {
		return
	}
	if occupant := Occupant(p.management.Units, p.after.Namespace); occupant != "" {
		p.block("namespace", values.Position{}, "on the management cluster, the namespace %s belongs to %s: rename the cluster's directory", p.after.Namespace, occupant)
	}
}
