package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/trace"
)

const (
	// firstContact is how long an API server that has never answered is waited for.
	firstContact = 10 * time.Second
	// refusalGrace is how long a refusal is put down to an API server that is starting.
	refusalGrace = 15 * time.Second
)

// Options describes a watch.
type Options struct {
	Config *rest.Config
	// Targets, Namespace and SkipInventory are as in trace.Options.
	Targets       []trace.Ref
	Namespace     string
	SkipInventory bool
	// Reconcile gives each object a reconcile request when it is due, and Resume unsuspends it then.
	Reconcile, Resume bool
	// Exits replace the built-in conditions for giving up.
	Exits []Exit
	// Timeout is unlimited when zero.
	Timeout time.Duration
}

// Watch follows the targets until they are ready, fail for good, or ctx ends.
func Watch(ctx context.Context, sink Sink, opts Options) (err error) {
	ctx, cancel := watch.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	nudges := newNudger(opts)
	traced := trace.Options{Targets: opts.Targets, Namespace: opts.Namespace, SkipInventory: opts.SkipInventory, Resume: opts.Resume}
	if opts.Reconcile {
		traced.Unasked = nudges.unasked
	}
	f, err := newFollower(ctx, opts.Config, traced, "", sink)
	if err != nil {
		return err
	}
	if err := f.greet(ctx, opts); err != nil {
		return err
	}
	if err := watch.Retry(ctx, nil, func(ctx context.Context) (err error) {
		traced.Guarded, err = guard.KnownToRefuse(ctx, f.api)
		return err
	}); err != nil {
		return err
	}
	f.tracer = trace.New(traced)
	sink(event.Event{Type: event.Follow})
	defer func() { err = f.leave(err) }()

	// confirming is the verdict that the mirror has been refreshed for.
	var confirming string
	refusedSince := time.Now()
	for {
		result, settled := f.look(ctx)
		if settled {
			verdict, failure := judge(result, opts.Exits)
			if verdict != "" && verdict == confirming {
				return failure
			}
			if confirming = verdict; verdict != "" {
				f.mirror.Refresh()
			} else if err := nudges.send(ctx, f.patch, sink, result.Due); err != nil {
				return err
			}
		}
		if !apierrors.IsForbidden(result.Unreadable) && !apierrors.IsUnauthorized(result.Unreadable) {
			refusedSince = time.Now()
		} else if time.Since(refusedSince) > refusalGrace {
			return fmt.Errorf("cannot watch: %w\nThe kubeconfig's user needs list and watch on Flux's kinds. If it has them in one namespace only, give -n", result.Unreadable)
		}
		if !f.pause(ctx, nudges.sent) {
			return f.stopped(ctx)
		}
	}
}

// greet turns a wrong address, or a cluster without Flux, into an error instead of an endless wait.
func (f *follower) greet(ctx context.Context, opts Options) error {
	kind := trace.Kustomization
	if len(opts.Targets) > 0 {
		kind = opts.Targets[0].GroupKind
	}
	ctx, cancel := context.WithTimeoutCause(ctx, firstContact, fmt.Errorf("gave up after %s", firstContact))
	defer cancel()
	err := watch.Retry(ctx, nil, func(ctx context.Context) error {
		// Discovery takes no context.
		answer := make(chan error, 1)
		go func() {
			_, err := f.mirror.Mapping(kind)
			answer <- err
		}()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-answer:
			if meta.IsNoMatchError(err) {
				return fmt.Errorf("it does not have the kind %s", kind)
			}
			return err
		}
	})
	if err != nil {
		return fmt.Errorf("cannot watch the cluster at %s: %w\nCheck that the kubeconfig is that of the cluster where Flux runs", opts.Config.Host, err)
	}
	return nil
}

// judge names the reason to end the watch, if there is one.
func judge(result *trace.Result, exits []Exit) (verdict string, failure error) {
	if result.Ready {
		return "ready", nil
	}
	for _, due := range result.Due {
		if failure := exit(due, exits); failure != nil {
			return due.String(), failure
		}
	}
	return "", nil
}

func (f *follower) stopped(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		cause = errors.New("interrupted")
	}
	if f.summary == nil {
		return cause
	}
	if i := slices.IndexFunc(f.summary.Blockers, func(b event.Blocker) bool { return !b.Aside }); i >= 0 {
		return fmt.Errorf("%w, waiting for %s", cause, f.summary.Blockers[i].Text)
	}
	return cause
}
