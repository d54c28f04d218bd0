// Package event is what a watch has to say, and its recording. The terminal,
// the JSON output and the timeline are all made from events, so a replay shows
// what the run showed.
package event

import "time"

// Format is the version of the events, in a recording and in JSON output.
const Format = 1

// Type says which fields of an Event are set.
type Type string

// The types of events. A reader skips those that it does not know.
const (
	// Start comes first, with Format and the command as Message.
	Start Type = "start"
	// Follow and Leave enclose the Changed and Summed events of one Scope. Leave has the error as Message, if the work failed.
	Follow Type = "follow"
	Leave  Type = "leave"
	// Changed has the whole new state of an Object.
	Changed Type = "object"
	// Summed has a Summary, which replaces the scope's previous one.
	Summed Type = "summary"
	// Step, Note and Waiting have the command's own words as Message.
	Step    Type = "step"
	Note    Type = "note"
	Waiting Type = "waiting"
	// End comes last. Its Message is the error, if the command failed.
	End Type = "end"
)

// Event is one line of a recording. Events that were seen together have the same time.
type Event struct {
	Format int       `json:"format,omitempty"`
	Time   time.Time `json:"time"`
	Type   Type      `json:"type"`
	// Scope names the cluster, where a command works on several.
	Scope   string   `json:"scope,omitempty"`
	Message string   `json:"message,omitempty"`
	Object  *Object  `json:"object,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
}

// Phase is how far an object has come.
type Phase string

// The phases of an object.
const (
	// Pending waits for something else, or for its turn.
	Pending Phase = "waiting"
	Working Phase = "working"
	// Failing has failed, and may yet succeed.
	Failing Phase = "failing"
	// Failed cannot succeed until someone acts.
	Failed    Phase = "failed"
	Suspended Phase = "suspended"
	Paused    Phase = "paused"
	Deleting  Phase = "deleting"
	// Missing is referred to, but does not exist or cannot be read.
	Missing Phase = "missing"
	Ready   Phase = "ready"
	// Gone is deleted or, with a message that says so, no longer followed.
	Gone Phase = "gone"
)

// HeldReason is the reason of a machine that the guard holds, and of its pool.
const HeldReason = "HeldByGuard"

// Over reports whether nothing more is expected of the object.
func (p Phase) Over() bool { return p == Ready || p == Gone }

// Halted reports whether someone has told the object's controller to do nothing.
func (p Phase) Halted() bool { return p == Suspended || p == Paused }

// Troubled reports whether the object may need a person.
func (p Phase) Troubled() bool { return p == Failing || p == Failed || p.Halted() }

// Role is an object's part in a deployment.
type Role string

// The roles. Any other object has none.
const (
	// Unit is a Kustomization or a HelmRelease.
	Unit Role = "unit"
	// Release is a HelmRelease inside the Kustomization of the same name.
	Release Role = "release"
	Source  Role = "source"
	Machine Role = "machine"
)

// Object is the state of one Kubernetes object. It holds nothing of the spec but references.
type Object struct {
	// ID is Kind/namespace/name. Outside Flux, Cluster API and Kubernetes itself, the kind is followed by its group.
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Role      Role   `json:"role,omitempty"`
	Phase     Phase  `json:"phase"`
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message,omitempty"`
	// ReadyMessage is the annotation sylvactl/readyMessage, once the object is ready.
	ReadyMessage string `json:"readyMessage,omitempty"`
	// Flapping is set while an object that was ready is not, although nothing new was asked of it.
	Flapping bool `json:"flapping,omitempty"`
	// DependsOn has the IDs of dependencies and sources, and Contains those of what it applies or owns.
	DependsOn []string `json:"dependsOn,omitempty"`
	Contains  []string `json:"contains,omitempty"`
}

// Detail is the reason and the message, as one text.
func (o *Object) Detail() string {
	if o.Reason == "" || o.Message == "" {
		return o.Reason + o.Message
	}
	return o.Reason + " - " + o.Message
}

// Count is how many of some things are ready.
type Count struct {
	Ready int `json:"ready"`
	Total int `json:"total"`
}

// Summary is where a scope stands.
type Summary struct {
	Units    Count `json:"units"`
	Machines Count `json:"machines"`
	// Removal is set when the objects are awaited to go, and not to be ready.
	Removal bool `json:"removal,omitempty"`
	// Blockers come most important first. More counts those that were left out.
	Blockers []Blocker `json:"blockers,omitempty"`
	More     int       `json:"more,omitempty"`
}

// Blocker is an object at the end of a chain of waiting.
type Blocker struct {
	// Object is empty when there is none to name, as when the API server does not answer.
	Object string `json:"object,omitempty"`
	Phase  Phase  `json:"phase"`
	Text   string `json:"text"`
	// Waiters counts the other units that wait for it.
	Waiters int `json:"waiters,omitempty"`
	// Routine marks a Flux object that is at work, or about to be, and has nothing more to say.
	Routine bool `json:"routine,omitempty"`
	// Aside marks a unit that flaps while machines roll.
	Aside bool `json:"aside,omitempty"`
}
