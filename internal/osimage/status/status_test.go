package status

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func holding(name, key, text string) client.Client {
	return fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "metal3-system", Name: name}, Data: map[string]string{key: text},
	}).Build()
}

func TestFormat1IsReadAndAnyOtherRefused(t *testing.T) {
	const published = `{"format":1,"images":{"a":{"state":"failed","filename":"a.raw","size":1,"message":"why","source":{"uri":"https://example.net/a"}}},"pruned":{"id":"x","removed":["b"],"error":"no"}}`
	if got, err := Read(t.Context(), holding("os-image-server", "status.json", published)); err != nil || encode(got) != published {
		t.Errorf("got %s, %v", encode(got), err)
	}
	const request = `{"format":1,"id":"x","images":["b"]}`
	if got, err := ReadRequest(t.Context(), holding("os-image-server-prune", "request.json", request)); err != nil || encode(got) != request {
		t.Errorf("got %s, %v", encode(got), err)
	}
	if _, err := Read(t.Context(), holding("os-image-server", "status.json", `{"format":2}`)); !strings.Contains(fmt.Sprint(err), "has format 2, and this coppice knows 1") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnansweredRequestIsWithdrawn(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	api := interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			defer giveUp()
			return api.Create(ctx, o, opts...)
		},
	})
	if _, err := Prune(ctx, api, []string{"a"}); !strings.Contains(fmt.Sprint(err), "did not answer") {
		t.Errorf("got %v", err)
	}
	if left, err := ReadRequest(t.Context(), api); left != nil || err != nil {
		t.Errorf("got %v, %v", left, err)
	}
}
