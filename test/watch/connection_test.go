package watch

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/watch"
)

func testRestart(t *testing.T, c *cluster) {
	s := c.space(t, "restart")
	s.publish(nil)
	s.put(unit("app", "empty", gatedBy("gate")))
	r := s.watch("Kustomization/app")
	r.says("ConfigMap/restart/gate")
	// The sandbox's supervisor starts it again, on the same etcd.
	c.signal(t, "kube-apiserver", syscall.SIGKILL)
	r.says("waiting for the API server: ")
	r.says("the API server answers again")
	s.put(configMap("gate", "key"))
	r.exits(0, "Kustomization/restart/app is ready")
}

// ager stands before the API server. Once told to, it ends the watch of
// Kustomizations and makes the next one ask for a version that the server no longer has.
type ager struct {
	upstream string
	client   *http.Client
	// cut ends the first watch, and resume lets the second through.
	cut            context.Context
	resume         chan struct{}
	lists, watches atomic.Int32
	expired        atomic.Bool
}

func (a *ager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	query := r.URL.Query()
	if strings.HasSuffix(r.URL.Path, "/kustomizations") && !query.Has("watch") {
		a.lists.Add(1)
	} else if strings.HasSuffix(r.URL.Path, "/kustomizations") {
		switch a.watches.Add(1) {
		case 1:
			context.AfterFunc(a.cut, cancel)
		case 2:
			select {
			case <-a.resume:
			case <-ctx.Done():
			}
			query.Set("resourceVersion", "1")
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, a.upstream+r.URL.Path+"?"+query.Encode(), http.NoBody)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	request.Header.Set("Accept", r.Header.Get("Accept"))
	response, err := a.client.Do(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	for body := bufio.NewReader(response.Body); err == nil; {
		_ = http.NewResponseController(w).Flush() // a client that has gone ends ctx
		var line []byte
		if line, err = body.ReadBytes('\n'); bytes.Contains(line, []byte(`"reason":"Expired"`)) {
			a.expired.Store(true)
		}
		_, _ = w.Write(line)
	}
}

func testExpiredWatch(t *testing.T, c *cluster) {
	s := c.space(t, "expired")
	s.publish(nil)
	s.put(unit("app", "empty", "suspend: true"))
	upstream, err := rest.HTTPClientFor(c.Config)
	check(t, err)
	cut, cutNow := context.WithCancel(t.Context())
	defer cutNow()
	a := &ager{upstream: c.Config.Host, client: upstream, cut: cut, resume: make(chan struct{})}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: x, context: {cluster: c}}], current-context: x, kind: Config, apiVersion: v1}", server.URL), 0o600))

	r := start(t, "watch", "--kubeconfig", kubeconfig, "Kustomization/expired/app")
	r.says("which is suspended")
	s.put(unit("app", "empty", "suspend: false, "+after("absent")))
	r.says("Kustomization/expired/absent: does not exist")
	if lists := a.lists.Load(); lists != 1 {
		t.Errorf("it took %d lists to see a change, and not one list and a watch", lists)
	}

	// The unit becomes ready while there is no watch.
	cutNow()
	eventually(t, "coppice watches again", func() bool { return a.watches.Load() == 2 })
	s.put(unit("app", "empty", "suspend: false"))
	s.reaches("app", watch.Ready)
	close(a.resume)
	// A slow first list is a wait for the API server too, but only an outage has a cause after it.
	if output := r.exits(0, "app is ready"); !a.expired.Load() || strings.Contains(output, "API server: ") {
		t.Errorf("the API server said that the watch had expired: %t. That should be so, and no news", a.expired.Load())
	}
}
