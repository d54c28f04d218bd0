package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// set is the MachineSet of a live worker.
type set struct {
	name     string
	replicas int32
}

// Superseded sorts the machines that match their deployment. It keeps one
// MachineSet, the largest and then the oldest, and empties any other, however
// alike. Two are alike when a rollout by date is withdrawn halfway.
func Superseded(matching []Machine) (kept, going []Machine) {
	if len(matching) == 0 {
		return nil, nil
	}
	chosen := slices.MinFunc(matching, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(b.set.replicas, a.set.replicas), a.Created.Compare(b.Created), cmp.Compare(a.set.name, b.set.name))
	})
	for _, m := range matching {
		if m.set == chosen.set {
			kept = append(kept, m)
		} else {
			going = append(going, m)
		}
	}
	return kept, going
}

// SetDifferences returns the fields of a deployment's template, or its rollout.after, for which it replaces the machines of one of its sets.
func SetDifferences(md *clusterv1.MachineDeployment, owner *clusterv1.MachineSet, now time.Time) []string {
	spec := md.Spec.Template.Spec
	p := newPool(&unstructured.Unstructured{Object: map[string]any{
		"kind": deploymentKind, "spec": map[string]any{"rollout": map[string]any{"after": md.Spec.Rollout.After.ToUnstructured()}},
	}})
	p.Version, p.FailureDomain, p.dataSecret = spec.Version, spec.FailureDomain, ptr.Deref(spec.Bootstrap.DataSecretName, "")
	p.Infrastructure, p.Bootstrap = refTo(spec.InfrastructureRef), refTo(spec.Bootstrap.ConfigRef)
	fields, _ := p.Outdated(WorkerOf("", &clusterv1.Machine{}, owner), now) // nothing that causes a doubt is in p
	short := strings.NewReplacer(deploymentKind+".spec.template.spec.", "", deploymentKind+".spec.", "", "Ref.name", "Ref")
	for i, field := range fields {
		fields[i] = short.Replace(field)
	}
	return fields
}

func refTo(r clusterv1.ContractVersionedObjectReference) Ref { return Ref{r.APIGroup, r.Kind, r.Name} }
