// Package programs finds or builds the programs that the sandbox runs, and
// keeps them in the user's cache.
//
// They come from two Go modules of their own, pinned under pins/, so that their
// dependencies stay out of coppice's.
package programs

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"coppice.dev/coppice/internal/progress"
)

//go:embed pins clusterapi
var sources embed.FS

// Set holds the paths of the programs.
type Set struct {
	Etcd, APIServer, ControllerManager    string
	SourceController, KustomizeController string
	// ClusterAPI runs the manager that its first argument names.
	ClusterAPI string

	controllers string
}

// Prepare returns the programs, after building those that are missing.
func Prepare(ctx context.Context, report *progress.Reporter) (*Set, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("no directory for the sandbox's programs: %w", err)
	}
	cache = filepath.Join(cache, "coppice")

	dir, err := controllers().ensure(ctx, cache, report)
	if err != nil {
		return nil, err
	}
	set := &Set{
		SourceController:    filepath.Join(dir, "source-controller"),
		KustomizeController: filepath.Join(dir, "kustomize-controller"),
		ClusterAPI:          filepath.Join(dir, "cluster-api"),
		controllers:         dir,
	}
	for name, program := range map[string]*string{
		"etcd": &set.Etcd, "kube-apiserver": &set.APIServer, "kube-controller-manager": &set.ControllerManager,
	} {
		if *program = installed(cache, name); *program != "" {
			continue
		}
		if dir, err = kubernetes().ensure(ctx, cache, report); err != nil {
			return nil, err
		}
		*program = filepath.Join(dir, name)
	}
	return set, nil
}

// installed returns the path of a packaged program, or "".
func installed(cache, name string) string {
	for _, candidate := range []string{filepath.Join(cache, "tools", "bin", name), name} {
		if found, err := exec.LookPath(candidate); err == nil {
			return found
		}
	}
	return ""
}

// recipe turns one pinned module into a directory of programs.
type recipe struct {
	// name is that of the module's files under pins/.
	name string
	// revision goes up whenever build changes what it produces.
	revision int
	// extra lists embedded directories that are built with the module.
	extra   []string
	summary string
	build   func(context.Context, *workspace) error
}

// files returns the module's content, by path within the module.
func (r recipe) files() (map[string][]byte, error) {
	origins := map[string]string{"go.mod": "pins/" + r.name + ".mod", "go.sum": "pins/" + r.name + ".sum"}
	for _, dir := range r.extra {
		entries, err := sources.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			origins[path.Join(dir, entry.Name())] = path.Join(dir, entry.Name())
		}
	}
	files := map[string][]byte{}
	for name, origin := range origins {
		content, err := sources.ReadFile(origin)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}

// ensure returns the directory of the recipe's programs. It appears whole or not at all.
func (r recipe) ensure(ctx context.Context, cache string, report *progress.Reporter) (string, error) {
	files, err := r.files()
	if err != nil {
		return "", err
	}
	// fmt prints a map in the order of its keys.
	key := sha256.Sum256(fmt.Appendf(nil, "%d %s/%s %q", r.revision, runtime.GOOS, runtime.GOARCH, files))
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", r.name, key[:8]))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}

	report.Step("Building %s", r.summary)
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("the sandbox builds its programs with Go 1.26 or later, which is not on PATH: install it from https://go.dev/dl")
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", fmt.Errorf("cannot keep the sandbox's programs: %w: set XDG_CACHE_HOME to a writable directory", err)
	}
	lock := flock.New(filepath.Join(cache, r.name+".lock"))
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		report.Waiting("another coppice is building them")
		if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	// A killed build leaves its directory, and perhaps a compiler still writing to it.
	scratch := filepath.Join(cache, r.name+".build")
	_ = os.RemoveAll(scratch)
	defer os.RemoveAll(scratch)
	w, err := newWorkspace(scratch, files, report)
	if err != nil {
		return "", err
	}
	if err := r.build(ctx, w); err != nil {
		return "", fmt.Errorf("building the sandbox's programs: %w", err)
	}
	return dir, os.Rename(w.out, dir)
}

// workspace is a module on disk, and the directory that receives its programs.
type workspace struct {
	module, out string
	report      *progress.Reporter
}

func newWorkspace(scratch string, files map[string][]byte, report *progress.Reporter) (*workspace, error) {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	out, err := os.MkdirTemp(scratch, "out")
	if err != nil {
		return nil, err
	}
	w := &workspace{module: filepath.Join(scratch, "module"), out: out, report: report}
	for name, content := range files {
		file := filepath.Join(w.module, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600)); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// run runs the go command and returns what it printed.
func (w *workspace) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = w.module
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// compile builds one program from a package or a list of files.
func (w *workspace) compile(ctx context.Context, name, ldflags string, source ...string) error {
	w.report.Waiting("compiling %s", name)
	_, err := w.run(ctx, append([]string{"build", "-ldflags", "-s -w " + ldflags, "-o", filepath.Join(w.out, name)}, source...)...)
	return err
}

// download returns the directory of a required module.
func (w *workspace) download(ctx context.Context, module string) (string, error) {
	if _, err := w.run(ctx, "mod", "download", module); err != nil {
		return "", err
	}
	return w.run(ctx, "list", "-m", "-f", "{{.Dir}}", module)
}
