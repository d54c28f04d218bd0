package fleet

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

func TestDeleteFindsWhatAnInterruptedCommandLeft(t *testing.T) {
	site := &render.Site{}
	for _, name := range []string{"management", "deleted", "taken", "going"} {
		site.Clusters = append(site.Clusters, &render.Cluster{Name: name, Namespace: name})
	}
	api := client.WithFieldOwner(fake.NewClientBuilder().WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "taken"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "going", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"test/held"}}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "foreign", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"test/held"}}},
	).Build(), "test")
	tree := values.Parse(values.Source{Name: "values.yaml"}, []byte("a: b"), &values.Problems{})
	for _, namespace := range []string{"begun", "management"} {
		if err := live.Remember(t.Context(), api, namespace, []plan.Applied{{Values: tree}}); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"going": "going", "begun": "begun", "taken": "", "foreign": "", "management": "", "misspelt": "", "not/a name": ""} {
		if key, err := findRemains(t.Context(), api, site, name); err != nil || key.Namespace != want {
			t.Errorf("%s: got %v, %v, want %q", name, key, err, want)
		}
	}
	if _, err := findRemains(t.Context(), api, site, "deleted"); !errors.Is(err, errGone) {
		t.Errorf("got %v for a cluster of which nothing is left", err)
	}
}
