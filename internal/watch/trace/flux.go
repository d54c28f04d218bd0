package trace

import (
	"slices"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/watch/event"
)

// content is what a Flux object has to apply.
type content struct {
	generation int64
	revision   string
}

// attempt is all that has been asked of a Flux object.
type attempt struct {
	content
	request string
}

// work is how far an attempt has come.
type work struct {
	attempt
	state
}

func denied(err error) bool { return apierrors.IsForbidden(err) }

func (g *graph) visitFlux(n *node) {
	f := n.flux
	if g.opts.Removal {
		g.visitContent(n)
		return
	}
	revision, sourceStands := "", true
	if f.source.Name != "" {
		source := g.visit(f.source, n.outside)
		n.needs = append(n.needs, source)
		if sourceStands = source.phase == event.Ready || source.phase == event.Suspended; source.flux != nil {
			revision = source.flux.artifact
		}
	}
	for _, ref := range f.dependsOn {
		n.needs = append(n.needs, g.visit(ref, n.outside))
	}

	// Only a Kustomization is sure to say which revision it has.
	told := n.GroupKind == Kustomization || f.attempted != ""
	reached := revision == "" || !told || sameRevision(revision, f.reached) && f.unrecorded == ""
	// A Kustomization whose path is wrong fails before it records the attempt.
	attempted := revision == "" || !told || sameRevision(revision, f.attempted) || strings.Contains(f.activity, revision)
	if n.phase == event.Ready && !reached || (n.phase == event.Failing || n.phase == event.Failed) && !attempted && n.failedOnContent() {
		n.state = state{event.Working, "", untouched}
		if f.unrecorded != "" && sameRevision(revision, f.unrecorded) {
			n.message = unrecorded
		}
	}
	now := attempt{content{f.generation, revision}, f.request}
	was, seen := g.wasWorking[n.Ref]
	// Flux writes its conditions a moment before the fields that say what they are about.
	if n.message == untouched && was.attempt == now && was.phase == event.Working {
		n.state = was.state
	}
	g.fleeting = g.fleeting || n.message == unrecorded && was.message != unrecorded
	g.wasWorking[n.Ref], n.tried = work{now, n.state}, n.state
	// A health check that runs out of time is tried again. For machines, that takes many rounds.
	if _, awaited, found := strings.Cut(n.message, ": timeout waiting for"); found && n.phase == event.Failing && n.reason == fluxmeta.HealthCheckFailedReason {
		n.state = state{event.Working, n.reason, "timeout waiting for" + awaited}
	}
	n.unasked = !n.outside && !f.static && g.opts.Unasked != nil && g.opts.Unasked(n.Ref, f.request)
	n.applied = !n.unasked && sourceStands && (n.phase == event.Ready || f.checking && attempted && n.phase != event.Pending)
	if n.unasked && !n.phase.Halted() && n.phase != event.Deleting {
		n.state = state{event.Pending, "", "not asked to reconcile yet"}
	}

	// At first sight, it may have been ready before the watch began.
	if n.phase == event.Ready || !seen && !n.unasked && f.succeeded && f.answered && reached {
		g.wasReady[n.Ref] = now.content
	}
	n.flapping = n.phase != event.Ready && !n.phase.Halted() && n.phase != event.Deleting && g.wasReady[n.Ref] == now.content
	if !n.outside {
		g.visitContent(n)
	}
}

// failedOnContent tells a failure that another revision may mend from one that comes before Flux looks at any.
func (n *node) failedOnContent() bool {
	switch f := n.flux; n.GroupKind {
	case Kustomization:
		return f.stalledReason == "" && (f.attempted != "" || f.activity != "" || n.reason == fluxmeta.ArtifactFailedReason)
	case HelmRelease:
		return n.reason != "ValuesError" && n.reason != "AccessDenied" && n.reason != "RESTClientError"
	}
	return true
}

// visitContent adds what a unit applies. Flux objects and clusters are always
// followed, and the rest only while the unit may be waiting for it.
func (g *graph) visitContent(n *node) {
	if g.opts.SkipInventory {
		return
	}
	f := n.flux
	waiting := n.phase != event.Ready && n.phase != event.Pending && (n.applied || n.GroupKind == HelmRelease) && !g.opts.Removal
	add := func(ref Ref, checked bool) {
		if isPool(ref.GroupKind) || ref.GroupKind == machineSet || ref.GroupKind == machine {
			// A pool and its parts are followed from their cluster.
			part, _ := g.objects.Get(ref.GroupKind, ref.Namespace, ref.Name)
			if part == nil || part.clusterName == "" {
				return
			}
			ref = Ref{Cluster, ref.Namespace, part.clusterName}
		}
		lasting := isFlux(ref.GroupKind) || ref.GroupKind == Cluster
		if ref == n.Ref || !lasting && (!checked || !waiting) {
			return
		}
		held := g.visit(ref, false)
		// What cannot be read, or is not there and not looked for, explains nothing.
		if held.phase == event.Missing && (held.unread != nil || !checked || !waiting) || !lasting && held.phase == event.Ready || slices.Contains(n.holds, held) {
			return
		}
		n.holds = append(n.holds, held)
		// Helm's own wait leaves custom resources out.
		if checked && held.flux != nil && n.GroupKind == Kustomization {
			n.awaits = append(n.awaits, held)
		}
	}
	for _, ref := range f.checks {
		add(ref, true)
	}
	for _, ref := range f.inventory {
		// The units that a chart has made are not what the chart waits for.
		if n.GroupKind == Kustomization || !isFlux(ref.GroupKind) {
			add(ref, f.waits)
		}
	}
	var kinds []schema.GroupKind
	if f.unlisted == n.Namespace || f.unlisted != "" && waiting {
		kinds = append(kinds, Cluster)
	}
	if f.unlisted != "" && waiting {
		kinds = append(kinds, workloads...)
	}
	for _, kind := range kinds {
		objects, _ := g.objects.List(kind, f.unlisted) // without them, the release is the end of the trail
		for _, o := range objects {
			if o.holder == n.Ref {
				add(o.Ref, true)
			}
		}
	}
}

// addGates makes each object wait for its holders to apply what they have been
// given. Until then the object's status, good or bad, is that of an earlier revision.
func (g *graph) addGates() {
	for _, n := range slices.Clone(g.order) {
		// A cluster at work is a blocker in its own right, whatever its holder does.
		if n.flux == nil && (!n.named || n.phase != event.Ready) {
			continue
		}
		// Flux's own Kustomization applies the source that it needs.
		if holder := g.pendingHolder(n); holder != nil && !slices.Contains(reach(holder.before(), (*node).required), n) {
			n.gate = holder
		}
	}
}

// pendingHolder returns the nearest of a node's holder, that one's holder and so on, that has something left to apply.
func (g *graph) pendingHolder(n *node) *node {
	for seen := []Ref{n.Ref}; n.holder.Name != "" && !slices.Contains(seen, n.holder); seen = append(seen, n.Ref) {
		// An object that was applied from another cluster has its holder there.
		if o, err := g.objects.Get(n.holder.GroupKind, n.holder.Namespace, n.holder.Name); o == nil && (err == nil || denied(err)) {
			return nil
		}
		switch n = g.visit(n.holder, true); {
		case n.phase == event.Suspended && (n.outside || !g.opts.Resume):
			return nil
		case !n.applied || n.unread != nil:
			return n
		}
	}
	return nil
}

// settleFlux tells waiting from working, which Flux does only when it next looks.
func (g *graph) settleFlux(n *node) {
	i := slices.IndexFunc(n.before(), isUndone)
	if i < 0 {
		if n.phase == event.Pending && n.reason == fluxmeta.DependencyNotReadyReason {
			n.state = state{event.Pending, "", "its dependencies are ready, and Flux has yet to look again"}
		}
		return
	}
	first := n.before()[i]
	// Flux starts a unit whose dependency is ready, whatever that depends on.
	idle := n.phase == event.Working && n.message == untouched && (first.phase != event.Ready || n.gate != nil)
	outdated := (n.phase == event.Failing || n.phase == event.Failed) && (n.gate != nil || first.Group == sourceGroup)
	if idle || outdated {
		n.state = state{event.Pending, "", "for " + first.id}
	}
}
