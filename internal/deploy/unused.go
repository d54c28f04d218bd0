package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// mentions holds every string in the specs of some objects. Providers refer to
// templates and Secrets in fields of their own, so any mention counts as a use.
// Those names hold a hash, which rules out a coincidence.
type mentions map[string]bool

func (m mentions) add(value any) {
	switch v := value.(type) {
	case string:
		m[v] = true
	case []any:
		for _, item := range v {
			m.add(item)
		}
	case map[string]any:
		for _, item := range v {
			m.add(item)
		}
	}
}

// follow adds what the mentioned templates mention, and so on.
func (m mentions) follow(templates []*unstructured.Unstructured) {
	for before := -1; before != len(m); {
		before = len(m)
		for _, t := range templates {
			if m[t.GetName()] {
				m.add(t.Object["spec"])
			}
		}
	}
}

// removeUnused deletes the templates that the release lacks and the Secrets that the plan lists, unless a machine needs them.
func (d *delivery) removeUnused(ctx context.Context) error {
	cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
	if err != nil || cluster == nil {
		return err
	}
	used, err := d.usedByMachines(ctx, cluster)
	if err != nil {
		return err
	}
	templates, err := d.liveTemplates(ctx)
	if err != nil {
		return err
	}
	used.follow(templates)
	unit, _ := d.release.Unit(release.ClusterUnit)
	held := plan.Refs([]plan.Content{{Objects: unit.Objects}})
	unused := slices.DeleteFunc(templates, func(o *unstructured.Unstructured) bool { return held[plan.RefOf(o)] })
	for _, ref := range d.plannedSecrets() {
		if ref.Remote == "" {
			unused = append(unused, secretNamed(ref.Namespace, ref.Name))
		}
	}
	for _, o := range unused {
		if o.GetNamespace() == d.release.Namespace && used[o.GetName()] {
			continue
		}
		if err := remove(ctx, d.api, o); err != nil {
			return err
		}
	}
	return nil
}

// removeRemoteSecrets deletes the Secrets that the plan lists on the described cluster.
func (d *delivery) removeRemoteSecrets(ctx context.Context) error {
	servers := live.ServersOf(d.api)
	for _, ref := range d.plannedSecrets() {
		if ref.Remote == "" {
			continue
		}
		api, err := servers.Reach(ctx, ref.Remote)
		if err == nil {
			err = remove(ctx, api, secretNamed(ref.Namespace, ref.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// plannedSecrets returns those that the plan leaves to apply to delete.
func (d *delivery) plannedSecrets() (refs []plan.Ref) {
	for _, u := range d.approval.Units {
		for _, o := range u.Pruned {
			if o.Direct {
				refs = append(refs, o.Ref)
			}
		}
	}
	return refs
}

func (d *delivery) usedByMachines(ctx context.Context, cluster *watch.Cluster) (mentions, error) {
	used := mentions{}
	if cluster.ControlPlane != nil {
		used.add(cluster.ControlPlane.Object["spec"])
	}
	var specs []clusterv1.MachineSpec
	for _, md := range cluster.Deployments {
		specs = append(specs, md.Spec.Template.Spec)
	}
	for _, set := range cluster.Sets {
		hasMachines := slices.ContainsFunc(cluster.Machines, func(m clusterv1.Machine) bool { return metav1.IsControlledBy(&m, &set) })
		if hasMachines || ptr.Deref(set.Spec.Replicas, 0) > 0 {
			specs = append(specs, set.Spec.Template.Spec)
		}
	}
	for _, spec := range specs {
		used[spec.InfrastructureRef.Name], used[spec.Bootstrap.ConfigRef.Name] = true, true
	}
	refs := []clusterv1.ContractVersionedObjectReference{cluster.Object.Spec.InfrastructureRef}
	for _, m := range cluster.Machines {
		refs = append(refs, m.Spec.InfrastructureRef, m.Spec.Bootstrap.ConfigRef)
	}
	for _, ref := range refs {
		o, err := watch.Resolve(ctx, d.api, d.release.Namespace, ref)
		if err != nil {
			return nil, err
		}
		if o != nil {
			used.add(o.Object["spec"])
			used[o.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation]] = true
		}
	}
	return used, nil
}

// liveTemplates returns the templates that coppice rendered for the cluster, of every provider installed.
func (d *delivery) liveTemplates(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var crds metav1.PartialObjectMetadataList
	crds.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	if err := d.api.List(ctx, &crds); err != nil {
		return nil, fmt.Errorf("cannot list the providers' kinds: %w", err)
	}
	var templates []*unstructured.Unstructured
	for _, crd := range crds.Items {
		resource := schema.ParseGroupResource(crd.Name)
		if !strings.HasSuffix(resource.Resource, "templates") || !strings.HasSuffix(resource.Group, "."+clusterv1.GroupVersion.Group) {
			continue
		}
		kind, err := d.api.RESTMapper().KindFor(resource.WithVersion(""))
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", crd.Name, err)
		}
		found, err := kube.List(ctx, d.api, kind, client.InNamespace(d.release.Namespace),
			client.HasLabels{release.PoolLabel}, client.MatchingLabels{clusterv1.ClusterNameLabel: d.release.Cluster})
		if err != nil {
			return nil, err
		}
		templates = append(templates, found...)
	}
	return templates, nil
}

func secretNamed(namespace, name string) *unstructured.Unstructured {
	secret := &unstructured.Unstructured{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	secret.SetNamespace(namespace)
	secret.SetName(name)
	return secret
}
