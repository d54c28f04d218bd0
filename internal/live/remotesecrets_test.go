package live

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

func dbSecret(data map[string]string) *unstructured.Unstructured {
	secret := release.Salt{}.Secret("default", "db", data)
	secret.SetName("db")
	return secret
}

func readRemote(t *testing.T, servers *Servers, rendered *unstructured.Unstructured) *Reading {
	t.Helper()
	rd := &reader{release: &release.Release{
		Namespace: "edge", Context: release.Workload, Units: []release.Unit{{Name: "db", Secrets: []release.Secret{{Object: rendered, Remote: true}}}},
	}}
	reading := &Reading{Before: &plan.Before{Name: "edge", Units: []plan.Content{{Name: "db"}}}, Units: []plan.Content{{Name: "db"}}}
	rd.compareRemoteSecrets(t.Context(), servers, reading)
	return reading
}

func TestASecretOnAWorkloadClusterIsComparedWithTheRelease(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	simulated := fake.NewClientBuilder().WithRESTMapper(mapper).WithReturnManagedFields().Build()
	applied := map[string]string{"user": "admin", "password": "old"}
	for owner, data := range map[string]map[string]string{kube.FieldManager: applied, "a-controller": {"added": "later"}} {
		if err := simulated.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(dbSecret(data)), client.FieldOwner(owner)); err != nil {
			t.Fatal(err)
		}
	}
	servers := ServersOf(nil)
	servers.remotes[plan.Described("edge", "edge")] = simulated
	for name, c := range map[string]struct {
		data map[string]string
		same bool
	}{
		"as applied":       {applied, true},
		"another password": {map[string]string{"user": "admin", "password": "new"}, false},
		"a key less":       {map[string]string{"password": "old"}, false},
	} {
		reading := readRemote(t, servers, dbSecret(c.data))
		was, will := reading.Before.Units[0].Objects, reading.Units[0].Objects
		if len(was) != 1 || reflect.DeepEqual(was, will) != c.same {
			t.Errorf("%s: got %v, then %v; %v", name, was, will, reading.Before.Limits)
		}
	}
}

func TestASecretThatCannotBeReadMayHideAChange(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	kubeconfig, err := json.Marshal(map[string]any{
		"current-context": "c", "contexts": []any{map[string]any{"name": "c", "context": map[string]any{"cluster": "c"}}},
		"clusters": []any{map[string]any{"name": "c", "cluster": map[string]any{"server": refusing.URL}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	management := fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "edge-kubeconfig"}, Data: map[string][]byte{"value": kubeconfig},
	}).Build()
	if limits := readRemote(t, ServersOf(management), dbSecret(nil)).Before.Limits; len(limits) != 1 || !limits[0].MayHideChange {
		t.Errorf("got %v", limits)
	}
}
