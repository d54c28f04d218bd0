package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
)

// HostProvisioned is the state of a host that runs its image.
const HostProvisioned = "provisioned"

const metal3Machine = "Metal3Machine"

// Host is a BareMetalHost.
type Host struct {
	*unstructured.Unstructured
	// Machine names the Metal3Machine that has claimed it, if one has.
	Machine string
	// State is empty until an operator has seen it.
	State, Error string
}

// String gives a host's state, and its error if it has one.
func (h Host) String() string {
	state := cmp.Or(h.State, "not registered")
	if h.Error != "" {
		return state + ": " + h.Error
	}
	return state
}

// AsHost interprets an object, and reports whether it is a host.
func AsHost(o *unstructured.Unstructured) (Host, bool) {
	h := Host{Unstructured: o, State: Text(o, "status", "provisioning", "state"), Error: Text(o, "status", "errorMessage")}
	if Text(o, "spec", "consumerRef", "kind") == metal3Machine {
		h.Machine = Text(o, "spec", "consumerRef", "name")
	}
	return h, o.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "metal3.io", Kind: "BareMetalHost"}
}

// ReadHosts returns the hosts of a namespace. A cluster that lacks the kind has none.
func ReadHosts(ctx context.Context, api client.Reader, namespace string) ([]Host, error) {
	objects, err := kube.Hosts(ctx, api, namespace)
	hosts := make([]Host, len(objects))
	for i := range objects {
		hosts[i], _ = AsHost(objects[i])
	}
	return hosts, err
}

// AwaitsHost reports whether all that a Machine lacks is a provisioned host.
func AwaitsHost(m clusterv1.Machine) bool {
	return m.Spec.InfrastructureRef.Kind == metal3Machine && m.Spec.Bootstrap.DataSecretName != nil && m.Spec.ProviderID == "" && m.DeletionTimestamp == nil
}

// readMetal reads what tells why a machine has no host, if any machine has none.
func (c *Cluster) readMetal(ctx context.Context, api client.Reader) (err error) {
	if !slices.ContainsFunc(c.Machines, AwaitsHost) {
		return nil
	}
	if c.Hosts, err = ReadHosts(ctx, api, c.Object.Namespace); err != nil {
		return err
	}
	kind := schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: metal3Machine}
	if c.MetalMachines, err = kube.FindAll(ctx, api, kind, client.InNamespace(c.Object.Namespace)); err != nil {
		return err
	}
	if c.MetalData, err = kube.FindAll(ctx, api, MetalDataKind, client.InNamespace(c.Object.Namespace)); err != nil {
		return err
	}
	claims, err := kube.FindAll(ctx, api, schema.GroupVersionKind{Group: "ipam.metal3.io", Version: "v1alpha1", Kind: "IPClaim"}, client.InNamespace(c.Object.Namespace))
	for _, claim := range claims {
		c.Claims = append(c.Claims, *claim)
	}
	return err
}

// lacks says what keeps a Machine from being provisioned, or returns "". The providers wait for it without limit.
// starved is set if that is a free host or a free address.
func (c *Cluster) lacks(m *clusterv1.Machine) (what string, starved bool) {
	if !AwaitsHost(*m) || c.HostsUnknown {
		return "", false
	}
	i := slices.IndexFunc(c.Hosts, func(h Host) bool { return h.Machine == m.Spec.InfrastructureRef.Name })
	if i < 0 {
		return c.freeHost(m), true
	}
	host := c.Hosts[i]
	if host.Error != "" {
		return fmt.Sprintf("cannot provision host %s: %s", host.GetName(), host.Error), false
	}
	for _, claim := range c.Claims {
		if message := Text(&claim, "status", "errorMessage"); message != "" && Text(host.Unstructured, "spec", "image", "url") == "" {
			return fmt.Sprintf("needs an address from IPPool %s: %s", Text(&claim, "spec", "pool", "name"), message), true
		}
	}
	if message := c.dataError(m); message != "" {
		return fmt.Sprintf("gets no network settings for host %s: %s", host.GetName(), message), false
	}
	return "", false
}
