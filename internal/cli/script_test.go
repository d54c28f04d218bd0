package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"coppice": func() { os.Exit(Main()) }})
}

// TestScript runs the command lines in testdata/script. With COPPICE_UPDATE
// set, it rewrites the files that their output is compared with.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			return os.CopyFS(filepath.Join(env.WorkDir, "sylva"), os.DirFS("testdata/sylva"))
		},
		UpdateScripts: os.Getenv("COPPICE_UPDATE") != "",
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"unseen": unseen},
	})
}

var (
	unseenSection = regexp.MustCompile(`This plan could not see everything:\n(  .*\n)+`)
	limitCode     = regexp.MustCompile(`\(([a-z-]+)\)\n`)
)

// unseen checks that the last plan is incomplete for just these limits, in alphabetical order.
func unseen(ts *testscript.TestScript, negated bool, want []string) {
	var got []string
	for _, match := range limitCode.FindAllStringSubmatch(unseenSection.FindString(ts.ReadFile("stdout")), -1) {
		got = append(got, match[1])
	}
	if got = slices.Compact(slices.Sorted(slices.Values(got))); negated || !slices.Equal(got, want) {
		ts.Fatalf("the plan is incomplete for %v, want %v", got, want)
	}
}
