package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	fluxSuffix        = ".toolkit.fluxcd.io"
	sourceGroup       = "source" + fluxSuffix
	clusterAPIGroup   = "cluster.x-k8s.io"
	controlPlaneGroup = "controlplane." + clusterAPIGroup
)

// The kinds that a trace starts from.
var (
	Kustomization = schema.GroupKind{Group: "kustomize" + fluxSuffix, Kind: "Kustomization"}
	HelmRelease   = schema.GroupKind{Group: "helm" + fluxSuffix, Kind: "HelmRelease"}
	Cluster       = schema.GroupKind{Group: clusterAPIGroup, Kind: "Cluster"}
)

var (
	helmChart         = sourceKind("HelmChart")
	machineDeployment = schema.GroupKind{Group: clusterAPIGroup, Kind: "MachineDeployment"}
	machineSet        = schema.GroupKind{Group: clusterAPIGroup, Kind: "MachineSet"}
	machine           = schema.GroupKind{Group: clusterAPIGroup, Kind: "Machine"}
	host              = schema.GroupKind{Group: "metal3.io", Kind: "BareMetalHost"}
	metalMachine      = schema.GroupKind{Group: "infrastructure." + clusterAPIGroup, Kind: "Metal3Machine"}
	addressClaim      = schema.GroupKind{Group: "ipam.metal3.io", Kind: "IPClaim"}
	pod               = schema.GroupKind{Kind: "Pod"}
	workloads         = []schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "batch", Kind: "Job"},
	}
)

func sourceKind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: sourceGroup, Kind: kind}
}

func isFlux(kind schema.GroupKind) bool {
	return kind == Kustomization || kind == HelmRelease || kind.Group == sourceGroup
}

func isPool(kind schema.GroupKind) bool {
	return kind == machineDeployment || kind.Group == controlPlaneGroup && !strings.HasSuffix(kind.Kind, "Template")
}

// Fleetwide reports whether a kind belongs to Flux, Cluster API or Metal3, so that a fleet has it in every cluster's namespace.
func Fleetwide(kind schema.GroupKind) bool {
	return isFlux(kind) || strings.HasSuffix(kind.Group, clusterAPIGroup) || strings.HasSuffix(kind.Group, host.Group)
}

// Ref names an object.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// String gives Kind/namespace/name, with the group where another kind could be meant: many projects have a Cluster.
func (r Ref) String() string {
	id := r.Kind
	if strings.Contains(r.Group, ".") && !Fleetwide(r.GroupKind) {
		id += "." + r.Group
	}
	if r.Namespace != "" {
		id += "/" + r.Namespace
	}
	return id + "/" + r.Name
}

// ParseTarget reads Kind/namespace/name, or Kind/name in the given namespace.
func ParseTarget(text, namespace string) (Ref, error) {
	parts := strings.Split(text, "/")
	if len(parts) == 2 && namespace != "" {
		parts = []string{parts[0], namespace, parts[1]}
	}
	if len(parts) != 3 || len(validation.IsDNS1123Label(parts[1]))+len(validation.IsDNS1123Subdomain(parts[2])) > 0 {
		return Ref{}, fmt.Errorf("%q is no target: write Kind/namespace/name, such as Kustomization/%s/cluster, or Kind/name with -n", text, cmp.Or(namespace, "sylva-system"))
	}
	kinds := []schema.GroupKind{
		Kustomization, HelmRelease, Cluster,
		sourceKind("GitRepository"), sourceKind("OCIRepository"), sourceKind("HelmRepository"), helmChart, sourceKind("Bucket"),
	}
	if i := slices.IndexFunc(kinds, func(k schema.GroupKind) bool { return strings.EqualFold(k.Kind, parts[0]) }); i >= 0 {
		return Ref{kinds[i], parts[1], parts[2]}, nil
	}
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Kind
	}
	return Ref{}, fmt.Errorf("cannot watch a %q: the kind of a target is one of %s", parts[0], strings.Join(names, ", "))
}
