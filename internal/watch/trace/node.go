package trace

import (
	"slices"

	"coppice.dev/coppice/internal/watch/event"
)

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
