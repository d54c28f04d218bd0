package matrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzVariantReadsBack(f *testing.F) {
	for _, seed := range []string{"☁ capo 🚀 kadm 🎬 rolling-update 🛠 misc,ha 🐧 suse", "- [ ] :cloud: capd :rocket: rke2", "", "<!-- a -->"} {
		f.Add(seed)
	}
	lib, err := LoadLibrary()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := lib.ParseVariant(text)
		if err != nil {
			return
		}
		if again, err := lib.ParseVariant(v.Name()); err != nil || again.Name() != v.Name() || v.BootstrapProvider() == "" {
			t.Errorf("%q gives %q, which reads as %q, %v", text, v.Name(), again.Name(), err)
		}
	})
}

// A library's mistakes name its file, and every option of one that is accepted can be asked for.
func FuzzLibrary(f *testing.F) {
	f.Add("format: 1\noptions:\n  big: {implies: [ha], values: {a: 1}}\naliases: {huge: big}\n")
	f.Add("format: 1\nlayers: {old: {values: {}}}\nscenarios:\n  mine: {steps: [{do: deploy, cluster: management}, {do: update, cluster: management, replaces: [md0]}]}\n")
	name := filepath.Join(f.TempDir(), "mine.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		lib, err := LoadLibrary(name)
		if err != nil {
			if !strings.Contains(err.Error(), "mine.yaml") && !strings.Contains(err.Error(), "built-in") {
				t.Errorf("%v names no file", err)
			}
			return
		}
		for option := range lib.options {
			if _, err := lib.ParseVariant("☁capd 🚀kubeadm 🐧ubuntu 🛠" + option); err != nil && strings.Contains(err.Error(), "unknown") {
				t.Errorf("%s: %v", option, err)
			}
		}
	})
}
