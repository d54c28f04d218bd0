package site

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// Neighbour is a directory that may be a workload cluster of one of Sylva's environments.
// Sylva keeps those beside its environments, and does not say which belongs to which.
type Neighbour struct {
	Dir string
	// Example is set if it has the name of one of Sylva's own examples.
	Example bool
	// Shared is set if another is based on it, so that it may be no cluster itself.
	Shared bool
	// Base is set if it is Shared, has a base's name, and gives no cluster a name.
	Base bool
	// Aside is set if it is inside another kustomization, or outside workload-clusters, where much is no cluster.
	Aside bool
}

const environmentsDir = "environment-values"

var (
	exampleName = regexp.MustCompile(`^(kubeadm|rke2|ck8s|okd)-cap(d|o|v|m3)(-virt|-capm3)?$`)
	baseName    = regexp.MustCompile(`(^|-)(base|common|shared)(-|$)`)
)

// NeighbourDirs returns where Sylva's layout keeps the workload clusters of an environment, whether or not
// that exists: beside it, and in the environment-values above it. A plain site has no such place.
func NeighbourDirs(dir string) []string {
	if _, ok := kustomizationFile(dir); !ok {
		return nil
	}
	dir, _ = filepath.Abs(dir) // Load reports a directory that cannot be read
	dir, _ = filepath.EvalSymlinks(dir)
	dirs := []string{filepath.Join(filepath.Dir(dir), workloadsDir)}
	for above := filepath.Dir(dir); above != filepath.Dir(above); above = filepath.Dir(above) {
		if filepath.Base(above) == environmentsDir {
			return slices.Compact(append(dirs, filepath.Join(above, workloadsDir)))
		}
	}
	return dirs
}

// IsSylvasBase reports whether a directory has the name of one of Sylva's own bases.
func IsSylvasBase(name string) bool { return name == "base" || name == "base-capm3-virt" }

// Neighbours lists the kustomizations in an environment's NeighbourDirs, without components and
// Sylva's bases, and those elsewhere in its environment-values, or in its checkout of Sylva, that describe a workload cluster.
func Neighbours(dir string) ([]Neighbour, error) {
	search := neighbourSearch{bases: map[string]bool{}, aside: map[string]bool{}, layout: NeighbourDirs(dir)}
	for _, parent := range search.layout {
		if err := walkDirs(parent, nil, search.inLayout); err != nil {
			return nil, err
		}
		if top := filepath.Dir(parent); filepath.Base(top) == environmentsDir {
			if err := walkDirs(top, nil, search.elsewhere); err != nil {
				return nil, err
			}
			search.inCheckout(filepath.Dir(top))
		}
	}
	var found []Neighbour
	for _, dir := range search.dirs {
		resolved, _ := filepath.EvalSymlinks(dir) // it was just read
		name := filepath.Base(dir)
		n := Neighbour{Dir: dir, Example: exampleName.MatchString(name), Shared: search.bases[resolved], Aside: search.aside[dir]}
		n.Base = n.Shared && baseName.MatchString(name) && readQuietly(filepath.Join(dir, valuesFile)).At("cluster", "name").AsText() == ""
		// A part of a cluster, such as a folder for its secrets, counts with that cluster.
		isPart := n.Aside && n.Shared && !takesWorkloadValues(dir)
		if !IsSylvasBase(name) && !isPart {
			found = append(found, n)
		}
	}
	return found, nil
}

type neighbourSearch struct {
	// layout are the NeighbourDirs, and dirs what was found.
	layout, dirs []string
	// bases has what the kustomizations are based on, without links.
	bases map[string]bool
	aside map[string]bool
}

// walkDirs visits the directories below one, and enters those for which visit says so. above ends a loop of links.
func walkDirs(parent string, above []string, visit func(dir string) (enter bool)) error {
	resolved, _ := filepath.EvalSymlinks(parent) // reading it says what is wrong
	entries, err := readOptionalDir(parent)
	above = append(slices.Clip(above), resolved)
	for _, e := range entries {
		dir := filepath.Join(parent, e.Name())
		target, linkErr := filepath.EvalSymlinks(dir)
		// A link that leads nowhere may be meant as a cluster, unless it is among the files of a kustomization.
		if _, isKustomization := kustomizationFile(parent); linkErr != nil && !isKustomization && filepath.Ext(dir) == "" && !strings.HasPrefix(e.Name(), ".") {
			return linkErr
		}
		if strings.HasPrefix(e.Name(), ".") || !isDir(dir) || slices.Contains(above, target) || !visit(dir) {
			continue
		}
		if err := walkDirs(dir, above, visit); err != nil {
			return err
		}
	}
	return err
}

func (s *neighbourSearch) inLayout(dir string) bool {
	_, inside := kustomizationFile(filepath.Dir(dir))
	s.aside[dir] = inside || s.aside[filepath.Dir(dir)]
	if file, ok := kustomizationFile(dir); ok {
		s.add(dir, file)
	}
	return true
}

func (s *neighbourSearch) elsewhere(dir string) bool {
	if slices.Contains(s.layout, dir) {
		return false
	}
	if file, ok := kustomizationFile(dir); ok && takesWorkloadValues(dir) {
		s.aside[dir] = true
		s.add(dir, file)
	}
	return true
}

// inCheckout searches the rest of a checkout of Sylva, whose script takes a workload cluster from any directory.
func (s *neighbourSearch) inCheckout(root string) {
	if !isCheckout(root) {
		return
	}
	entries, _ := os.ReadDir(root) // it holds the environment, which has been read
	for _, e := range entries {
		name := e.Name()
		if !e.IsDir() || strings.HasPrefix(name, ".") || slices.Contains([]string{environmentsDir, "charts", "kustomize-units", "tools"}, name) {
			continue
		}
		visit := func(dir string) bool {
			// Another clone has its own environments.
			isClone := exists(filepath.Join(dir, environmentsDir))
			return !isClone && s.elsewhere(dir)
		}
		if dir := filepath.Join(root, name); visit(dir) {
			_ = walkDirs(dir, nil, visit) // a broken link out here is not meant as a cluster
		}
	}
}

func (s *neighbourSearch) add(dir, file string) {
	var k struct {
		Kind             string
		Resources, Bases []string
	}
	// A kustomization that cannot be read counts as a cluster, and building it says what is wrong.
	content, _ := textfile.ReadRegular(file, textfile.MaxSize)
	_ = yaml.Unmarshal(content, &k)
	if k.Kind != types.ComponentKind {
		s.dirs = append(s.dirs, dir)
	}
	for _, resource := range slices.Concat(k.Resources, k.Bases) {
		if base, err := filepath.EvalSymlinks(strings.Join([]string{dir, resource}, string(os.PathSeparator))); err == nil {
			s.bases[base] = true
		}
	}
}

// ChosenNeighbours returns workload_clusters of a site's coppice.yaml, or nil. Load reports the mistakes in that file.
func ChosenNeighbours(ctx context.Context, dir string) []string {
	r := &reader{ctx: ctx, root: dir, problems: &values.Problems{}}
	return r.settings().WorkloadClusters
}

// ClaimedNeighbours returns workload_clusters of all the environments that may share an environment's neighbours.
func ClaimedNeighbours(ctx context.Context, dir string) (patterns []string, err error) {
	for _, parent := range NeighbourDirs(dir) {
		top := filepath.Dir(parent)
		err = errors.Join(err, walkDirs(top, nil, func(other string) bool {
			if exists(filepath.Join(other, settingsFile)) {
				patterns = append(patterns, ChosenNeighbours(ctx, other)...)
			}
			return filepath.Base(top) == environmentsDir && filepath.Base(other) != workloadsDir
		}))
	}
	return patterns, err
}
