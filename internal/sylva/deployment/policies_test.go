package deployment

import "testing"

func TestAPolicyThatWritesWhatMachinesRestOn(t *testing.T) {
	for text, want := range map[string]bool{
		"{match: {kinds: [HelmRelease], names: [cluster]}, mutate: {}}":       true,
		"{mutate: {targets: [{kind: BareMetalHost}]}}":                        true,
		"{match: {kinds: [Secret], names: [helm-unit-values-*]}, mutate: {}}": true,
		"{match: {kinds: [HelmRelease]}, validate: {}}":                       false,
		"{match: {kinds: [Pod]}, mutate: {}}":                                 false,
	} {
		if got := mayRewriteMachines(text, false); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
