package site

import (
	"context"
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
}

const (
	environmentsDir = "environment-values"
	// maxNesting is how many directories, such as regions, may lie between workload-clusters and a cluster.
	maxNesting = 4
)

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

// Neighbours lists the kustomizations in an environment's NeighbourDirs, without components and plain bases.
func Neighbours(dir string) ([]Neighbour, error) {
	search := neighbourSearch{bases: map[string]bool{}}
	for _, parent := range NeighbourDirs(dir) {
		if err := search.below(parent, 0); err != nil {
			return nil, err
		}
	}
	var found []Neighbour
	for _, dir := range search.dirs {
		resolved, _ := filepath.EvalSymlinks(dir) // it was just read
		name := filepath.Base(dir)
		n := Neighbour{Dir: dir, Example: exampleName.MatchString(name), Shared: search.bases[resolved]}
		isBase := name == "base" || name == "base-capm3-virt" || n.Shared && baseName.MatchString(name)
		if !isBase {
			found = append(found, n)
		}
	}
	return found, nil
}

type neighbourSearch struct {
	dirs []string
	// bases has what the kustomizations are based on, without links.
	bases map[string]bool
}

func (s *neighbourSearch) below(parent string, depth int) error {
	dirs, err := workloadDirs(parent)
	for _, dir := range dirs {
		if file, ok := kustomizationFile(dir); ok {
			s.add(dir, file)
		} else if depth < maxNesting {
			if err := s.below(dir, depth+1); err != nil {
				return err
			}
		}
	}
	return err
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
