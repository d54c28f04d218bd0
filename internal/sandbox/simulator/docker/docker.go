// Package docker simulates Cluster API's Docker provider, for its Dev kinds.
package docker

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
)

func group() schema.GroupVersion { return schema.GroupVersion{Group: infra.Group, Version: "v1beta2"} }

// CRDs defines the provider's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(group(), "DevCluster", "DevMachine", "DevMachineTemplate")
}

// Start runs the provider on a cluster until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster, planes infra.ControlPlanes) error {
	return infra.Provider{
		ClusterKind: group().WithKind("DevCluster"), ClusterFinalizer: "dockercluster." + infra.Group,
		MachineKind: group().WithKind("DevMachine"), MachineFinalizer: "dockermachine." + infra.Group,
		Prepare:   func(context.Context, *unstructured.Unstructured) (infra.Site, error) { return infra.Site{}, nil },
		Provision: func(_ context.Context, m infra.Machine) (string, error) { return "docker:////" + m.Owner.Name, nil },
	}.Start(ctx, cluster, planes)
}
