package scaffold

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/render"
)

// example matches a commented-out line of YAML, and no sentence.
var example = regexp.MustCompile(`(?m)^( *)# ( *[a-z_.]+:(?: .*)?)$`)

func TestEverySiteRendersCleanWithOrWithoutItsExamples(t *testing.T) {
	for _, infrastructure := range []string{"capd", "capo", "capm3"} {
		for _, bootstrap := range []string{"cabpk", "cabpr", "cabpck"} {
			t.Run(infrastructure+"-"+bootstrap, func(t *testing.T) {
				dir := t.TempDir()
				files, err := Write(dir, Options{Infrastructure: infrastructure, Bootstrap: bootstrap})
				if err != nil {
					t.Fatal(err)
				}
				check := func() {
					t.Helper()
					s, warnings, err := render.Load(t.Context(), dir, render.Options{})
					if err != nil || len(warnings) > 0 {
						t.Fatal(warnings, err)
					}
					if got := s.Management().Providers; got.Infrastructure != infrastructure || got.Bootstrap != bootstrap {
						t.Errorf("it uses %v", got)
					}
				}
				check()
				for _, f := range files {
					if err := os.WriteFile(filepath.Join(dir, f.Name), example.ReplaceAll(f.Content, []byte("$1$2")), f.Mode); err != nil {
						t.Fatal(err)
					}
				}
				check()
			})
		}
	}
}

func TestSecretsArePrivate(t *testing.T) {
	dir := t.TempDir()
	if _, err := Write(dir, Options{Infrastructure: "OpenStack", Bootstrap: "kadm"}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(dir, "secrets.yaml")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestNothingIsWrittenBesideAFileThatIsThere(t *testing.T) {
	for _, name := range []string{"values.yaml", "secrets.yaml", "coppice.yaml", ".gitignore"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Write(dir, Options{Infrastructure: "docker", Bootstrap: "kubeadm"})
		entries, _ := os.ReadDir(dir)
		content, _ := os.ReadFile(filepath.Join(dir, name))
		if err == nil || !strings.Contains(err.Error(), name) || len(entries) != 1 || string(content) != "mine" {
			t.Errorf("%s: got %v, and %v with %q", name, err, entries, content)
		}
	}
}
