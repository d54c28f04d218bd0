package baseline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// movedWorkloads returns where the revision has the workload clusters that are somewhere else now.
// A cluster is known by its directory's name, so that is all that can be compared.
func (s *Sides) movedWorkloads() (earlier []string) {
	own := filepath.Join(s.New.Dir, "workload-clusters")
	dirs := slices.Clone(s.New.Workloads)
	entries, _ := os.ReadDir(own) // reading the site reports an error
	for _, e := range entries {
		if filepath.Ext(e.Name()) != ".yaml" {
			dirs = append(dirs, filepath.Join(own, e.Name()))
		}
	}
	for _, dir := range dirs {
		name := filepath.Base(absolute(dir))
		if exists(s.then(dir)) || exists(s.then(filepath.Join(own, name))) {
			continue
		}
		files := s.checkout.Files()
		i := slices.IndexFunc(files, func(file string) bool {
			describes := filepath.Base(file) == "values.yaml" || strings.HasPrefix(strings.ToLower(filepath.Base(file)), "kustomization")
			return describes && filepath.Base(filepath.Dir(file)) == name && !exists(file)
		})
		if i >= 0 {
			earlier = append(earlier, filepath.Dir(files[i]))
			s.hide("workload-moved", "%s is compared with %s of %s. If that was another site's cluster, this one is new", dir, shown(filepath.Dir(files[i])), s.opts.From)
		}
	}
	return earlier
}
