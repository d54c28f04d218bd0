package control

import (
	"errors"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestCallsNeedTheToken(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	file := filepath.Join(t.TempDir(), "control.json")
	handler, err := Publish(file, server.Listener.Addr().String(), Operations{
		Kubeconfig:    func(r Request) (string, error) { return "of " + r.Cluster, nil },
		FindBootstrap: func(Request) (string, error) { return "", errors.New("broken") },
	})
	if err != nil {
		t.Fatal(err)
	}
	server.Config.Handler = handler
	server.Start()
	defer server.Close()
	client, err := Dial(file)
	if err != nil {
		t.Fatal(err)
	}

	if got, err := client.Call(t.Context(), Kubeconfig, Request{Cluster: "a"}); got != "of a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	refused := func(op Operation, want string) {
		t.Helper()
		if _, err := client.Call(t.Context(), op, Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", op, err, want)
		}
	}
	refused(FindBootstrap, "broken")
	refused(Mirror, "sandbox down")
	client.Token = ""
	refused(Kubeconfig, "token")
}
