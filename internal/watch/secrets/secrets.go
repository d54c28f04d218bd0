// Package secrets learns from a cluster which secrets coppice has applied to
// it, so that a command with no site can hide those that a controller quotes.
package secrets

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/watch/event"
)

const (
	// patience bounds how long a failure is held back.
	patience  = 10 * time.Second
	mostReads = 8
)

// Known is the secrets that have been learnt so far. It is not safe for concurrent use.
type Known struct {
	redact.Redactor
	api   client.Reader
	texts map[string]bool
	// failures has the last message of each object that has failed, by its ID.
	failures map[string]string
}

// From returns what knows no secret of the cluster yet.
func From(api client.Reader) *Known {
	return &Known{api: api, texts: map[string]bool{}, failures: map[string]string{}}
}

// Learn reads the values that were applied wherever an object has a new failure to tell of.
// Where there are none, or the user may not read them, only a secret's shape can give it away.
func (k *Known) Learn(ctx context.Context, objects []event.Object) {
	var namespaces []string
	for _, o := range objects {
		if (o.Phase == event.Failing || o.Phase == event.Failed) && o.Namespace != "" && k.failures[o.ID] != o.Message {
			k.failures[o.ID], namespaces = o.Message, append(namespaces, o.Namespace)
		}
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)

	// A command that is ending still reports its last state.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	found, errs := make([][]string, len(namespaces)), make([]error, len(namespaces))
	var reads errgroup.Group
	reads.SetLimit(mostReads)
	for i, namespace := range namespaces {
		reads.Go(func() error {
			history, err := live.History(ctx, k.api, namespace)
			for _, applied := range history {
				found[i] = append(found[i], applied.Values.SecretTexts()...)
			}
			errs[i] = err
			return nil
		})
	}
	_ = reads.Wait()
	for _, o := range objects {
		// Watching must work without access to Secrets, but a read that failed for another reason is tried again.
		if i, read := slices.BinarySearch(namespaces, o.Namespace); read && errs[i] != nil && !apierrors.IsForbidden(errs[i]) {
			delete(k.failures, o.ID)
		}
	}

	before := len(k.texts)
	for _, text := range slices.Concat(found...) {
		k.texts[text] = true
	}
	if len(k.texts) > before {
		k.Redactor = redact.New(slices.Collect(maps.Keys(k.texts))...)
	}
}
