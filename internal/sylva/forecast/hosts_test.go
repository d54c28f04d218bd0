package forecast

import (
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/sylva/deployment"
)

func TestAnEditThatTheClusterOverridesReachesTheHostsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		own   string
		alike bool
	}{
		"nothing of its own":   {"{}", true},
		"another key":          {"ntp: {enabled: true}", true},
		"the key that changes": {"enable_longhorn: true", false},
		"a host":               {"baremetal_hosts: {one: {}}", false},
	} {
		feed := func(text string) *deployment.Feed {
			shared := codec.FromYAML(text)
			return &deployment.Feed{Shared: shared, Values: helm.Merge(shared, codec.FromYAML(tc.own))}
		}
		if got := sharesAlike(feed("enable_longhorn: true"), feed("enable_longhorn: false")); got != tc.alike {
			t.Errorf("%s: got %t, want %t", name, got, tc.alike)
		}
	}
}
