package fleet

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/settings"
)

func TestASecondBootstrapIsRefusedWhileTheFirstClusterMayLive(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r := files{"values.yaml": metalValues()}.site(t).Management().Release
	if got := APIAddress(r); got != "https://192.0.2.2:6443" {
		t.Errorf("the address is %s", got)
	}
	running, stopped := httptest.NewUnstartedServer(http.NotFoundHandler()), httptest.NewTLSServer(http.NotFoundHandler())
	running.Config.ErrorLog = log.New(io.Discard, "", 0)
	running.StartTLS()
	defer running.Close()
	stopped.Close()
	host := imagetest.NewRegistry(t).Host
	open := func(path string) (*registry.Registry, error) {
		return registry.New(settings.Registry{Push: host + "/" + path, PlainHTTP: true})
	}
	used, err := open("used")
	if err != nil {
		t.Fatal(err)
	}
	artifact, err := r.Artifact()
	if err == nil {
		err = used.Push(t.Context(), r.Repository(), artifact)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name, address, registry string
		old                     Predecessor
		resumed                 bool
		want                    string
	}{
		{"the first", stopped.URL, "new", Predecessor{}, false, "<nil>"},
		{"the address answers", running.URL, "new", Predecessor{}, false, "answers at its address"},
		{"the registry has its release", "", "used", Predecessor{}, false, "give --rebuild"},
		{"its own release, from a run that was cut", stopped.URL, "used", Predecessor{}, true, "<nil>"},
		{"a run that was cut, and overtaken", running.URL, "used", Predecessor{}, true, "answers"},
		{"gone for good", stopped.URL, "used", Predecessor{Gone: true}, false, "<nil>"},
		{"said to be gone, and answering", running.URL, "used", Predecessor{Gone: true}, false, "answers"},
		{"to be destroyed", running.URL, "used", Predecessor{Gone: true, Replace: true}, false, "<nil>"},
	} {
		tc.old.Address = func(context.Context) string { return tc.address }
		tc.old.Registry = func(context.Context) (*registry.Registry, error) { return open(tc.registry) }
		if err := tc.old.check(t.Context(), r, tc.resumed); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %v, want %s", tc.name, err, tc.want)
		}
	}
}
