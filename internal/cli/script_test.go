package cli

import (
	"os"
	"path/filepath"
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
	})
}
