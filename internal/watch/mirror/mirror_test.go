package mirror

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// widgets is an API server with one Widget, in the version that is served, if any. Its watches end at once.
func widgets(served *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answers := map[string]any{"/api": metav1.APIVersions{}, "/apis": metav1.APIGroupList{}}
		if version := served.Load().(string); version != "" {
			group := metav1.GroupVersionForDiscovery{GroupVersion: "example.net/" + version, Version: version}
			path := "/apis/" + group.GroupVersion
			answers["/apis"] = metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: "example.net", Versions: []metav1.GroupVersionForDiscovery{group}}}}
			answers[path] = metav1.APIResourceList{GroupVersion: group.GroupVersion, APIResources: []metav1.APIResource{{Name: "widgets", Kind: "Widget", Namespaced: true}}}
			answers[path+"/namespaces/ns/widgets"] = map[string]any{
				"apiVersion": group.GroupVersion, "kind": "WidgetList", "items": []any{map[string]any{"metadata": map[string]any{"namespace": "ns", "name": "a"}}},
			}
		}
		w.Header().Set("Content-Type", "application/json")
		if answer := answers[r.URL.Path]; answer == nil {
			http.NotFound(w, r)
		} else if !r.URL.Query().Has("watch") {
			_ = json.NewEncoder(w).Encode(answer) // the client may have left
		}
	}
}

func TestAKindThatChangesItsVersionOrGoes(t *testing.T) {
	var served atomic.Value
	served.Store("")
	server := httptest.NewServer(widgets(&served))
	t.Cleanup(server.Close)
	m, err := New(t.Context(), Options[string]{
		Config: &rest.Config{Host: server.URL},
		Digest: func(o *unstructured.Unstructured) *string { return new(o.GroupVersionKind().Version) },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"v1", "v2", ""} {
		served.Store(version)
		for hang := time.After(time.Minute); ; {
			got, err := m.Get(schema.GroupKind{Group: "example.net", Kind: "Widget"}, "ns", "a")
			if err == nil && (got == nil && version == "" || got != nil && *got == version) {
				break
			}
			select {
			case <-m.Changed():
			case <-hang:
				t.Fatalf("with the version %q served: got %v, %v", version, got, err)
			}
		}
	}
}
