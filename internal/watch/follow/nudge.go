package follow

import (
	"context"
	"fmt"
	"sync"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/trace"
)

const (
	// mostNudges is how many patches are under way at once.
	mostNudges = 8
	// landing is how long a request that was written may take to show.
	landing = 5 * time.Second
)

// patcher applies a merge patch.
type patcher func(ctx context.Context, ref trace.Ref, patch map[string]any) error

// nudger gives each object one reconcile request, and resumes it once, in the background.
// An answer that leaves the revision unrecorded gets a further request.
type nudger struct {
	reconcile, resume bool
	request           string
	landing           time.Duration
	// sent receives when a patch has failed, or has had no effect.
	sent  chan struct{}
	slots chan struct{}

	mu sync.Mutex
	// earlier holds the request that an object had when it was given this one.
	earlier map[trace.Ref]string
	// landed holds the objects that have been seen with another request since.
	landed  map[trace.Ref]bool
	resumed map[trace.Ref]bool
	// repeated holds the answered request that an object had when it was last asked again.
	repeated map[trace.Ref]string
	err      error
}

func newNudger(opts Options) *nudger {
	return &nudger{
		reconcile: opts.Reconcile, resume: opts.Resume, request: time.Now().Format(time.RFC3339Nano),
		landing: landing, sent: make(chan struct{}, 1), slots: make(chan struct{}, mostNudges),
		earlier: map[trace.Ref]string{}, landed: map[trace.Ref]bool{}, resumed: map[trace.Ref]bool{}, repeated: map[trace.Ref]string{},
	}
}

// unasked takes any newer request for its own, which someone may have overwritten.
// An object stays asked if it loses the request later, as when it is made anew.
func (n *nudger) unasked(ref trace.Ref, request string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if earlier, asked := n.earlier[ref]; asked && request != earlier || request == n.request {
		n.landed[ref] = true
	}
	return !n.landed[ref]
}

// send patches what is due. It returns the error of an earlier patch.
func (n *nudger) send(ctx context.Context, apply patcher, sink Sink, due []trace.Due) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range due {
		last, repeated := n.repeated[d.Ref]
		if n.reconcile && d.Unrecorded && !d.Unasked && !d.Outside && (!repeated || last != d.Request) {
			n.repeated[d.Ref] = d.Request
			again := map[string]string{fluxmeta.ReconcileRequestAnnotation: time.Now().Format(time.RFC3339Nano)}
			go n.nudge(ctx, apply, d.Ref, map[string]any{"metadata": map[string]any{"annotations": again}})
		}
		_, asked := n.earlier[d.Ref]
		suspended := d.Phase == event.Suspended
		resume := n.resume && suspended && !n.resumed[d.Ref] && !d.Outside
		ask := n.reconcile && d.Unasked && !asked && (!suspended || resume)
		if !ask && !resume {
			continue
		}
		patch := map[string]any{}
		if resume {
			n.resumed[d.Ref], patch["spec"] = true, map[string]any{"suspend": nil}
			sink(event.Event{Type: event.Note, Message: "resuming " + d.String()})
		}
		if ask {
			n.earlier[d.Ref], patch["metadata"] = d.Request, map[string]any{"annotations": n.annotations(d)}
		}
		go n.nudge(ctx, apply, d.Ref, patch)
	}
	return n.err
}

// annotations also give a HelmRelease its retries back. One that has used them
// up does nothing more, even when its values have been corrected since. Its
// phase cannot tell: while an earlier request is unanswered, a failure does not show.
func (n *nudger) annotations(d trace.Due) map[string]string {
	annotations := map[string]string{fluxmeta.ReconcileRequestAnnotation: n.request}
	if d.GroupKind == trace.HelmRelease {
		annotations[helmv2.ResetRequestAnnotation] = n.request
	}
	return annotations
}

func (n *nudger) nudge(ctx context.Context, apply patcher, ref trace.Ref, patch map[string]any) {
	n.slots <- struct{}{}
	err := watch.Retry(ctx, nil, func(ctx context.Context) error { return apply(ctx, ref, patch) })
	<-n.slots
	if err == nil {
		// The object may be made anew, or lose the request, before a look has seen it. Asking again does no harm.
		select {
		case <-ctx.Done():
		case <-time.After(n.landing):
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case client.IgnoreNotFound(err) != nil && ctx.Err() == nil:
		n.err = fmt.Errorf("cannot patch %s: %w\nWithout --reconcile and --resume-suspended, watch only reads", ref, err)
	case n.landed[ref]:
		return
	default:
		delete(n.earlier, ref)
	}
	select {
	case n.sent <- struct{}{}:
	default:
	}
}

func (f *follower) patch(ctx context.Context, ref trace.Ref, patch map[string]any) error {
	mapping, err := f.mirror.Mapping(ref.GroupKind)
	if err != nil {
		return err
	}
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(mapping.GroupVersionKind)
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return kube.Patch(ctx, f.api, o, patch)
}
