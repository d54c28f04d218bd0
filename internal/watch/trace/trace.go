// Package trace follows Flux objects through their dependencies, sources and
// inventories, down to machines, hosts and pods, and finds what they wait for.
// It only reads what it is given.
package trace

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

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
}

// Tracer traces the same targets again and again. It remembers what has been ready, to tell a flap from a change.
type Tracer struct {
	opts       Options
	wasReady   map[Ref]content
	wasWorking map[Ref]work
	rollouts   map[Ref]*rollout
}

// New returns a Tracer that has seen nothing.
func New(opts Options) *Tracer {
	return &Tracer{opts: opts, wasReady: map[Ref]content{}, wasWorking: map[Ref]work{}, rollouts: map[Ref]*rollout{}}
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
	// Machines are those of the clusters that were followed.
	Machines []Machine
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
	// Outside is set for what is followed only because it applies a target or a dependency.
	Outside bool
	// Firm is set unless it is needed only by a spec that is about to change.
	Firm bool
}

// node is an object in its place among the others.
type node struct {
	*Object
	state
	// needs are its dependencies and its source, and holds what it applies or owns.
	needs, holds []*node
	// awaits are the Flux objects that it holds and checks the health of.
	awaits []*node
	// gate is its holder, while that may be about to change it.
	gate *node
	// applied is set when its current spec and revision have been written to the cluster.
	applied bool
	// tried is its state at the source's revision, whether or not it has been asked to reconcile.
	tried state

	// named is set for a target that was asked for by name.
	named, unasked, outside, flapping bool
	// undone is set when it, or something that it must wait for, is not ready.
	undone bool
	unread error
	parent *node
	// waiters have it as a cause. countedFor is the end of a trail that it was last counted for.
	waiters    []*node
	countedFor *node
	// progress is a Cluster's "machine 2 of 6".
	progress string
}

// graph is the work of one trace.
type graph struct {
	*Tracer
	objects  Objects
	nodes    map[Ref]*node
	order    []*node
	roots    []*node
	machines []Machine
	pools    event.Count
	// unlisted is why the targets could not be listed.
	unlisted error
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

	r := &Result{Machines: g.machines, Unreadable: g.unlisted, Objects: make([]event.Object, len(g.order)), Refs: make(map[string]Ref, len(g.order))}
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
				Request: n.flux.request, Unasked: n.unasked, Outside: n.outside, Firm: firm[n],
			})
		}
	}
	r.Summary = g.summary(r.Unreadable)
	return r
}

func (g *graph) targets() []Ref {
	if len(g.opts.Targets) > 0 {
		return g.opts.Targets
	}
	var refs []Ref
	for _, kind := range []schema.GroupKind{Kustomization, HelmRelease, Cluster} {
		if kind == Cluster && g.opts.SkipInventory {
			continue
		}
		objects, err := g.objects.List(kind, g.opts.Namespace)
		if g.unlisted == nil && (kind == Kustomization || !denied(err)) {
			g.unlisted = err
		}
		for _, o := range objects {
			refs = append(refs, o.Ref)
		}
	}
	return refs
}

// visit returns the node of an object, with all that it leads to.
func (g *graph) visit(ref Ref, outside bool) *node {
	if n := g.nodes[ref]; n != nil {
		return n
	}
	o, err := g.objects.Get(ref.GroupKind, ref.Namespace, ref.Name)
	if o == nil {
		o = &Object{Ref: ref, id: ref.String(), own: state{event.Missing, "", "does not exist"}}
		if err != nil {
			o.own.message = "cannot be read: " + cause(err)
		} else if g.opts.Delivered && slices.Contains(g.opts.Targets, ref) {
			o.own = state{event.Pending, "", "not delivered yet"}
		}
	}
	n := g.add(o, o.own)
	n.unread, n.outside = err, outside
	switch {
	case o.flux != nil:
		g.visitFlux(n)
	case o.cluster != nil:
		g.visitCluster(n)
	case len(o.selector) > 0 && n.phase != event.Ready && slices.Contains(workloads, o.GroupKind):
		g.visitPods(n)
	}
	return n
}

func (g *graph) add(o *Object, s state) *node {
	n := g.nodes[o.Ref]
	if n == nil {
		n = &node{Object: o}
		g.nodes[o.Ref], g.order = n, append(g.order, n)
	}
	n.state = s
	return n
}

// visitPods adds the first pod of a workload that has more to say than the workload.
func (g *graph) visitPods(n *node) {
	pods, _ := g.objects.List(pod, n.Namespace) // without them, the workload is the end of the trail
	for _, p := range pods {
		selected := p.own.phase == event.Failing
		for key, value := range n.selector {
			selected = selected && p.labels[key] == value
		}
		if selected {
			n.holds = append(n.holds, g.add(p, p.own))
			return
		}
	}
}

// settle works out what can be known only once every node is there.
func (g *graph) settle() {
	waiters := map[*node][]*node{}
	var unready []*node
	for _, n := range g.order {
		if g.opts.Removal && n.phase != event.Paused && n.GroupKind != host {
			if !n.deleting {
				n.state = state{event.Pending, "", "not deleted yet"}
			} else if n.phase != event.Deleting {
				n.state = state{phase: event.Deleting}
			}
		}
		if n.phase != event.Ready || n.unread != nil {
			unready = append(unready, n)
		}
		for _, other := range n.required() {
			waiters[other] = append(waiters[other], n)
		}
		for _, held := range n.holds {
			if held.parent == nil {
				held.parent = n
			}
		}
	}
	for _, n := range reach(unready, func(n *node) []*node { return waiters[n] }) {
		n.undone = true
	}
	for _, n := range g.order {
		if n.flux != nil && !g.opts.Removal {
			g.settleFlux(n)
		}
	}
}

// before returns what must be done before the node's status means anything.
func (n *node) before() []*node {
	if n.gate == nil {
		return n.needs
	}
	return append(slices.Clip(n.needs), n.gate)
}

func (n *node) required() []*node { return append(slices.Clip(n.before()), n.awaits...) }

// heldUpBy spares a suspended HelmRelease the wait for its failed HelmChart, which only resuming it would mend.
func (n *node) heldUpBy(other *node) bool {
	failed := other.phase == event.Failing || other.phase == event.Failed
	return other.undone && (n.phase != event.Suspended || other.GroupKind != helmChart || !failed)
}

// firmly returns what a node leads to, and will still lead to once Flux has caught up with it.
func (n *node) firmly() []*node {
	switch {
	case n.gate != nil:
		return []*node{n.gate}
	case n.phase == event.Ready:
		return n.required()
	case n.GroupKind == HelmRelease && (n.tried.message == untouched || n.phase.Halted()):
		// Its HelmChart is rewritten when it is next reconciled.
		return slices.DeleteFunc(slices.Concat(n.needs, n.holds), func(next *node) bool { return next.GroupKind == helmChart })
	}
	return slices.Concat(n.needs, n.holds)
}

func isUndone(n *node) bool { return n.undone }

func (n *node) role() event.Role {
	switch {
	case !n.named && n.Wrapped():
		return event.Release
	case n.GroupKind == HelmRelease, n.GroupKind == Kustomization:
		return event.Unit
	case n.Group == sourceGroup:
		return event.Source
	case n.GroupKind == machine:
		return event.Machine
	}
	return ""
}

func (n *node) describe() event.Object {
	o := event.Object{
		ID: n.id, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Role: n.role(),
		Phase: n.phase, Reason: n.reason, Message: n.message, Flapping: n.flapping, DependsOn: ids(n.needs), Contains: ids(n.holds),
	}
	if n.gate != nil && n.gate.outside {
		o.DependsOn = append(o.DependsOn, n.gate.id)
	}
	if n.flux != nil && n.phase == event.Ready && n.gate == nil {
		o.ReadyMessage = n.flux.readyMessage
	}
	return o
}

func ids(nodes []*node) []string {
	var list []string
	for _, n := range nodes {
		list = append(list, n.id)
	}
	return list
}

// reach returns the nodes and all that next leads to from them, each once, nearest first.
func reach(from []*node, next func(*node) []*node) []*node {
	seen := make(map[*node]bool, len(from))
	var found []*node
	add := func(nodes []*node) {
		for _, n := range nodes {
			if !seen[n] {
				seen[n], found = true, append(found, n)
			}
		}
	}
	add(from)
	for i := 0; i < len(found); i++ {
		add(next(found[i]))
	}
	return found
}
