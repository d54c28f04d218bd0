package registry

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"coppice.dev/coppice/internal/settings"
)

func TestEveryRequestIsRefusedOnce(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	var seen sync.Map
	s.front = func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if _, again := seen.LoadOrStore(r.Method+r.URL.String(), true); again {
			registry.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	r, artifact := open(t, settings.Registry{Push: s.address, PlainHTTP: true}), pack(t, "a")
	if err := r.Accepts(t.Context(), fromRegistry); err != nil {
		t.Error(err)
	}
	if err := r.Push(t.Context(), "ns/c", artifact); err != nil {
		t.Fatal(err)
	}
	if err := Pull(t.Context(), Source{URL: "oci://" + s.address + "/ns/c", Tag: artifact.Name(), PlainHTTP: true}, t.TempDir()); err != nil {
		t.Error(err)
	}
}

func TestAnUploadThatIsLostStartsAgain(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	var patches atomic.Int32
	s.front = func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		// The config and the layer each meet one of the two.
		if r.Method == http.MethodPatch {
			if turn := patches.Add(1); turn <= 2 {
				w.WriteHeader([]int{http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable}[turn-1])
				fmt.Fprint(w, `{"errors": [{"code": "BLOB_UPLOAD_UNKNOWN"}]}`)
				return
			}
		}
		registry.ServeHTTP(w, r)
	}
	if err := open(t, settings.Registry{Push: s.address, PlainHTTP: true}).Push(t.Context(), "ns/c", pack(t, "a")); err != nil {
		t.Error(err)
	}
}

func TestATokenRunsOutDuringAPush(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	var seen sync.Map
	s.front = func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		_, again := seen.LoadOrStore(r.Method+r.URL.String(), true)
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "t"}`)
		case r.Header.Get("Authorization") == "Bearer t" && (again || r.ContentLength == 0):
			registry.ServeHTTP(w, r)
		default:
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Connection", "close")
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+s.address+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
	if err := open(t, settings.Registry{Push: s.address, PlainHTTP: true}).Push(t.Context(), "ns/c", pack(t, "a")); err != nil {
		t.Error(err)
	}
}

func TestARegistryWhoseTagsAreImmutable(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	var tagged atomic.Bool
	s.front = func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") && tagged.Swap(true) {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		registry.ServeHTTP(w, r)
	}
	for range 2 {
		if err := open(t, settings.Registry{Push: s.address, PlainHTTP: true}).Push(t.Context(), "ns/c", pack(t, "a")); err != nil {
			t.Error(err)
		}
	}
}

func TestLacks(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	r, artifact := open(t, settings.Registry{Push: s.address + "/site", Pull: "inside.invalid/site", PlainHTTP: true}), pack(t, "a")
	if err := r.Push(t.Context(), "server", artifact); err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]bool{
		"inside.invalid/site/server:" + artifact.Name(): false, "inside.invalid/site/server:1@" + artifact.Digest.String(): false,
		"inside.invalid/site/server:1": true, "inside.invalid/site/other:1": true, "elsewhere.invalid/site/server:1": false,
	} {
		if lacks, err := r.Lacks(t.Context(), image); lacks != want || err != nil {
			t.Errorf("%s: got %t, %v", image, lacks, err)
		}
	}
}
