package live

import (
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

func TestADeliveredSourceDiffersOnlyFromAnotherOrigin(t *testing.T) {
	applied := release.Origin{
		Address: "a.example.net", PlainHTTP: true, CA: "an authority", Username: "me", Password: "made-up",
		Git: release.Git{URL: "https://a.example.net/r.git", Username: "me", Password: "made-up"},
	}
	other := applied
	other.Address, other.Password, other.Git.URL, other.Git.Password = "b.example.net", "new", "https://b.example.net/r.git", "new"
	for _, git := range []*release.Branches{nil, {Prefix: "releases"}} {
		r := &release.Release{Cluster: "one", Namespace: "one", Units: []release.Unit{{Name: release.ClusterUnit}}, Git: git}
		delivery, err := r.Delivery(applied)
		if err != nil {
			t.Fatal(err)
		}
		simulated := fake.NewClientBuilder().WithObjects(delivery.Source)
		for _, secret := range delivery.SourceSecrets {
			simulated.WithObjects(secret)
		}
		was, err := Access(t.Context(), simulated.Build(), delivery.Kustomizations[release.ClusterUnit])
		if err != nil {
			t.Fatal(err)
		}
		for origin, want := range map[release.Origin][]string{applied: nil, other: {"address", "credentials"}} {
			will, err := r.Access(origin)
			if got := plan.SourceChanges(was, will); err != nil || !slices.Equal(got, want) {
				t.Errorf("from %s with Git %v: got %v, %v, want %v", origin.Address, git, got, err, want)
			}
		}
	}
}
