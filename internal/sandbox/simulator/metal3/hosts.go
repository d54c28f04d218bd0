package metal3

import (
	"context"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

const (
	hostAnnotation      = "metal3.io/BareMetalHost"
	unhealthyAnnotation = "capm3.metal3.io/unhealthy"
	reuseLabel          = infra.Group + "/node-reuse"
	domainLabel         = infra.Group + "/failure-domain"
)

type hostSelector struct {
	MatchLabels      map[string]string `json:"matchLabels"`
	MatchExpressions []struct {
		Key      string   `json:"key"`
		Operator string   `json:"operator"`
		Values   []string `json:"values"`
	} `json:"matchExpressions"`
}

func (s hostSelector) compile() (labels.Selector, error) {
	selector := labels.SelectorFromSet(s.MatchLabels)
	for _, e := range s.MatchExpressions {
		requirement, err := labels.NewRequirement(e.Key, selection.Operator(strings.ToLower(e.Operator)), e.Values)
		if err != nil {
			return nil, err
		}
		selector = selector.Add(*requirement)
	}
	return selector, nil
}

// hostOf returns the host that a machine has claimed, or nil.
func (p *provider) hostOf(ctx context.Context, m infra.Machine) (*baremetal.Host, error) {
	key, annotated := m.GetAnnotations()[hostAnnotation]
	if !annotated {
		return nil, nil
	}
	object := simulator.Object(baremetal.HostKind())
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: m.GetNamespace(), Name: path.Base(key)}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	host, err := baremetal.ReadHost(object)
	if err != nil || host.Spec.ConsumerRef.Name != m.GetName() {
		return nil, err
	}
	return host, nil
}

// claim returns a machine's host, having taken one if it had none.
func (p *provider) claim(ctx context.Context, m infra.Machine, selector hostSelector) (*baremetal.Host, error) {
	if host, err := p.hostOf(ctx, m); host != nil || err != nil {
		return host, err
	}
	p.claiming.Lock()
	defer p.claiming.Unlock()
	list := simulator.List(baremetal.HostKind())
	if err := p.client.List(ctx, list, client.InNamespace(m.GetNamespace())); err != nil {
		return nil, err
	}
	var hosts []*baremetal.Host
	for i := range list.Items {
		host, err := baremetal.ReadHost(&list.Items[i])
		if err != nil || host.Spec.ConsumerRef.Name == m.GetName() {
			return host, err
		}
		hosts = append(hosts, host)
	}
	host, err := choose(hosts, m.Owner, selector)
	if err != nil {
		return nil, err
	}
	// The machine names the host first, so that a claim is never without a machine that will release it.
	if err := simulator.Set(ctx, p.client, m.Unstructured, simulator.Fields{
		"metadata": simulator.Fields{"annotations": simulator.Fields{hostAnnotation: host.GetNamespace() + "/" + host.GetName()}},
	}); err != nil {
		return nil, err
	}
	return host, simulator.Set(ctx, p.client, host.Unstructured, simulator.Fields{
		"metadata": simulator.Fields{
			"labels":          simulator.Fields{clusterv1.ClusterNameLabel: m.Cluster.Name, reuseLabel: nil},
			"ownerReferences": append(otherOwners(host, m), *metav1.NewControllerRef(m, m.GroupVersionKind())),
		},
		"spec": simulator.Fields{"consumerRef": corev1.ObjectReference{APIVersion: m.GetAPIVersion(), Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName()}},
	})
}

// choose picks at random among the free hosts, preferring those kept for the machine's pool, then those of its failure domain.
func choose(hosts []*baremetal.Host, machine *clusterv1.Machine, wanted hostSelector) (*baremetal.Host, error) {
	selector, err := wanted.compile()
	if err != nil {
		return nil, err
	}
	free := slices.DeleteFunc(slices.Clone(hosts), func(h *baremetal.Host) bool {
		keptFor, kept := h.GetLabels()[reuseLabel]
		return !selector.Matches(labels.Set(h.GetLabels())) || h.Spec.ConsumerRef.Name != "" || kept && keptFor != poolOf(machine) ||
			h.Status.Provisioning.State != baremetal.Available || h.Status.ErrorMessage != "" || h.GetDeletionTimestamp() != nil ||
			simulator.Annotated(h, baremetal.PausedAnnotation) || simulator.Annotated(h, unhealthyAnnotation)
	})
	for _, label := range [][2]string{{reuseLabel, poolOf(machine)}, {domainLabel, machine.Spec.FailureDomain}} {
		preferred := slices.DeleteFunc(slices.Clone(free), func(h *baremetal.Host) bool { return h.GetLabels()[label[0]] != label[1] })
		if label[1] != "" && len(preferred) > 0 {
			free = preferred
		}
	}
	if len(free) == 0 {
		return nil, simulator.Pending("No available host found")
	}
	return free[rand.IntN(len(free))], nil
}

func otherOwners(host *baremetal.Host, m infra.Machine) []metav1.OwnerReference {
	return slices.DeleteFunc(host.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.Kind == m.GetKind() })
}

// poolOf returns the value of reuseLabel for a Machine.
func poolOf(machine *clusterv1.Machine) string {
	if owner := metav1.GetControllerOf(machine); owner != nil && node.IsControlPlane(machine) {
		return "cp-" + owner.Name
	}
	return "md-" + machine.Labels[clusterv1.MachineDeploymentNameLabel]
}

// release has a machine's host wiped, and frees it once it is available.
func (p *provider) release(ctx context.Context, m infra.Machine) error {
	host, err := p.hostOf(ctx, m)
	if err != nil {
		return err
	}
	if host != nil && host.Spec.Image.URL != "" {
		if err := simulator.Set(ctx, p.client, host.Unstructured, simulator.Fields{"spec": simulator.Fields{"image": nil, "userData": nil, "online": false}}); err != nil {
			return err
		}
	}
	if err := p.releaseAddresses(ctx, m); err != nil || host == nil {
		return err
	}
	if host.Status.Provisioning.State != baremetal.Available {
		return simulator.Pendingf("waiting for host %s to be deprovisioned", host.GetName())
	}
	change := simulator.Fields{clusterv1.ClusterNameLabel: nil}
	if m.Cluster.DeletionTimestamp == nil && p.reuses(ctx, m.Owner) {
		change[reuseLabel] = poolOf(m.Owner)
	}
	return simulator.Set(ctx, p.client, host.Unstructured, simulator.Fields{
		"metadata": simulator.Fields{"labels": change, "ownerReferences": otherOwners(host, m)},
		"spec":     simulator.Fields{"consumerRef": nil},
	})
}

// reuses reads nodeReuse from the template of a Machine's owner. As in the real
// provider any failure means no, and a control plane of the v1beta1 contract always fails.
func (p *provider) reuses(ctx context.Context, machine *clusterv1.Machine) bool {
	ref := metav1.GetControllerOf(machine)
	if ref == nil {
		return false
	}
	owner, within := simulator.Object(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)), "template"
	if node.IsControlPlane(machine) {
		within = "machineTemplate"
	}
	template := simulator.Object(group().WithKind("Metal3MachineTemplate"))
	if simulator.Require(ctx, p.client, machine.Namespace, ref.Name, owner) != nil ||
		simulator.Require(ctx, p.client, machine.Namespace, simulator.Text(owner, "spec", within, "spec", "infrastructureRef", "name"), template) != nil {
		return false
	}
	reuse, _, _ := unstructured.NestedBool(template.Object, "spec", "nodeReuse")
	return reuse
}
