package registry

import (
	"net/http/httptest"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

func TestABranchShowsThatAClusterWasDelivered(t *testing.T) {
	remote, _ := serveGit(t)
	r := open(t, settings.Registry{Git: remote})
	if err := r.Push(t.Context(), "ns/c", commitOf(t, "app")); err != nil {
		t.Fatal(err)
	}
	for cluster, want := range map[string]bool{"c": true, "other": false} {
		if place, err := r.Holds(t.Context(), &release.Release{Namespace: "ns", Cluster: cluster}); err != nil || strings.Contains(place, "coppice/ns/") != want {
			t.Errorf("%s: got %q, %v", cluster, place, err)
		}
	}
}

func TestARegistryThatCannotBeListedIsNotEmpty(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "operator")
	if place, err := open(t, settings.Registry{Push: s.address, PlainHTTP: true}).Holds(t.Context(), &release.Release{Namespace: "ns", Cluster: "c"}); err == nil {
		t.Errorf("got %q and no error", place)
	}
}
