package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// connect serves an API that knows only namespaces, and leaves other paths to the handler.
func connect(t *testing.T, handler http.HandlerFunc) client.Client {
	t.Helper()
	discovery := map[string]string{
		"/api":    `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis":   `{"kind": "APIGroupList"}`,
		"/api/v1": `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [{"name": "namespaces", "kind": "Namespace"}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if reply, known := discovery[r.URL.Path]; known {
			fmt.Fprint(w, reply)
		} else {
			handler(w, r)
		}
	}))
	t.Cleanup(server.Close)
	api, err := Connect(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestOnlyAReadyServerCanSayThatAKindIsAbsent(t *testing.T) {
	for readyz, absent := range map[int]bool{http.StatusOK: true, http.StatusForbidden: true, http.StatusInternalServerError: false} {
		api := connect(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/readyz" {
				w.WriteHeader(readyz)
			} else {
				w.WriteHeader(http.StatusNotFound)
			}
		})
		found, err := Find(t.Context(), api, clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind), client.ObjectKey{Namespace: "a", Name: "b"})
		if found != nil || absent && err != nil || !absent && !apierrors.IsServiceUnavailable(err) {
			t.Errorf("with /readyz at %d, got %v, %v", readyz, found, err)
		}
	}
}

func TestAFailedReadIsRepeatedAndAFailedWriteIsNot(t *testing.T) {
	var requests atomic.Int32
	api := connect(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%3 != 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}`)
	})
	if err := api.Get(t.Context(), client.ObjectKey{Name: "a"}, &corev1.Namespace{}); err != nil || requests.Load() != 3 {
		t.Errorf("the read took %d requests: %v", requests.Load(), err)
	}
	if err := api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "b"}}); err == nil || requests.Load() != 4 {
		t.Errorf("with the write there were %d requests: %v", requests.Load(), err)
	}
}
