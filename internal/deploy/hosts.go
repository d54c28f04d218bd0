package deploy

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// Ironic cleans a host just before its first image, and whenever an image is taken away. Only the
// first is wanted, and no template can say so: the provider copies a template's mode to the host
// together with the image, so that the first cleaning would not happen. So a host starts with
// cleaning on, and coppice turns it off once the host is provisioned.
const (
	cleaningField = "automatedCleaningMode"
	cleaningOff   = "disabled"
	cleaningOn    = "metadata"
	// cleaningManager owns that field, so that it stays when Flux stops applying it.
	cleaningManager = "coppice-disks"
)

// settleHosts turns cleaning off on each host that runs a machine, and switches off each free host,
// whose disk may hold an old system. It runs before a release can remove a machine, and while it adds them.
func (d *delivery) settleHosts(ctx context.Context) error {
	unit, _ := d.release.Unit(release.ClusterUnit)
	if !slices.ContainsFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Metal3Cluster" }) {
		return nil
	}
	hosts, err := watch.ReadHosts(ctx, d.api, d.release.Namespace)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		switch {
		case host.Machine != "" && host.State == watch.HostProvisioned:
			err = keepDisks(ctx, d.api, host)
			if err == nil {
				err = pinRootDisk(ctx, d.api, host)
			}
		case release.AppliedBy(host.Unstructured, unit.Name) && isOnAndFree(host):
			// The version keeps this from a host that a machine has claimed meanwhile.
			err = kube.Patch(ctx, d.api, host.Unstructured, kube.Fields{
				"metadata": kube.Fields{"resourceVersion": host.GetResourceVersion()}, "spec": kube.Fields{"online": false},
			})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot update the host %s: %w", host.GetName(), err)
		}
	}
	return nil
}

func isOnAndFree(host watch.Host) bool {
	spec := func(field string) any { return release.At(host.Object, "spec", field) }
	return spec("online") == true && spec("consumerRef") == nil && spec("image") == nil && spec("customDeploy") == nil &&
		spec("externallyProvisioned") != true && spec("disablePowerOff") != true
}

func keepDisks(ctx context.Context, api client.Client, host watch.Host) error {
	off := watch.Text(host.Unstructured, "spec", cleaningField) == cleaningOff
	if off && slices.ContainsFunc(host.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == cleaningManager }) {
		return nil
	}
	o := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{cleaningField: cleaningOff}}}
	o.SetGroupVersionKind(host.GroupVersionKind())
	o.SetNamespace(host.GetNamespace())
	o.SetName(host.GetName())
	// With this, the apply cannot create a host.
	o.SetUID(host.GetUID())
	if !off {
		o.SetAnnotations(map[string]string{release.CleanedAnnotation: "true"})
	}
	return api.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(cleaningManager), client.ForceOwnership)
}

// wipeHosts has Ironic clean the hosts of a cluster that is being deleted, as their machines go.
// It only undoes what settleHosts did: a host whose owner turned cleaning off keeps its disks.
func (d *delivery) wipeHosts(ctx context.Context) error {
	hosts, err := watch.ReadHosts(ctx, d.api, d.release.Namespace)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		marks, off := host.GetAnnotations(), watch.Text(host.Unstructured, "spec", cleaningField) == cleaningOff
		ownersChoice := off && (marks[release.CleanedAnnotation] == "" || marks[release.NeverCleanAnnotation] != "")
		if host.Machine == "" || ownersChoice {
			continue
		}
		err := kube.Patch(ctx, d.api, host.Unstructured, kube.Fields{
			"metadata": kube.Fields{"annotations": kube.Fields{release.WipeAnnotation: "true"}}, "spec": kube.Fields{cleaningField: cleaningOn},
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot turn cleaning on for the host %s: %w", host.GetName(), err)
		}
	}
	return nil
}
