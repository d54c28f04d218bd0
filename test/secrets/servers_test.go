package secrets

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/test/secrets/marker"
)

// echo starts a server that asks for credentials, and then refuses them in a
// message that quotes the request. It returns the server's host and port.
func echo(t *testing.T) string {
	var heard atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // less to quote is no harm
		user, password, _ := r.BasicAuth()
		said := fmt.Sprintf("refused %s, or %s and %s, in %s %s", r.Header.Get("Authorization"), user, password, r.URL, body)
		if marker.Find([]byte(said)) == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		heard.Store(true)
		// Git only shows an answer in plain text.
		if strings.Contains(r.URL.Path, ".git") {
			http.Error(w, said, http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(tree{"errors": []tree{{"code": "DENIED", "message": said}}}) // the client may have left
	}))
	t.Cleanup(func() {
		if server.Close(); !heard.Load() {
			t.Error("the server was never told a secret")
		}
	})
	return server.Listener.Addr().String()
}

func TestServersThatQuoteCredentials(t *testing.T) {
	const image = "sha256: " + "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	t.Run("the registry of an image", func(t *testing.T) {
		t.Parallel()
		host := echo(t)
		site := files{
			"values.yaml":  least + "os_images: {ubuntu: {uri: 'oci://" + host + "/ubuntu:1'}}",
			"secrets.yaml": "os_image_server: {registry_auth: {'" + host + "': {username: operator, password: $TEXT}}}",
		}
		run(t, "images", "lock", site.write(t, first), "--insecure").exits(t, 1, "ubuntu:1").clean(t)
	})
	t.Run("Keystone", func(t *testing.T) {
		t.Parallel()
		host := echo(t)
		values := parse(t, "cluster: {capo: {image_name: null, image_key: ubuntu}}\nos_images: {ubuntu: {uri: 'http://"+host+"/ubuntu.raw', image-format: raw, "+image+"}}")
		site := files{
			"values.yaml":  merged(t, plain(t, "capo", "cabpk"), values),
			"secrets.yaml": strings.Replace(merged(t, parse(t, testdata(t, "providers.yaml"))["capo"]), "https://$WORD.example.net", "http://"+host, 1),
		}
		run(t, "images", "sync", site.write(t, first)).exits(t, 1).clean(t)
	})
	for name, settings := range map[string]string{
		"the release registry": "registry: {push: HOST/coppice, plain_http: true, username: operator, password: $TEXT}",
		"the Git repository":   "registry: {git: {url: 'http://HOST/releases.git', plain_http: true, username: operator, password: $TEXT}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A Docker site would get a registry of its own.
			f := alone(t, "capo", "cabpk")
			if strings.Contains(settings, "git:") {
				f["values.yaml"] += "release_source: git\n"
			}
			f["coppice.yaml"] = strings.Replace(settings, "HOST", echo(t), 1)
			site, _, err := render.Load(t.Context(), f.write(t, first), render.Options{})
			check(t, err)
			r, err := registry.New(site.Settings.Registry)
			check(t, err)
			output{line: "a push", text: fmt.Append(nil, r.Accepts(t.Context(), site.Management().Release))}.exits(t, 0, "cannot").clean(t)
		})
	}
}
