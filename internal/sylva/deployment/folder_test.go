package deployment

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAFolderHoldsAllThatItsKustomizationsBorrow(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{
		"units/own/kustomization.yaml": {Data: []byte("# ../commented\nresources: [../first, ../second] # ../commented\n")},
		"units/first/a.yaml":           {Data: []byte("of the first")},
		"units/second/a.yaml":          {Data: []byte("of the second")},
		"units/linked/a.yaml":          {Data: []byte("behind a link")},
		"units/own/link":               {Data: []byte("../linked"), Mode: os.ModeSymlink},
		"units/commented/a.yaml":       {Data: []byte("of a comment")},
	}); err != nil {
		t.Fatal(err)
	}
	text := (&Catalog{root: root}).Folder("./units/own").Text
	for part, want := range map[string]bool{"of the first": true, "of the second": true, "behind a link": true, "of a comment": false} {
		if strings.Contains(text, part) != want {
			t.Errorf("holding %q should be %t:\n%s", part, want, text)
		}
	}
}
