// Package metal3 simulates Cluster API's Metal3 provider, after its v1.13. It
// claims hosts and addresses, and leaves the rest to their own controllers.
package metal3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
)

// ownPause is the value by which the provider knows a host's pause for its own.
const ownPause = "metal3.io/capm3"

func group() schema.GroupVersion { return schema.GroupVersion{Group: infra.Group, Version: "v1beta2"} }

// CRDs defines the provider's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(group(), "Metal3Cluster", "Metal3Machine", "Metal3MachineTemplate", "Metal3DataTemplate", "Metal3Data")
}

// Start runs the provider on a cluster until ctx ends. Like the real one, it cannot start without the kind BareMetalHost.
func Start(ctx context.Context, cluster simulator.Cluster, planes infra.ControlPlanes) error {
	if err := simulator.RequireKind(cluster.Client, baremetal.HostKind()); err != nil {
		return err
	}
	p := &provider{client: cluster.Client}
	return infra.Provider{
		ClusterKind: group().WithKind("Metal3Cluster"), ClusterFinalizer: "metal3cluster." + infra.Group,
		MachineKind: group().WithKind("Metal3Machine"), MachineFinalizer: "metal3machine." + infra.Group,
		Prepare: prepare, Provision: p.provision, Release: p.release, Observe: p.followPause,
	}.Start(ctx, cluster, planes)
}

type provider struct {
	// client is uncached, so that no host is claimed twice.
	client   client.Client
	claiming sync.Mutex
}

func prepare(_ context.Context, object *unstructured.Unstructured) (infra.Site, error) {
	var c struct {
		Spec struct {
			Endpoint       clusterv1.APIEndpoint     `json:"controlPlaneEndpoint"`
			FailureDomains []clusterv1.FailureDomain `json:"failureDomains"`
		} `json:"spec"`
	}
	if err := simulator.Decode(object, &c); err != nil {
		return infra.Site{}, err
	}
	if !c.Spec.Endpoint.IsValid() {
		return infra.Site{}, errors.New("spec.controlPlaneEndpoint is not set")
	}
	return infra.Site{Endpoint: c.Spec.Endpoint, Status: simulator.Fields{"failureDomains": c.Spec.FailureDomains}}, nil
}

// machineSpec is part of a Metal3Machine's spec.
type machineSpec struct {
	Image struct {
		URL          string `json:"url"`
		Checksum     string `json:"checksum"`
		ChecksumType string `json:"checksumType"`
		DiskFormat   string `json:"diskFormat"`
	} `json:"image"`
	HostSelector hostSelector           `json:"hostSelector"`
	DataTemplate corev1.ObjectReference `json:"dataTemplate"`
	CleaningMode string                 `json:"automatedCleaningMode"`
}

func (p *provider) provision(ctx context.Context, m infra.Machine) (string, error) {
	var fields struct {
		Spec machineSpec `json:"spec"`
	}
	if err := simulator.Decode(m.Unstructured, &fields); err != nil {
		return "", err
	}
	spec := fields.Spec
	host, err := p.claim(ctx, m, spec.HostSelector)
	if err != nil {
		return "", err
	}
	// The image is copied once, so a host keeps the URL that it was provisioned from.
	if host.Spec.Image.URL == "" {
		if err := p.claimAddresses(ctx, m, host, spec.DataTemplate.Name); err != nil {
			return "", err
		}
		change := simulator.Fields{
			"image":    baremetal.Image{URL: spec.Image.URL, Checksum: spec.Image.Checksum, ChecksumType: spec.Image.ChecksumType, Format: spec.Image.DiskFormat},
			"userData": corev1.SecretReference{Namespace: m.GetNamespace(), Name: *m.Owner.Spec.Bootstrap.DataSecretName},
			"online":   true,
		}
		if spec.CleaningMode != "" {
			change["automatedCleaningMode"] = spec.CleaningMode
		}
		if err := simulator.Set(ctx, p.client, host.Unstructured, simulator.Fields{"spec": change}); err != nil {
			return "", err
		}
	}
	if host.Status.Provisioning.State != baremetal.Provisioned {
		return "", simulator.Pendingf("host %s: %s", host.GetName(), cmp.Or(host.Status.ErrorMessage, "waiting for it to be provisioned"))
	}
	return fmt.Sprintf("metal3://%s/%s/%s", m.GetNamespace(), host.GetName(), m.GetName()), nil
}

// followPause pauses a machine's host with its Cluster, and saves its status for a move.
func (p *provider) followPause(ctx context.Context, m infra.Machine) error {
	host, err := p.hostOf(ctx, m)
	if host == nil {
		return err
	}
	annotations := simulator.Fields{}
	switch paused := simulator.Paused(m.Cluster, m); {
	case paused && !simulator.Annotated(host, baremetal.PausedAnnotation):
		status, err := json.Marshal(host.Object["status"])
		if err != nil {
			return err
		}
		annotations[baremetal.PausedAnnotation], annotations[baremetal.StatusAnnotation] = ownPause, string(status)
	case !paused && host.GetAnnotations()[baremetal.PausedAnnotation] == ownPause:
		annotations[baremetal.PausedAnnotation] = nil
	}
	return simulator.Set(ctx, p.client, host.Unstructured, simulator.Fields{"metadata": simulator.Fields{"annotations": annotations}})
}
