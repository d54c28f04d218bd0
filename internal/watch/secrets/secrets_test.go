package secrets

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/watch/event"
)

type counting struct {
	client.Reader
	reads int
	fault error
}

func (c *counting) Get(ctx context.Context, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
	if c.reads++; c.fault != nil {
		return c.fault
	}
	return c.Reader.Get(ctx, key, o, opts...)
}

func TestSecretsAreReadAtEachNewFailureAndOnlyThen(t *testing.T) {
	api := client.WithFieldOwner(fake.NewClientBuilder().Build(), "test")
	reader := &counting{Reader: api}
	known := From(reader)
	for _, step := range []struct {
		applied, namespace string
		phase              event.Phase
		message, want      string
		reads              int
	}{
		{"first one", "edge", event.Working, "applying", "applying", 0},
		{"first one", "edge", event.Failing, "bad first one", "bad (secret)", 1},
		{"first one", "edge", event.Failing, "bad first one", "bad (secret)", 1},
		{"second one", "edge", event.Failed, "second one, not first one", "(secret), not (secret)", 2},
		{"second one", "bare", event.Failed, "no values here", "no values here", 3},
	} {
		tree := values.From(map[string]any{"token": step.applied}, values.Position{}, true)
		if err := live.Remember(t.Context(), api, "edge", []plan.Applied{{Values: tree}}); err != nil {
			t.Fatal(err)
		}
		known.Learn(t.Context(), []event.Object{{ID: step.namespace, Namespace: step.namespace, Phase: step.phase, Message: step.message}})
		if got := known.Text(step.message); got != step.want || reader.reads != step.reads {
			t.Errorf("got %q after %d reads, want %q after %d", got, reader.reads, step.want, step.reads)
		}
	}
}

func TestAFailedReadIsRepeatedUnlessItIsForbidden(t *testing.T) {
	for reads, fault := range map[int]error{
		1: apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("no role")),
		2: apierrors.NewServiceUnavailable("restarting"),
	} {
		reader := &counting{fault: fault}
		known := From(reader)
		for range 2 {
			known.Learn(t.Context(), []event.Object{{ID: "unit", Namespace: "edge", Phase: event.Failing, Message: "the same"}})
		}
		if reader.reads != reads {
			t.Errorf("%v: %d reads, want %d", fault, reader.reads, reads)
		}
	}
}
