package sandbox

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// testPrivacy is another user of the machine, who has the addresses of a running sandbox and nothing else.
func testPrivacy(t *testing.T, s *Sandbox, kubeconfig []byte) {
	check(t, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if info, statErr := entry.Info(); statErr == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))

	own, err := s.Registry(t.Context())
	check(t, err)
	standIn, err := s.Mirror(t.Context(), "oci://registry.example.invalid/thing", "v1")
	check(t, err)
	standIn = "http://" + strings.Replace(strings.TrimPrefix(standIn, "oci://"), "/", "/v2/", 1) + "/manifests/v1"
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	check(t, err)
	stranger, err := rest.HTTPClientFor(rest.AnonymousClientConfig(config))
	check(t, err)

	registry, refs := "http://"+own.Push+"/v2/", own.Git.URL+"/info/refs?service=git-upload-pack"
	for _, try := range []struct {
		method, url, password string
		want                  int
	}{
		{http.MethodGet, config.Host + "/api/v1/secrets", "", http.StatusUnauthorized},
		{http.MethodGet, registry + "_catalog", "", http.StatusUnauthorized},
		{http.MethodGet, registry + "_catalog", "a guess", http.StatusUnauthorized},
		{http.MethodGet, registry + "_catalog", own.Password, http.StatusOK},
		{http.MethodGet, registry + "sylva-system/management-cluster/tags/list", "", http.StatusUnauthorized},
		{http.MethodGet, registry + "simulated/../_catalog", "", http.StatusUnauthorized},
		{http.MethodGet, standIn, "", http.StatusOK},
		{http.MethodPut, standIn, "", http.StatusUnauthorized},
		{http.MethodGet, refs, "", http.StatusUnauthorized},
		{http.MethodGet, refs, own.Git.Password, http.StatusOK},
	} {
		request, err := http.NewRequestWithContext(t.Context(), try.method, try.url, nil)
		check(t, err)
		if try.password != "" {
			request.SetBasicAuth(own.Username, try.password)
		}
		response, err := stranger.Do(request)
		check(t, err)
		check(t, response.Body.Close())
		if response.StatusCode != try.want {
			t.Errorf("%s %s, with a password: %t, gave %s, want %d", try.method, try.url, try.password != "", response.Status, try.want)
		}
	}
}
