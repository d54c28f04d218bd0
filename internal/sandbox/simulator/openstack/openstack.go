// Package openstack simulates Cluster API's OpenStack provider, after its v0.14.
package openstack

import (
	"cmp"
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
	"coppice.dev/coppice/internal/sandbox/simulator/orc"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

func group() schema.GroupVersion { return schema.GroupVersion{Group: infra.Group, Version: "v1beta1"} }

// CRDs defines the provider's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(group(), "OpenStackCluster", "OpenStackMachine", "OpenStackMachineTemplate")
}

// Start runs the provider on a cluster until ctx ends. Like the real one, it cannot start without the resource controller's Image.
func Start(ctx context.Context, cluster simulator.Cluster, planes infra.ControlPlanes) error {
	if err := simulator.RequireKind(cluster.Client, orc.Kind("Image")); err != nil {
		return err
	}
	p := provider{cluster.Client}
	return infra.Provider{
		ClusterKind: group().WithKind("OpenStackCluster"), ClusterFinalizer: "openstackcluster." + infra.Group,
		MachineKind: group().WithKind("OpenStackMachine"), MachineFinalizer: "openstackmachine." + infra.Group,
		Legacy:  true,
		Taints:  []string{pods.UninitializedTaint + "=true:NoSchedule"},
		Prepare: p.prepare, Provision: p.provision,
	}.Start(ctx, cluster, planes)
}

type provider struct{ client client.Client }

// clusterSpec is part of an OpenStackCluster's spec.
type clusterSpec struct {
	Endpoint          clusterv1.APIEndpoint `json:"controlPlaneEndpoint"`
	FixedIP           string                `json:"apiServerFixedIP"`
	FloatingIP        string                `json:"apiServerFloatingIP"`
	DisableFloatingIP bool                  `json:"disableAPIServerFloatingIP"`
	Port              int32                 `json:"apiServerPort"`
	Zones             []string              `json:"controlPlaneAvailabilityZones"`
	LoadBalancer      struct {
		Enabled bool `json:"enabled"`
	} `json:"apiServerLoadBalancer"`
}

// endpoint is empty where the cloud would pick an address.
func (s clusterSpec) endpoint() (clusterv1.APIEndpoint, error) {
	host := s.FloatingIP
	if s.DisableFloatingIP {
		host = s.FixedIP
	}
	switch {
	case s.Endpoint.IsValid():
		return s.Endpoint, nil
	case host != "":
		return clusterv1.APIEndpoint{Host: host, Port: cmp.Or(s.Port, 6443)}, nil
	case s.DisableFloatingIP && !s.LoadBalancer.Enabled:
		return clusterv1.APIEndpoint{}, errors.New("the API has no address: set apiServerFixedIP, or allow a floating IP or a load balancer")
	}
	return clusterv1.APIEndpoint{}, nil
}

func (p provider) authenticate(ctx context.Context, object *unstructured.Unstructured) error {
	identity, _, _ := unstructured.NestedStringMap(object.Object, "spec", "identityRef")
	return orc.RequireCloud(ctx, p.client, object.GetNamespace(), identity["name"], identity["cloudName"])
}

func (p provider) prepare(ctx context.Context, object *unstructured.Unstructured) (site infra.Site, err error) {
	var c struct {
		Spec clusterSpec `json:"spec"`
	}
	if err := cmp.Or(simulator.Decode(object, &c), p.authenticate(ctx, object)); err != nil {
		return site, err
	}
	domains := simulator.Fields{}
	before, _, _ := unstructured.NestedMap(object.Object, "status", "failureDomains")
	for zone := range before {
		domains[zone] = nil
	}
	for _, zone := range c.Spec.Zones {
		domains[zone] = simulator.Fields{"controlPlane": true}
	}
	site.Status = simulator.Fields{"failureDomains": domains}
	site.Endpoint, err = c.Spec.endpoint()
	return site, err
}

// provision takes any flavor, network and Glance image to exist. An Image object must be available.
func (p provider) provision(ctx context.Context, m infra.Machine) (string, error) {
	if simulator.Text(m.Unstructured, "spec", "identityRef", "name") != "" {
		if err := p.authenticate(ctx, m.Unstructured); err != nil {
			return "", err
		}
	}
	if image := simulator.Text(m.Unstructured, "spec", "image", "imageRef", "name"); image != "" {
		if err := orc.Await(ctx, p.client, "Image", m.GetNamespace(), image); err != nil {
			return "", err
		}
	}
	return "openstack:///" + orc.ID(m.GetNamespace(), m.GetName()), nil
}
