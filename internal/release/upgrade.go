package release

// Units that apply nothing, and are ready once machines are.
const (
	// ControlPlaneReadyUnit waits for the control plane.
	ControlPlaneReadyUnit = "cluster-ready"
	// MachinesReadyUnit waits for every machine.
	MachinesReadyUnit = "cluster-machines-ready"
)

// Order says when a unit changes, in an apply that changes machines too.
type Order string

// The orders. A unit that has none changes as soon as its dependencies are ready.
const (
	BeforeMachines Order = "before-machines"
	AfterMachines  Order = "after-machines"
)

// Upgrade is what a unit declares about changes to it, once it is installed.
type Upgrade struct {
	Order       Order    `json:"order" doc:"When machines change too: before-machines for any change of the unit, or after-machines for a new version."`
	RaisedAfter []string `json:"raised_after_machines" doc:"Paths of numbers in the chart's values, such as an MTU. A change that raises one waits for the machines."`

	MaxMinorStep int   `json:"max_minor_step" doc:"By how many minor versions its chart or source can rise at once. By default any."`
	Downgrade    *bool `json:"downgrade" doc:"false if its version can never go back."`

	Immutable map[string]Immutable `json:"immutable" doc:"What cannot change, by names of your choice."`
	Manifests []string             `json:"manifests" doc:"Paths of chart values that hold Kubernetes objects, as YAML text or as a list. Their immutable fields cannot change."`
}

// Immutable is some fields that cannot change.
type Immutable struct {
	Kind     string            `json:"kind" doc:"The kind of the unit's objects that have the fields. Without it, the fields are chart values."`
	Fields   []string          `json:"fields" doc:"Their paths, with dots."`
	Defaults map[string]string `json:"defaults" doc:"What a field is when it is not set, by its path."`
	Key      string            `json:"key" doc:"The path of a name. Under a new name it is a new object, so the fields may change with it."`
}
