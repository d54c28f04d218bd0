package pivot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch"
)

// A host's state is in its status, which does not move. When its Cluster is
// paused, the Metal3 provider pauses each claimed host and saves its status in
// an annotation. A claimed host that arrives without it is wiped.
const (
	hostPausedAnnotation   = "baremetalhost.metal3.io/paused"
	hostStatusAnnotation   = "baremetalhost.metal3.io/status"
	hostDetachedAnnotation = "baremetalhost.metal3.io/detached"
	// The values of the pause: the provider's, and the pivot's own on a host that no machine has.
	providerPause = "metal3.io/capm3"
	pivotPause    = "coppice.dev/pivot"
)

// hostsSteady waits until no host is in the middle of an operation. One that
// is free and in error has nothing to lose, and must not hold up the others.
func (m *mover) hostsSteady(ctx context.Context) (string, error) {
	hosts, err := watch.ReadHosts(ctx, m.Source, m.Cluster.Namespace)
	for _, h := range hosts {
		pause, paused := h.GetAnnotations()[hostPausedAnnotation]
		_, detached := h.GetAnnotations()[hostDetachedAnnotation]
		switch {
		case h.Machine != "" && paused && pause != providerPause:
			return "", fmt.Errorf("host %s is paused, and not by coppice, so its state would not be saved: remove its annotation %s", h.GetName(), hostPausedAnnotation)
		case h.Machine != "" && h.State == watch.HostProvisioned:
		case h.Machine == "" && (paused || detached || h.Error != "" || slices.Contains(restingStates(), h.State)):
		default:
			return fmt.Sprintf("host %s to be steady (it is %s)", h.GetName(), h), err
		}
	}
	return "", err
}

func restingStates() []string {
	return []string{"available", "ready", "unmanaged", "externally provisioned", watch.HostProvisioned}
}

// pauseFreeHosts keeps the source's operator from powering off or cleaning a
// host that the move deletes, and two operators from driving one host. The
// status of one that holds an image is saved. The others register afresh.
func (m *mover) pauseFreeHosts(ctx context.Context) (string, error) {
	hosts, err := watch.ReadHosts(ctx, m.Source, m.Cluster.Namespace)
	for _, h := range hosts {
		if _, paused := h.GetAnnotations()[hostPausedAnnotation]; paused || h.Machine != "" {
			continue
		}
		annotations := kube.Fields{hostPausedAnnotation: pivotPause}
		if h.State == watch.HostProvisioned {
			status, _, _ := unstructured.NestedMap(h.Object, "status")
			delete(status, "hardware")
			saved, err := json.Marshal(status)
			if err != nil {
				return "", err
			}
			annotations[hostStatusAnnotation] = string(saved)
		}
		if err := kube.Patch(ctx, m.Source, h.Unstructured, kube.Fields{"metadata": kube.Fields{"annotations": annotations}}); err != nil {
			return "", fmt.Errorf("cannot pause host %s: %w", h.GetName(), err)
		}
	}
	return "", err
}

// hostNotAtRest says why a host may not move yet, or returns "".
func hostNotAtRest(h watch.Host) string {
	if _, paused := h.GetAnnotations()[hostPausedAnnotation]; !paused {
		return fmt.Sprintf("host %s to be paused", h.GetName())
	}
	var saved struct {
		Provisioning struct{ State string }
	}
	if h.Machine != "" && (json.Unmarshal([]byte(h.GetAnnotations()[hostStatusAnnotation]), &saved) != nil || saved.Provisioning.State != watch.HostProvisioned) {
		return fmt.Sprintf("host %s to be saved as provisioned in its annotation %s", h.GetName(), hostStatusAnnotation)
	}
	return ""
}

// checkHostsMove refuses an inventory that leaves a host on a cluster that is about to be deleted.
func checkHostsMove(ctx context.Context, source client.Reader, namespace string, objects []*unstructured.Unstructured) error {
	hosts, err := watch.ReadHosts(ctx, source, namespace)
	for _, h := range hosts {
		if !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetUID() == h.GetUID() }) {
			return fmt.Errorf("host %s would stay behind: its CRD needs the labels %s and %s", h.GetName(), discoveryLabel, moveHierarchyLabel)
		}
	}
	return err
}

// resumeHosts lifts the pivot's own pause, and waits until the target's operator has each claimed host as it was.
func (m *mover) resumeHosts(ctx context.Context) (awaited string, err error) {
	hosts, err := watch.ReadHosts(ctx, m.Target, m.Cluster.Namespace)
	for _, h := range hosts {
		switch pause := h.GetAnnotations()[hostPausedAnnotation]; {
		case pause == pivotPause:
			if err := kube.Patch(ctx, m.Target, h.Unstructured, kube.Fields{"metadata": kube.Fields{"annotations": kube.Fields{hostPausedAnnotation: nil}}}); err != nil {
				return "", fmt.Errorf("cannot unpause host %s: %w", h.GetName(), err)
			}
		case pause == providerPause || pause == "" && h.Machine != "" && h.State == "":
			awaited = fmt.Sprintf("the management cluster to take over host %s", h.GetName())
		}
	}
	return awaited, err
}
