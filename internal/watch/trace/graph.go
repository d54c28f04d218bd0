package trace

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch/event"
)

// graph is the work of one trace.
type graph struct {
	*Tracer
	objects  Objects
	nodes    map[Ref]*node
	order    []*node
	roots    []*node
	machines []Machine
	held     []rollout.Hold
	pools    event.Count
	// unlisted is why the targets could not be listed.
	unlisted error
	fleeting bool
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
