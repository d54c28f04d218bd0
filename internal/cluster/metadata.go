package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// Check judges the labels and annotations that values put on Machines or on a host.
//
// Cluster API copies a pool's to each machine's infrastructure and bootstrap
// objects too, and Flux puts back one that a controller has acted on and
// removed. So a key in a controller's domain is refused unless it is known to be
// meant for users: a later version's new keys are then safe as well.
func (m Metadata) Check(place Place) {
	for key, value := range m.Labels {
		at := place.At("labels", key)
		if !IsLabel(key, value) {
			at.Rejectf("Use letters, digits, dots, dashes and underscores, at most 63, and an optional DNS prefix in the key.", "is no valid label")
		} else if !isUsersLabel(key) {
			rejectReserved(at, "a label", key)
		}
	}
	for key, value := range m.Annotations {
		at := place.At("annotations", key)
		if len(validation.IsQualifiedName(key)) > 0 {
			at.Rejectf("Use letters, digits, dots, dashes and underscores, and an optional DNS prefix.", "is no valid key")
		} else if !isUsersAnnotation(key, value) {
			rejectReserved(at, "an annotation", key)
		}
	}
}

// inDomain reports whether a key's prefix, or a key without one, is one of the domains or below it.
func inDomain(key string, domains ...string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
}

// ownerOf names the software that acts on a key, or returns "".
func ownerOf(key string) string {
	switch {
	case inDomain(key, "cluster.x-k8s.io", "clusters.x-k8s.io"), key == clusterv1.MachineDeploymentUniqueLabel:
		return "Cluster API"
	case inDomain(key, "metal3.io"):
		return "Metal3"
	case inDomain(key, "k8sd.io") && !strings.HasPrefix(key, "k8sd.io/"):
		return "Canonical Kubernetes"
	case inDomain(key, "cluster-api.cattle.io"):
		return "the RKE2 provider"
	case inDomain(key, "cleanup.kyverno.io"):
		return "Kyverno"
	case inDomain(key, "fluxcd.io", "config.kubernetes.io"):
		return "Flux"
	case strings.HasPrefix(key, "coppice.dev/"), inDomain(key, "mac.coppice.dev"):
		return "coppice"
	}
	return ""
}

func isUsersLabel(key string) bool {
	return inDomain(key, clusterv1.ManagedNodeLabelDomain) || key == MoveLabel || key == MoveLabel+"-hierarchy"
}

func isUsersAnnotation(key, value string) bool {
	switch key {
	case clusterv1.ExcludeNodeDrainingAnnotation, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation, clusterv1.MachineSkipRemediationAnnotation,
		clusterv1.AutoscalerMinSizeAnnotation, clusterv1.AutoscalerMaxSizeAnnotation, "inspect.metal3.io/hardwaredetails", "capm3.metal3.io/unhealthy":
		return true
	case "inspect.metal3.io":
		// Any other value asks for an inspection, again at each reconciliation.
		return value == "disabled"
	case clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/kcp-cleanup", clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/rke2-cleanup":
		// The control planes remove an etcd member under these hooks.
		return false
	}
	return inDomain(key, clusterv1.ManagedNodeAnnotationDomain, clusterv1.PreDrainDeleteHookAnnotationPrefix, clusterv1.PreTerminateDeleteHookAnnotationPrefix)
}

// rejectReserved records a mistake if some software owns the key.
func rejectReserved(at Place, what, key string) {
	if owner := ownerOf(key); owner != "" {
		effect, hint := effectOf(key)
		at.Rejectf(hint, "is %s that belongs to %s: %s", what, owner, effect)
	}
}

// effectOf says what a reserved key would do if values set it, and what to do instead.
func effectOf(key string) (effect, hint string) {
	const once = "Remove it. To do that once, annotate the one object with kubectl."
	switch key {
	case clusterv1.TemplateClonedFromNameAnnotation, clusterv1.TemplateClonedFromGroupKindAnnotation,
		clusterv1.MachineCertificatesExpiryDateAnnotation, "controlplane.cluster.x-k8s.io/rke2-server-configuration":
		return "every machine could count as outdated, and be replaced without end", "Remove it."
	case clusterv1.RemediateMachineAnnotation:
		return "a health check would replace every machine, without end", once
	case clusterv1.DeleteMachineAnnotation:
		return "it changes which machine goes first", once
	case clusterv1.PausedAnnotation, "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached":
		return "its controller would stop, and apply wait for ever", "Remove it. Pause with kubectl: Flux and coppice leave that in place."
	case release.ConsentAnnotation:
		return "it would give consent to a deletion that no plan has shown", "Remove it. apply gives consent for what its plan names."
	}
	return "it could replace, restart or orphan machines without a plan", "Remove it, or choose a key in a domain of your own."
}
