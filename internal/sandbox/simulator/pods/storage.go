package pods

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

const storageLabel = "sandbox.coppice.dev/storage"

// StorageDriver returns a DaemonSet that binds its cluster's claims, of any class, for as long as it exists.
func StorageDriver(namespace, name string) *appsv1.DaemonSet {
	return daemonSet(namespace, name, storageLabel)
}

func bindClaim(ctx context.Context, c client.Client, claim *corev1.PersistentVolumeClaim) error {
	var drivers appsv1.DaemonSetList
	if err := c.List(ctx, &drivers, client.HasLabels{storageLabel}); err != nil || len(drivers.Items) == 0 || claim.Status.Phase == corev1.ClaimBound {
		return err
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
	return client.IgnoreNotFound(c.Status().Update(ctx, claim))
}

// awaitClaims is Pending until the claims that a pod mounts are bound.
func awaitClaims(ctx context.Context, c client.Client, namespace string, pod corev1.PodSpec) error {
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		if err := simulator.Require(ctx, c, namespace, volume.PersistentVolumeClaim.ClaimName, &claim); err != nil {
			return err
		}
		if claim.Status.Phase != corev1.ClaimBound {
			return simulator.Pendingf("PersistentVolumeClaim %s/%s is not bound: the cluster has no storage driver", namespace, claim.Name)
		}
	}
	return nil
}
