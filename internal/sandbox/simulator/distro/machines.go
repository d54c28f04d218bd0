package distro

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// longestPrefix leaves room in a name for five random characters.
const longestPrefix = 58

// addMachine creates a Machine, with a copy of the infrastructure template and a config of its own.
func (p *plane) addMachine(ctx context.Context) error {
	template, err := simulator.Resolve(ctx, p.live, p.cluster.Namespace, p.desired.Template)
	if err != nil {
		return err
	}
	prefix := p.object.GetName() + "-"
	name := prefix[:min(len(prefix), longestPrefix)] + rand.String(5)
	labels := maps.Clone(p.desired.Labels)
	labels[clusterv1.ClusterNameLabel], labels[clusterv1.MachineControlPlaneLabel] = p.cluster.Name, ""

	spec, _, _ := unstructured.NestedMap(template.Object, "spec", "template", "spec")
	infrastructure := simulator.Object(template.GroupVersionKind().GroupVersion().WithKind(strings.TrimSuffix(template.GetKind(), "Template")))
	infrastructure.Object["spec"] = spec
	infrastructure.SetAnnotations(map[string]string{
		clusterv1.TemplateClonedFromNameAnnotation:      template.GetName(),
		clusterv1.TemplateClonedFromGroupKindAnnotation: template.GroupVersionKind().GroupKind().String(),
	})
	config := simulator.Object(p.ConfigKind)
	config.Object["spec"] = Encoded(p.desired.Config)
	for _, part := range []client.Object{infrastructure, config} {
		part.SetOwnerReferences([]metav1.OwnerReference{simulator.Owner(p.object, p.ControlPlaneKind)})
	}
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Annotations:     p.desired.Annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.object, p.ControlPlaneKind)},
		},
		Spec: clusterv1.MachineSpec{
			ClusterName: p.cluster.Name, Version: p.desired.Version, FailureDomain: p.emptiestDomain(), Deletion: p.desired.Deletion,
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: p.desired.Template.APIGroup, Kind: infrastructure.GetKind(), Name: name},
			Bootstrap:         clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: BootstrapGroup, Kind: config.GetKind(), Name: name}},
		},
	}
	objects := []client.Object{infrastructure, config, machine}
	for i, object := range objects {
		object.SetNamespace(p.cluster.Namespace)
		object.SetName(name)
		object.SetLabels(labels)
		if err := p.live.Create(ctx, object); err != nil {
			for _, made := range objects[:i] {
				err = errors.Join(err, p.live.Delete(ctx, made))
			}
			return err
		}
	}
	return nil
}

var errNotDeleted = errors.New("cannot delete a control plane machine")

// removeMachine asks for a Machine's deletion. A member that was removed first
// loses its Node, and nothing makes it join again.
func (p *plane) removeMachine(ctx context.Context, machine *clusterv1.Machine) error {
	if p.RemovesMemberFirst && machine.Status.NodeRef.IsDefined() {
		if err := (node.Machines{ControlPlanes: p.planes}).Shutdown(ctx, p.cluster, machine); err != nil {
			return fmt.Errorf("removing machine %s from its cluster: %w", machine.Name, err)
		}
	}
	if err := p.live.Delete(ctx, machine); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("%w: %w", errNotDeleted, err)
	}
	return nil
}

func countIn(machines []*clusterv1.Machine, domain string) (count int) {
	for _, machine := range machines {
		if machine.Spec.FailureDomain == domain {
			count++
		}
	}
	return count
}

// emptiestDomain returns the failure domain with the fewest machines that will stay.
func (p *plane) emptiestDomain() string {
	var domains []string
	for _, domain := range p.cluster.Status.FailureDomains {
		if ptr.Deref(domain.ControlPlane, false) {
			domains = append(domains, domain.Name)
		}
	}
	if len(domains) == 0 {
		return ""
	}
	staying := func(domain string) int { return countIn(p.machines, domain) - countIn(p.outdated, domain) }
	return slices.MinFunc(domains, func(a, b string) int { return staying(a) - staying(b) })
}

// nextToLeave prefers annotated machines, then outdated ones, and takes the oldest in the fullest failure domain.
func (p *plane) nextToLeave() *clusterv1.Machine {
	annotated := func(machines []*clusterv1.Machine) []*clusterv1.Machine {
		return slices.DeleteFunc(slices.Clone(machines), func(m *clusterv1.Machine) bool { return !simulator.Annotated(m, clusterv1.DeleteMachineAnnotation) })
	}
	candidates := p.machines
	for _, preferred := range [][]*clusterv1.Machine{p.outdated, annotated(p.machines), annotated(p.outdated)} {
		if len(preferred) > 0 {
			candidates = preferred
		}
	}
	return slices.MaxFunc(candidates, func(a, b *clusterv1.Machine) int {
		return countIn(p.machines, a.Spec.FailureDomain) - countIn(p.machines, b.Spec.FailureDomain)
	})
}
