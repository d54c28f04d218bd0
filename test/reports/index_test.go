package reports

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// entry is a test in the index: a script of this package, or a package and a function or a script of its own.
var entry = regexp.MustCompile("`(?:([\\w/]+) )?([tT]est[A-Z]\\w*|\\w+\\.txtar)`")

func TestTheIndexNamesTestsThatExist(t *testing.T) {
	index, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]bool{}
	for line := range strings.Lines(string(index)) {
		entries := entry.FindAllStringSubmatch(line, -1)
		isRow := strings.HasPrefix(line, "| ") && !strings.HasPrefix(line, "| Fault")
		if isRow && len(entries) == 0 {
			t.Errorf("no test holds %s", line)
		}
		for _, e := range entries {
			dir := "."
			if named[e[0]] = true; e[1] != "" {
				dir = filepath.Join("../..", e[1])
			}
			if !runs(t, dir, e[2]) {
				t.Errorf("the index names %s, which is gone or no longer runs: name the test that holds this fault now", e[0])
			}
		}
	}
	own, err := os.ReadDir(scripts)
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range own {
		if !named["`"+script.Name()+"`"] {
			t.Errorf("the index lacks %s", script.Name())
		}
	}
}

// runs reports whether a package has a script, a test, or a stage of a test that something calls.
func runs(t *testing.T, dir, name string) bool {
	if strings.HasSuffix(name, ".txtar") {
		_, err := os.Stat(filepath.Join(dir, scripts, name))
		return err == nil
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*_test.go")) // the pattern is sound
	declared, mentions := false, 0
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if f, ok := n.(*ast.FuncDecl); ok && f.Name.Name == name {
				declared = true
			} else if id, ok := n.(*ast.Ident); ok && id.Name == name {
				mentions++
			}
			return true
		})
	}
	return declared && (strings.HasPrefix(name, "Test") || mentions > 1)
}
