// Package distro is Cluster API's contract for a pair of bootstrap and control
// plane providers. A simulated distribution adds its fields and its own rules.
//
// It keeps no state, so it recognises objects that were moved.
package distro

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// The API groups of the two providers.
const (
	BootstrapGroup    = "bootstrap.cluster.x-k8s.io"
	ControlPlaneGroup = "controlplane.cluster.x-k8s.io"
)

// Distribution is what differs between the pairs of providers.
type Distribution struct {
	ConfigKind, ControlPlaneKind schema.GroupVersionKind
	Finalizer                    string
	// CommandsField is where a config has the commands that run before Kubernetes is installed.
	CommandsField string
	// Legacy selects the v1beta1 contract.
	Legacy bool
	// RemovesMemberFirst is set if a machine leaves the cluster before its
	// Machine's deletion is asked for. A refusal then comes too late.
	RemovesMemberFirst bool
	// Read interprets a control plane object.
	Read func(*unstructured.Unstructured) (*Desired, error)
	// Setup says what a config does to its machine. It is Pending while the machine may not join.
	Setup func(config, controlPlane *unstructured.Unstructured, machine *clusterv1.Machine, first bool) (node.Setup, error)
	// Status returns the status of a control plane.
	Status func(controlPlane *unstructured.Unstructured, observed Observed) simulator.Fields
}

// BootstrapCRDs defines the kinds of the bootstrap provider.
func (d Distribution) BootstrapCRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(d.ConfigKind.GroupVersion(), d.ConfigKind.Kind, d.ConfigKind.Kind+"Template")
}

// ControlPlaneCRDs defines the kind of the control plane provider.
func (d Distribution) ControlPlaneCRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(d.ControlPlaneKind.GroupVersion(), d.ControlPlaneKind.Kind)
}

// Desired is what a control plane object asks for.
type Desired struct {
	Replicas, Surge int
	// Stuck, if set, says why outdated machines are not replaced.
	Stuck    error
	Version  string
	Template clusterv1.ContractVersionedObjectReference
	// Config is the spec of a new machine's bootstrap config.
	Config simulator.Fields
	// Labels, Annotations and Deletion are those of a new Machine.
	Labels, Annotations map[string]string
	Deletion            clusterv1.MachineDeletionSpec
	// Current compares all but the infrastructure template. config is nil if the machine has none.
	Current func(machine *clusterv1.Machine, config *unstructured.Unstructured) bool
	// Sync makes the changes that reach a Machine in place.
	Sync func(*clusterv1.Machine)
}

// Observed is the state of a control plane's machines.
type Observed struct {
	Desired, Replicas, Ready, Available, UpToDate int
	// MarkedUpToDate counts the machines whose condition says so. None has it before the first has started.
	MarkedUpToDate int
	// RollingOut is set while an outdated machine is left.
	RollingOut  bool
	Initialized bool
	// Version is that of the oldest Kubernetes among the machines, or nil.
	Version  *string
	Endpoint clusterv1.APIEndpoint
	// Waiting, if set, says what the next step waits for.
	Waiting error
}

// Decoded returns a value as the provider's Go types hold it, where an empty
// string, an empty struct and a false among plainBools equal an absent field.
// An empty list does not.
func Decoded(value any, plainBools ...string) any {
	switch value := value.(type) {
	case simulator.Fields:
		fields := simulator.Fields{}
		for key, child := range value {
			if child = Decoded(child, plainBools...); child != nil && (child != false || !slices.Contains(plainBools, key)) {
				fields[key] = child
			}
		}
		if len(fields) == 0 {
			return nil
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Decoded(item, plainBools...)
		}
		return items
	case string:
		if value == "" {
			return nil
		}
	}
	return value
}

// Encoded returns fields as the provider writes them out, which drops empty
// lists. So a control plane that holds one never matches its own machines.
func Encoded(fields simulator.Fields) simulator.Fields {
	out := simulator.Fields{}
	for key, value := range fields {
		switch value := value.(type) {
		case simulator.Fields:
			out[key] = Encoded(value)
		case []any:
			if len(value) > 0 {
				out[key] = value
			}
		default:
			out[key] = value
		}
	}
	return out
}
