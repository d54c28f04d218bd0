package registry

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	inprocess "github.com/google/go-containerregistry/pkg/registry"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

const testPassword = "marker-password"

var (
	fromRegistry = &release.Release{Namespace: "ns", Cluster: "c"}
	fromGit      = &release.Release{Namespace: "ns", Cluster: "c", Git: &release.Branches{}}
)

// server is an in-process registry.
type server struct {
	address, ca string
	// authorised counts the requests that carried credentials.
	authorised atomic.Int32
	// front, if set, gets the requests in the place of the registry.
	front func(w http.ResponseWriter, r *http.Request, registry http.Handler)
}

// serve starts a registry. With a user, it requires that user and testPassword.
func serve(t *testing.T, start func(*httptest.Server), user string) *server {
	t.Helper()
	// The keychain must not find the credentials of whoever runs the test.
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	quiet := log.New(io.Discard, "", 0)
	s, backend := &server{}, inprocess.New(inprocess.Logger(quiet))
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, password, sent := r.BasicAuth()
		if sent {
			s.authorised.Add(1)
		}
		if user != "" && (name != user || password != testPassword) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "refused "+password, http.StatusUnauthorized)
			return
		}
		if s.front != nil {
			s.front(w, r, backend)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	web.Config.ErrorLog = quiet
	start(web)
	t.Cleanup(web.Close)
	s.address = web.Listener.Addr().String()
	if web.TLS != nil {
		s.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	}
	return s
}

func pack(t *testing.T, path string) *release.Artifact {
	t.Helper()
	artifact, err := release.Pack([]release.File{{Path: path, Content: []byte("content")}})
	if err != nil {
		t.Fatal(err)
	}
	return artifact
}

func open(t *testing.T, s settings.Registry) *Registry {
	t.Helper()
	r, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCheckAndPushWithTLSAndCredentials(t *testing.T) {
	s := serve(t, (*httptest.Server).StartTLS, "ann")
	for name, tc := range map[string]struct {
		settings settings.Registry
		advice   string
	}{
		"right":          {settings.Registry{CA: s.ca, Username: "ann", Password: testPassword}, ""},
		"wrong password": {settings.Registry{CA: s.ca, Username: "ann", Password: testPassword + "2"}, "registry.password"},
		"no credentials": {settings.Registry{CA: s.ca}, "docker login"},
		"no authority":   {settings.Registry{Username: "ann", Password: testPassword}, "registry.ca"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.settings.Push = s.address + "/sites"
			r := open(t, tc.settings)
			for _, err := range []error{r.Accepts(t.Context(), fromRegistry), r.Push(t.Context(), "ns/c", pack(t, "a"))} {
				if message := fmt.Sprint(err); (err == nil) != (tc.advice == "") || !strings.Contains(message, tc.advice) || strings.Contains(message, testPassword) {
					t.Errorf("got %v, want advice %q and no password", err, tc.advice)
				}
			}
		})
	}
}

func TestPushUsesDockersCredentials(t *testing.T) {
	s := serve(t, (*httptest.Server).StartTLS, "ann")
	config := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, s.address, base64.StdEncoding.EncodeToString([]byte("ann:"+testPassword)))
	if err := os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	r := open(t, settings.Registry{Push: s.address, CA: s.ca})
	if err := r.Push(t.Context(), "ns/c", pack(t, "a")); err != nil {
		t.Fatal(err)
	}
	if origin := r.Origin(); origin.Username != "" || origin.Address != s.address {
		t.Errorf("Flux gets %+v, want the push address and no credentials", origin)
	}
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "ann")
	err := open(t, settings.Registry{Push: s.address, Username: "ann", Password: testPassword}).Accepts(t.Context(), fromRegistry)
	if err == nil || !strings.Contains(err.Error(), "registry.plain_http") {
		t.Errorf("got %v, want advice on plain_http", err)
	}
	if s.authorised.Load() > 0 {
		t.Error("the password was sent in the clear")
	}
}

func TestNewRefusesBadSettings(t *testing.T) {
	for _, s := range []settings.Registry{
		{},
		{Push: "ann:" + testPassword + "@registry.example.net"},
		{Push: "registry.example.net", Pull: "oci://registry.example.net"},
		{Push: "registry.example.net/_sites"},
		{Push: "registry.example.net", Pull: "registry.example.net/a..b"},
		{Push: "registry.example.net", CA: testPassword},
	} {
		if _, err := New(s); err == nil || !strings.Contains(err.Error(), "coppice.yaml") || strings.Contains(err.Error(), testPassword) {
			t.Errorf("%+v: got %v", s, err)
		}
	}
}
