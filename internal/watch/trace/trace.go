// Package trace follows Flux objects through their dependencies, sources and
// inventories, down to machines, hosts and pods, and finds what they wait for.
// It only reads what it is given.
package trace

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/mirror"
)

// Objects is a cluster as it was last seen. With an error, what it returns may be out of date.
type Objects interface {
	Get(kind schema.GroupKind, namespace, name string) (*Object, error)
	List(kind schema.GroupKind, namespace string) ([]*Object, error)
}

// Options says what to trace.
type Options struct {
	// Targets are where to start. With none, they are every Kustomization,
	// HelmRelease and Cluster in Namespace, or in all if that is empty.
	Targets   []Ref
	Namespace string
	// SkipInventory follows dependencies and sources only.
	SkipInventory bool
	// Removal awaits the objects to go.
	Removal bool
	// Unasked reports whether a Flux object has yet to get a reconcile request,
	// given the one that it has. Until then its status counts for nothing. It may be nil.
	Unasked func(ref Ref, request string) bool
	// Delivered says that the targets are being written, so that one that does not exist only waits for its turn.
	Delivered bool
	// Resume says that suspended objects will be resumed when they are due.
	Resume bool
	// Guarded says that the guard is on, so that a machine without consent does not go.
	Guarded bool
}

// Tracer traces the same targets again and again. It remembers what has been ready, to tell a flap from a change.
type Tracer struct {
	opts       Options
	wasReady   map[Ref]content
	wasWorking map[Ref]work
	rollouts   map[Ref]*progress
}

// New returns a Tracer that has seen nothing.
func New(opts Options) *Tracer {
	return &Tracer{opts: opts, wasReady: map[Ref]content{}, wasWorking: map[Ref]work{}, rollouts: map[Ref]*progress{}}
}

// Result is one moment of a deployment.
type Result struct {
	// Objects are all that was followed, in a stable order.
	Objects []event.Object
	// Refs are those of the objects, by ID.
	Refs    map[string]Ref
	Summary event.Summary
	// Ready is set when the targets, and all that they need, are ready with their current spec and source.
	Ready bool
	// Due are the Flux objects that nothing stands before: what they need is ready, and what applies them has done so.
	Due []Due
	// Fleeting is set when an object may have been seen between two writes, so that the next look will know better.
	Fleeting bool
	// Machines are those of the clusters that were followed.
	Machines []Machine
	// Held are those of them that the guard holds.
	Held []rollout.Hold
	// Unreadable is why a target, or something that it needs, could not be read.
	Unreadable error
}

// Due is a Flux object whose turn has come.
type Due struct {
	Ref
	// Phase, Reasons and Message are those of its current generation and revision.
	Phase   event.Phase
	Reasons []string
	Message string
	Request string
	Unasked bool
	// Unrecorded is set when Flux has applied its source's revision, and its status names another.
	Unrecorded bool
	// Outside is set for what is followed only because it applies a target or a dependency.
	Outside bool
	// Firm is set unless it is needed only by a spec that is about to change.
	Firm bool
}

// Trace looks at the objects as they are now.
func (t *Tracer) Trace(objects Objects) *Result {
	g := &graph{Tracer: t, objects: objects, nodes: map[Ref]*node{}}
	for _, ref := range g.targets() {
		root := g.visit(ref, false)
		root.named, g.roots = len(t.opts.Targets) > 0, append(g.roots, root)
	}
	if !t.opts.Removal {
		g.addGates()
	}
	g.order = reach(g.roots, func(n *node) []*node { return slices.Concat(n.before(), n.holds) })
	g.settle()

	r := &Result{Machines: g.machines, Held: g.held, Unreadable: g.unlisted, Fleeting: g.fleeting, Objects: make([]event.Object, len(g.order)), Refs: make(map[string]Ref, len(g.order))}
	for _, n := range reach(g.roots, (*node).required) {
		if r.Unreadable == nil || errors.Is(r.Unreadable, mirror.ErrPending) && n.unread != nil {
			r.Unreadable = n.unread
		}
	}
	r.Ready = len(g.roots) > 0 && r.Unreadable == nil && !slices.ContainsFunc(g.roots, isUndone)
	firm := map[*node]bool{}
	for _, n := range reach(g.roots, (*node).firmly) {
		firm[n] = true
	}
	for i, n := range g.order {
		r.Objects[i], r.Refs[n.id] = n.describe(), n.Ref
		if n.flux != nil && n.unread == nil && !slices.ContainsFunc(n.before(), n.heldUpBy) {
			r.Due = append(r.Due, Due{
				Ref: n.Ref, Phase: n.tried.phase, Reasons: []string{n.tried.reason, n.flux.stalledReason, n.flux.releasedReason}, Message: n.tried.message,
				Request: n.flux.request, Unasked: n.unasked, Unrecorded: n.tried.message == unrecorded, Outside: n.outside, Firm: firm[n],
			})
		}
	}
	r.Summary = g.summary(r.Unreadable)
	return r
}
