// Package follow watches a deployment, and turns what changes into events.
package follow

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/mirror"
	"coppice.dev/coppice/internal/watch/secrets"
	"coppice.dev/coppice/internal/watch/trace"
)

const (
	// pace is the least time between two looks, so that a burst of changes costs one.
	pace = 100 * time.Millisecond
	// A look that has led to a kind not read yet is held back for a while, since the next will say more.
	firstHold, laterHold = 5 * time.Second, 400 * time.Millisecond
	// lastLook bounds the wait for the final state of a command that is done.
	lastLook = 3 * time.Second
)

// Sink takes the events of one moment, and gives them their time.
type Sink func(...event.Event)

// follower is what Watch and Alongside share.
type follower struct {
	api    client.Client
	mirror *mirror.Mirror[trace.Object]
	tracer *trace.Tracer
	known  *secrets.Known
	sink   Sink
	scope  string

	told    map[string]event.Object
	refs    map[string]trace.Ref
	summary *event.Summary
	// heldSince is when a look was first held back.
	heldSince time.Time
}

func newFollower(ctx context.Context, config *rest.Config, opts trace.Options, scope string, sink Sink) (*follower, error) {
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	mirrored := mirror.Options[trace.Object]{Config: config, Digest: trace.Digest}
	if len(opts.Targets) == 0 && opts.Namespace == "" {
		mirrored.Everywhere = trace.Fleetwide
	}
	m, err := mirror.New(ctx, mirrored)
	return &follower{api: api, mirror: m, tracer: trace.New(opts), known: secrets.From(api), sink: sink, scope: scope}, err
}

// look traces and reports. settled says that all it saw was read after the last refresh, and is not fleeting.
func (f *follower) look(ctx context.Context) (result *trace.Result, settled bool) {
	settled = f.mirror.Study(func() { result = f.tracer.Trace(f.mirror) })
	settled = settled && !result.Fleeting
	hold := laterHold
	if f.summary == nil {
		hold = firstHold
	}
	if !settled && f.heldSince.IsZero() {
		f.heldSince = time.Now()
	}
	if settled || time.Since(f.heldSince) > hold {
		f.known.Learn(ctx, result.Objects)
		f.report(result)
	}
	if settled {
		f.heldSince = time.Time{}
	}
	return result, settled
}

// pause waits until another look is worth taking, and reports whether ctx lasts.
func (f *follower) pause(ctx context.Context, also <-chan struct{}) bool {
	paced := time.After(pace)
	var held <-chan time.Time
	if !f.heldSince.IsZero() {
		held = time.After(laterHold)
	}
	select {
	case <-ctx.Done():
	case <-f.mirror.Changed():
	case <-also:
	case <-held:
	}
	select {
	case <-ctx.Done():
	case <-paced:
	}
	return ctx.Err() == nil
}

// report sends what differs from the last report.
func (f *follower) report(result *trace.Result) {
	var events []event.Event
	now := make(map[string]event.Object, len(result.Objects))
	for i, o := range result.Objects {
		if now[o.ID] = o; !reflect.DeepEqual(o, f.told[o.ID]) {
			events = append(events, event.Event{Type: event.Changed, Scope: f.scope, Object: &result.Objects[i]})
		}
		delete(f.told, o.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(f.told)) {
		o, ref := f.told[id], f.refs[id]
		existed := o.Phase != event.Missing
		o.Phase, o.Reason, o.Message, o.ReadyMessage, o.Flapping = event.Gone, "", "", "", false
		if still, _ := f.mirror.Get(ref.GroupKind, ref.Namespace, ref.Name); still != nil || !existed {
			o.Message = "no longer followed"
		}
		events = append(events, event.Event{Type: event.Changed, Scope: f.scope, Object: &o})
	}
	if !reflect.DeepEqual(f.summary, &result.Summary) {
		events = append(events, event.Event{Type: event.Summed, Scope: f.scope, Summary: &result.Summary})
	}
	for i, e := range events {
		events[i] = e.Reworded(f.known.KnownOnly().Text)
	}
	if f.told, f.refs, f.summary = now, result.Refs, &result.Summary; len(events) > 0 {
		f.sink(events...)
	}
}

// Scene is the part of a cluster that a command is at work on.
type Scene struct {
	Config *rest.Config
	// Scope names it in events.
	Scope     string
	Namespace string
	// Units are the Kustomizations that the command gives the reconcile request Request. With none, it removes all that is in the namespace.
	Units   []string
	Request string
}

// Alongside runs work, and reports on the scene meanwhile. It only reads, and has no say in how the work ends.
func Alongside(ctx context.Context, sink Sink, scene Scene, work func() error) error {
	if sink == nil {
		return work()
	}
	opts := trace.Options{Namespace: scene.Namespace, Removal: len(scene.Units) == 0}
	unasked := map[trace.Ref]bool{}
	for _, name := range scene.Units {
		ref := trace.Ref{GroupKind: trace.Kustomization, Namespace: scene.Namespace, Name: name}
		opts.Targets, unasked[ref] = append(opts.Targets, ref), true
	}
	opts.Delivered = true
	opts.Unasked = func(ref trace.Ref, request string) bool {
		if request == scene.Request {
			delete(unasked, ref)
		}
		return unasked[ref]
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f, err := newFollower(ctx, scene.Config, opts, scene.Scope, sink)
	if err != nil {
		return err
	}
	sink(event.Event{Type: event.Follow, Scope: scene.Scope})
	during, done := context.WithCancel(ctx)
	left := make(chan struct{})
	go func() {
		defer close(left)
		for f.look(ctx); f.pause(during, nil); {
			f.look(ctx)
		}
		f.finish(ctx)
	}()
	err = work()
	done()
	<-left
	return f.leave(err)
}

// leave ends the scope with the work's result, and returns that without secrets.
func (f *follower) leave(result error) error {
	leave := event.Event{Type: event.Leave, Scope: f.scope}
	if result = f.known.KnownOnly().Err(result); result != nil {
		leave.Message = result.Error()
	}
	f.sink(leave)
	return result
}

// finish reports the state that the work has left, which the watches may not have brought yet.
func (f *follower) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastLook)
	defer cancel()
	f.mirror.Refresh()
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.mirror.Changed():
		}
		if !f.mirror.Settled() {
			continue
		}
		if _, settled := f.look(ctx); settled {
			return
		}
	}
}
