package helm

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/operator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

const certManager = "cert-manager"

// chart is what installing a chart does to a cluster.
type chart struct {
	// needs names a Deployment without which the installation fails.
	needs   string
	crds    []*apiextensionsv1.CustomResourceDefinition
	objects []client.Object
	// skippable is set if its CRDs are in crds/, which a release may leave out.
	skippable bool
	// hostNetwork is set if it runs without a CNI.
	hostNetwork bool
}

// chartNamed returns an empty chart for a name that the sandbox does not know.
func chartNamed(name, namespace string) chart {
	switch name {
	case certManager:
		group := schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}
		return chart{
			crds:    simulator.CRDs(group, "Certificate", "Issuer"),
			objects: []client.Object{pods.Deployment(namespace, certManager, "cert-manager-controller")},
		}
	case "cluster-api-operator":
		return chart{needs: certManager, crds: operator.CRDs(), objects: []client.Object{operator.Deployment(namespace)}}
	case "tigera-operator":
		return chart{objects: []client.Object{pods.NetworkPlugin(namespace, "calico-node")}}
	case "metal3", baremetal.Program:
		return chart{needs: certManager, crds: baremetal.CRDs(), skippable: true, objects: []client.Object{pods.Deployment(namespace, baremetal.Program, baremetal.Program)}}
	case "metallb":
		return chart{crds: slices.Concat(
			simulator.CRDs(schema.GroupVersion{Group: "metallb.io", Version: "v1beta1"}, "BFDProfile", "BGPAdvertisement", "IPAddressPool", "L2Advertisement"),
			simulator.CRDs(schema.GroupVersion{Group: "metallb.io", Version: "v1beta2"}, "BGPPeer"),
			simulator.CRDs(schema.GroupVersion{Group: "frrk8s.metallb.io", Version: "v1beta1"}, "FRRConfiguration"),
		)}
	case "longhorn", "openstack-cinder-csi", "local-path-provisioner":
		return chart{objects: []client.Object{pods.StorageDriver(namespace, name)}}
	case "openstack-cloud-controller-manager":
		return chart{hostNetwork: true, objects: []client.Object{pods.CloudController(namespace, name)}}
	}
	return chart{}
}

func (c chart) install(ctx context.Context, target client.Client) error {
	if c.needs != "" {
		if err := pods.Runs(ctx, target, c.needs); err != nil {
			return err
		}
	}
	if err := simulator.InstallCRDs(ctx, target, c.crds); err != nil {
		return err
	}
	return simulator.Apply(ctx, target, c.objects...)
}

func (c chart) await(ctx context.Context, target client.Client) error {
	if c.hostNetwork {
		return nil
	}
	if err := pods.AwaitNetwork(ctx, target); err != nil {
		return err
	}
	for _, object := range c.objects {
		if _, ok := object.(*appsv1.Deployment); ok {
			if err := pods.Await(ctx, target, object.GetNamespace(), object.GetName()); err != nil {
				return err
			}
		}
	}
	return nil
}

// uninstall leaves the CRDs, as Helm does.
func (c chart) uninstall(ctx context.Context, target client.Client) error {
	for _, object := range c.objects {
		if err := target.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
