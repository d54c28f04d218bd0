package formats

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/render"
)

var errPastTheClaim = errors.New("the bootstrap has accepted the claim, and gone on")

// host has a bootstrap cluster that holds nothing but a claim.
type host struct {
	deploy.Host
	server *httptest.Server
}

func (h host) FindBootstrap(context.Context) (*rest.Config, error) {
	return &rest.Config{Host: h.server.URL}, nil
}

func (host) Registry(context.Context) (*registry.Registry, error) { return nil, errPastTheClaim }

func hostWith(t *testing.T, claim map[string]any) host {
	secret := corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Data: map[string][]byte{}}
	for key, text := range claim {
		secret.Data[key] = []byte(text.(string))
	}
	answers := map[string]any{
		"/api":  metav1.APIVersions{Versions: []string{"v1"}},
		"/apis": metav1.APIGroupList{},
		"/api/v1": metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
			{Name: "secrets", Kind: "Secret", Namespaced: true}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		}},
		"/api/v1/namespaces/kube-system/secrets/coppice-bootstrap": secret,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the bootstrap wrote to %s", r.URL.Path)
		}
		if answers[r.URL.Path] == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answers[r.URL.Path]) // the client reports what it could not read
	}))
	t.Cleanup(server.Close)
	return host{server: server}
}

func TestABootstrapClaim(t *testing.T) {
	site, _, err := render.Load(t.Context(), siteWith(t, "secrets.yaml", nil), render.Options{})
	check(t, err)
	example := read(t, "testdata/claim-1.yaml")
	kubeconfig := write(t, t.TempDir(), "kubeconfig", []byte(parse(t, example)["kubeconfig"].(string)))
	// An edit of each key changes the outcome, so each is read.
	for _, c := range []struct{ old, edited, outcome string }{
		{"", "", errPastTheClaim.Error()},
		{"/home/operator", "/home/another", "belongs to another site: /home/another/site"},
		{"sylva-system/", "elsewhere/", "belongs to another site.*elsewhere/management-cluster"},
		{"bWFkZS11cA==", "b3RoZXI=", "is not the kubeconfig of the cluster"},
		{`format: "1"`, `format: "2"`, "format 2"},
	} {
		err := deploy.Bootstrap(t.Context(), deploy.BootstrapOptions{
			Host: hostWith(t, parse(t, []byte(strings.Replace(string(example), c.old, c.edited, 1)))),
			Site: "/home/operator/site", Bootstrap: site.Management().Bootstrap, Management: site.Management().Release, KubeconfigPath: kubeconfig,
		})
		refused(t, err, c.outcome)
	}
}
