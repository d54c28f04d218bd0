// Package reports holds coppice to the faults that operators have met elsewhere. README.md is its index.
package reports

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"coppice.dev/coppice/internal/cli"
)

const scripts = "testdata/script"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"coppice": func() {
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}})
}

// TestScript gives each script the site metal, for the built-in catalog, and
// sylva-site, for the small catalog in sylva/core. That gets the further templates of testdata/sylva.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 scripts,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"replace": replace, "copy": copyDir},
		Setup: func(env *testscript.Env) error {
			errs := []error{os.CopyFS(filepath.Join(env.WorkDir, "sylva"), os.DirFS("../../internal/cli/testdata/sylva"))}
			for _, dir := range []string{"sylva", "sylva-site", "metal"} {
				errs = append(errs, os.CopyFS(filepath.Join(env.WorkDir, dir), os.DirFS(filepath.Join("testdata", dir))))
			}
			return errors.Join(errs...)
		},
	})
}

// replace is `replace FILE OLD NEW`.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 3 || !strings.Contains(ts.ReadFile(args[0]), args[1]) {
		ts.Fatalf("replace takes a file, a text in it, and another")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), args[1], args[2])), 0o600))
}

// copyDir is `copy FROM TO`, which removes what was at TO.
func copyDir(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("copy takes two directories")
	}
	ts.Check(os.RemoveAll(ts.MkAbs(args[1])))
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}
