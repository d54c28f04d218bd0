package faultproxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestARatchetCutsAfterEachWriteOnce(t *testing.T) {
	var (
		mu     sync.Mutex
		stored []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		stored = append(stored, r.URL.Path)
	}))
	defer server.Close()
	var proxy Proxy
	defer proxy.Close()
	address := "http://" + proxy.Registry(server.Listener.Addr().String())

	var ratchet Ratchet
	for run, want := range [][]string{{"/try", "/a"}, {"/try", "/a", "/a"}, {"/try", "/a", "/a", "/b"}, {"/try", "/a", "/a", "/b"}} {
		cut, answered := proxy.Begin(ratchet.Judge), 0
		// Each run has a time of its own, and goes on after an error.
		for _, write := range [][2]string{{"/try?dryRun=All", ""}, {"/a", "first"}, {"/a", "second"}, {"/b", ""}} {
			body := fmt.Sprintf(`{"phase": %q, "at": "2026-01-01T00:00:0%dZ"}`, write[1], run)
			if reply, err := http.Post(address+write[0], "application/json", strings.NewReader(body)); err == nil {
				reply.Body.Close()
				answered++
			}
		}
		mu.Lock()
		if !slices.Equal(stored, want) || answered != len(want)-len(cut) || (len(cut) == 0) != (run == 3) {
			t.Errorf("run %d stored %v, want %v, with %d replies and %d cuts", run, stored, want, answered, len(cut))
		}
		stored = nil
		mu.Unlock()
	}
}
