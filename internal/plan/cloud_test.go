package plan

import "testing"

func TestACloudThatOverridesAnotherMovesTheMachines(t *testing.T) {
	cloud := func(project, password string) map[string]any {
		auth := map[string]any{"auth_url": "https://cloud.example.net", "project_name": project, "password": password}
		return map[string]any{"clouds": map[string]any{"capo_cloud": map[string]any{"auth": auth}}}
	}
	shared := map[string]any{"default": cloud("a", "first")}
	for name, tc := range map[string]struct {
		other map[string]any
		moves bool
	}{
		"another password":                     {map[string]any{"default": cloud("a", "second")}, false},
		"another project":                      {map[string]any{"default": cloud("b", "first")}, true},
		"a pool's own, in the same project":    {map[string]any{"default": cloud("a", "first"), "md0": cloud("a", "second")}, false},
		"a pool's own, in a different project": {map[string]any{"default": cloud("a", "first"), "md0": cloud("b", "first")}, true},
	} {
		if MovesCloud(shared, tc.other) != tc.moves || MovesCloud(tc.other, shared) != tc.moves {
			t.Errorf("%s: want %t in both directions", name, tc.moves)
		}
	}
}
