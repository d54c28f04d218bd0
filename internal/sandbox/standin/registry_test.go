package standin

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyAStandInIsPublic(t *testing.T) {
	for path, want := range map[string]bool{
		"/v2/simulated/thing/manifests/v1": true,
		"/v2/site/cluster/manifests/v1":    false,
		"/v2/simulated/_catalog":           false,
	} {
		if got := Public(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)); got != want {
			t.Errorf("%s is public: %t", path, got)
		}
	}
}
