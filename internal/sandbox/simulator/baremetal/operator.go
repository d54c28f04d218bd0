package baremetal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

const finalizer = "baremetalhost.metal3.io"

// Images is the network as a host sees it when it is provisioned.
type Images interface {
	// Download fetches an image and verifies it, unless its content was made up. It fails if nothing serves the URL.
	Download(ctx context.Context, url, checksum string) (madeUp bool, err error)
}

// Start runs the operator on a cluster until ctx ends. Each image written to a host is entered in disks.
func Start(ctx context.Context, cluster simulator.Cluster, images Images, disks *simulator.Ledger, servers *Servers) error {
	return cluster.Start(ctx, func(client.Client) []simulator.Loop {
		o := &operator{client: cluster.Client, images: images, disks: disks, servers: servers}
		return []simulator.Loop{{For: simulator.Object(HostKind()), Reconcile: o.reconcile}}
	})
}

type operator struct {
	client  client.Client
	images  Images
	disks   *simulator.Ledger
	servers *Servers
}

func (o *operator) reconcile(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	// A stale copy would repeat a step, and one of them wipes the disk.
	if err := o.client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return client.IgnoreNotFound(err)
	}
	host, err := ReadHost(object)
	switch {
	case err != nil || simulator.Annotated(host, PausedAnnotation):
		return err
	case host.GetDeletionTimestamp() != nil:
		if host.Status.Provisioning.State == Provisioned {
			o.servers.undeploy(host)
		}
		o.disks.Destroy(object)
		return simulator.SetFinalizer(ctx, o.client, object, finalizer, false)
	case simulator.Annotated(host, StatusAnnotation):
		return o.restore(ctx, host)
	}
	if err := simulator.SetFinalizer(ctx, o.client, object, finalizer, true); err != nil {
		return err
	}
	state, errorType := cmp.Or(host.Status.Provisioning.State, registering), "registration error"
	outcome := o.authenticate(ctx, host)
	if outcome == nil {
		errorType = "provisioning error"
		state, outcome = o.step(ctx, host)
	}
	if apierrors.IsConflict(outcome) {
		return outcome
	}
	return cmp.Or(simulator.SetStatus(ctx, o.client, object, status(host, state, errorType, outcome)), outcome)
}

func status(host *Host, state, errorType string, outcome error) simulator.Fields {
	progress := simulator.Fields{"ID": "simulated", "state": state}
	if state != Provisioned {
		progress["image"] = nil
	} else if host.Status.Provisioning.State != Provisioned {
		progress["image"] = host.Spec.Image
	}
	fields := simulator.Fields{
		"provisioning": progress, "poweredOn": host.Spec.Online,
		"operationalStatus": "OK", "errorType": nil, "errorMessage": "", "errorCount": 0,
	}
	if outcome != nil {
		fields["operationalStatus"], fields["errorType"], fields["errorMessage"], fields["errorCount"] = "error", errorType, outcome.Error(), 1
	}
	return fields
}

// restore rebuilds an empty status from the annotation, then drops the annotation.
func (o *operator) restore(ctx context.Context, host *Host) error {
	if host.Status.Provisioning.State == "" {
		var saved simulator.Fields
		if err := json.Unmarshal([]byte(host.GetAnnotations()[StatusAnnotation]), &saved); err != nil {
			return fmt.Errorf("the annotation %s of host %s: %w", StatusAnnotation, host.GetName(), err)
		}
		if err := simulator.SetStatus(ctx, o.client, host.Unstructured, saved); err != nil {
			return err
		}
	}
	return simulator.Set(ctx, o.client, host.Unstructured, simulator.Fields{"metadata": simulator.Fields{"annotations": simulator.Fields{StatusAnnotation: nil}}})
}

// authenticate needs the BMC's Secret, and makes the host one of its owners. The BMC is never contacted.
func (o *operator) authenticate(ctx context.Context, host *Host) error {
	if host.Spec.BMC.Address == "" {
		return nil
	}
	if host.Spec.BMC.CredentialsName == "" {
		return simulator.Pending("spec.bmc.credentialsName is not set")
	}
	var secret corev1.Secret
	if err := simulator.Require(ctx, o.client, host.GetNamespace(), host.Spec.BMC.CredentialsName, &secret); err != nil {
		return err
	}
	for _, key := range []string{"username", "password"} {
		if len(secret.Data[key]) == 0 {
			return simulator.Pendingf("the BMC's Secret %s has no %s", secret.Name, key)
		}
	}
	return simulator.Adopt(ctx, o.client, &secret, simulator.Owner(host, HostKind()))
}

// step returns a host's next state. Writing it wakes the loop for the one after.
func (o *operator) step(ctx context.Context, host *Host) (string, error) {
	state, wanted := host.Status.Provisioning.State, host.Spec.Image.URL
	switch {
	case host.Spec.BMC.Address == "":
		return unmanaged, nil
	case state == "" || state == unmanaged:
		return registering, nil
	case host.Spec.ExternallyProvisioned:
		return externallyProvisioned, nil
	case state == registering:
		return inspecting, nil
	case state == inspecting:
		if err := o.inspect(ctx, host); err != nil {
			return state, err
		}
		return Available, nil
	case state == Available && wanted != "" && host.Spec.Online:
		o.disks.Destroy(host.Unstructured)
		return provisioning, nil
	case state == provisioning && wanted != "":
		if _, err := o.images.Download(ctx, wanted, host.Spec.Image.Checksum); err != nil {
			return state, simulator.Pendingf("Image provisioning failed: %v", err)
		}
		o.servers.deploy(host)
		o.disks.Provision(host.Unstructured)
		return Provisioned, nil
	case state == provisioning || state == Provisioned && wanted != host.Status.Provisioning.Image.URL:
		return deprovisioning, nil
	case state == deprovisioning:
		o.servers.undeploy(host)
		o.disks.Destroy(host.Unstructured)
		return Available, nil
	}
	return state, nil
}

// inspect reports a server's hardware, in a HardwareData and in the host's status.
func (o *operator) inspect(ctx context.Context, host *Host) error {
	cards, err := orderedCards(ctx, o.client, host.GetNamespace())
	if err != nil {
		return err
	}
	found := simulator.Fields{"hardware": o.servers.inspect(host, func() *hardware { return buildHardware(host, cards) })}
	if err := simulator.SetStatus(ctx, o.client, host.Unstructured, found); err != nil {
		return err
	}
	inspected, _, _ := unstructured.NestedMap(host.Object, "status", "hardware")
	data := simulator.Object(group().WithKind("HardwareData"))
	data.SetNamespace(host.GetNamespace())
	data.SetName(host.GetName())
	data.SetOwnerReferences([]metav1.OwnerReference{simulator.Owner(host, HostKind())})
	data.Object["spec"] = simulator.Fields{"hardware": inspected}
	return client.IgnoreAlreadyExists(o.client.Create(ctx, data))
}
