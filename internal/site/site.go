// Package site reads a directory into layers of values: a plain site, or one
// of Sylva's kustomize environments.
package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// ManagementNamespace holds the management cluster's objects.
const ManagementNamespace = "sylva-system"

const (
	workloadsDir = "workload-clusters"
	valuesFile   = "values.yaml"
	secretsFile  = "secrets.yaml"
	settingsFile = "coppice.yaml"
)

// Site is what the user wrote.
type Site struct {
	// Dir is the site's directory, as an absolute path.
	Dir        string
	Settings   settings.Settings
	Management *Cluster
	Workloads  []*Cluster
}

// Cluster is the user's input for one cluster.
type Cluster struct {
	// Namespace holds the cluster's objects. A workload cluster's is its directory's name.
	Namespace string
	// Sylva is set when the cluster comes from a kustomize environment.
	Sylva bool
	// ChartFiles are the files of Sylva's chart that an environment starts from.
	ChartFiles []string
	// ChartPath is that chart's folder, if the environment takes it from a Git repository.
	ChartPath string
	// Objects are what an environment builds, less those that hold its values. They may hold secrets.
	Objects []map[string]any
	// UnreadValues has the places in an environment's valuesFrom of the optional entries that it does not build.
	UnreadValues []int
	// Stored are the layers that an environment puts in the cluster, lowest first.
	Stored []*values.Node
	// Layers are lowest first.
	Layers []*values.Node
	// Home is the file in which to ask for a value that is missing.
	Home values.Position
	// Incomplete is set when a layer could not be read, so that the rest is not judged without it.
	Incomplete bool
	// heirs are the workload clusters, which cannot be judged without the management cluster.
	heirs []*Cluster
	// absent names the ignored files that it was read without.
	absent []string
	trace  *Trace
}

// Options says what to read beyond the site's directory.
type Options struct {
	// Workloads are directories of workload clusters kept elsewhere.
	Workloads []string
	// Trace is only set for a side of a plan that needs no cluster.
	Trace *Trace
	// AsSylva reads the values as Sylva's scripts and Helm do, where that differs.
	AsSylva bool
}

// Load reads a site. Mistakes in its files go to problems; the error is for a
// directory that is no site at all.
func Load(ctx context.Context, dir string, opts Options, problems *values.Problems) (*Site, error) {
	root, err := siteDir(dir)
	if err != nil {
		return nil, err
	}
	r := &reader{ctx: ctx, root: root, problems: problems, trace: opts.Trace, asSylva: opts.AsSylva}
	s := &Site{Dir: root, Settings: r.settings(), Management: r.cluster(root, nil)}
	if s.Management == nil {
		return nil, fmt.Errorf("%s is no site: it has neither values.yaml nor kustomization.yaml", dir)
	}

	r.strays(root, valuesFile, secretsFile, settingsFile, workloadsDir)
	r.strays(filepath.Join(root, workloadsDir), valuesFile, secretsFile)
	dirs, err := workloadDirs(filepath.Join(root, workloadsDir))
	if err != nil {
		return nil, err
	}
	for _, extra := range opts.Workloads {
		abs, err := siteDir(extra)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, abs)
	}
	secrets := make([]string, len(dirs))
	for i, dir := range dirs {
		secrets[i] = filepath.Join(dir, secretsFile)
	}
	r.trace.ask(secrets...)
	shared := &Cluster{Incomplete: s.Management.Incomplete}
	r.addFiles(shared, filepath.Join(root, workloadsDir))
	taken := map[string]bool{s.Management.Namespace: true}
	for _, dir := range dirs {
		at, name := r.position(dir), filepath.Base(dir)
		r.strays(dir, valuesFile, secretsFile)
		switch c := r.cluster(dir, shared); {
		case c == nil:
			problems.Errorf(at, "Add a values.yaml, or move the directory out.", "this workload cluster has neither values.yaml nor kustomization.yaml")
		case len(validation.IsDNS1123Label(name)) > 0:
			problems.Errorf(at, "Rename it with lower-case letters, digits and dashes.", "%q cannot name a namespace", name)
		case taken[c.Namespace]:
			problems.Errorf(at, "Rename the directory.", "another cluster has the namespace %s", c.Namespace)
		default:
			taken[c.Namespace] = true
			s.Workloads = append(s.Workloads, c)
		}
	}
	s.Management.heirs = s.Workloads
	r.addLock(s)
	r.checkRetired(s)
	r.trace.finish(s)
	return s, nil
}

func siteDir(dir string) (string, error) {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s: no such directory", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file: give the directory that holds values.yaml", dir)
	}
	return filepath.Abs(dir)
}

// readOptionalDir lists a directory that need not be there. A link that leads nowhere is an error, since clusters may be behind it.
func readOptionalDir(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return entries, err
	}
	if target, err := os.Readlink(dir); err == nil {
		return nil, fmt.Errorf("%s is a link to %s, which is not there. Check that out, or remove the link", dir, target)
	}
	return nil, nil
}

func workloadDirs(parent string) ([]string, error) {
	entries, err := readOptionalDir(parent)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, e := range entries {
		path := filepath.Join(parent, e.Name())
		if strings.HasPrefix(e.Name(), ".") {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			dirs = append(dirs, path)
		}
	}
	return dirs, nil
}

// cluster reads one cluster's directory, or returns nil if it holds none.
// shared is nil for the management cluster.
func (r *reader) cluster(dir string, shared *Cluster) *Cluster {
	c := &Cluster{Namespace: ManagementNamespace, Home: r.position(filepath.Join(dir, valuesFile))}
	if shared != nil {
		c.Namespace, c.Incomplete = filepath.Base(dir), shared.Incomplete
		c.Layers, c.absent = append(c.Layers, shared.Layers...), slices.Clone(shared.absent)
	}
	if file, ok := kustomizationFile(dir); ok {
		r.environment(c, file, shared != nil)
		return c
	}
	if !r.addFiles(c, dir) {
		return nil
	}
	return c
}

// addFiles adds a directory's secrets.yaml and values.yaml, and reports whether it has the latter.
func (r *reader) addFiles(c *Cluster, dir string) (hasValues bool) {
	for _, name := range []string{secretsFile, valuesFile} {
		path := filepath.Join(dir, name)
		source, absent := path, false
		if name == secretsFile && exists(dir) {
			source, absent = r.trace.locate(path)
		}
		switch {
		case r.misnamed(path):
			c.Incomplete, hasValues = true, true
		case absent:
			c.absent = append(c.absent, r.name(path))
		case exists(source):
			c.add(r.file(source, values.Source{Name: r.name(path), Secret: name == secretsFile}))
			hasValues = hasValues || name == valuesFile
		}
	}
	return hasValues
}

func (c *Cluster) add(layer *values.Node) {
	if layer == nil {
		c.Incomplete = true
		for _, heir := range c.heirs {
			heir.Incomplete = true
		}
		return
	}
	c.Layers = append(c.Layers, layer)
}

// Override adds the layers of -f and then --set. dir is the site's.
func (c *Cluster) Override(ctx context.Context, dir string, files, sets []string, problems *values.Problems) {
	root, _ := filepath.Abs(dir) // without it, files keep the names that they were given by
	r := &reader{ctx: ctx, root: root, problems: problems}
	for _, path := range files {
		name := filepath.Clean(path)
		if abs, err := filepath.Abs(path); err == nil && filepath.IsLocal(r.name(abs)) {
			name = r.name(abs)
		} else if isSecretsPath(filepath.ToSlash(name)) {
			// The applied values record this name, and it must not pass for the site's own file.
			name = "./" + name
		}
		secret := strings.Contains(strings.ToLower(filepath.Base(path)), "secret")
		c.add(r.read(textfile.Read, path, values.Source{Name: filepath.ToSlash(name), Secret: secret}))
	}
	for _, expression := range sets {
		c.add(values.ParseSet(values.Source{Name: "--set"}, expression, values.Merge(c.Layers...), problems))
	}
}
