package render_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A difference here replaces the machines of everyone who upgrades coppice.
func TestWhatReachesMachinesNeverChanges(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		c, err := management(t, infra, bootstrap, "").WithPlainHashes()
		if err != nil {
			t.Fatal(err)
		}
		got := asYAML(t, clusterObjects(c.Release)...)
		path := filepath.Join("testdata", "golden", infra+"-"+bootstrap+".yaml")
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("the cluster unit changed (-golden +now):\n%s", diff)
		}
	})
}
