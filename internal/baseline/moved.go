package baseline

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// movedWorkloads returns where the old side has the workload clusters that are somewhere else now.
// A cluster is known by its directory's name, so that is all that can be compared.
// oldFiles lists its files, by the paths that they would have now.
func (s *Sides) movedWorkloads(oldFiles func() []string) (earlier []string) {
	own, oldFiles := filepath.Join(s.New.Dir, "workload-clusters"), sync.OnceValue(oldFiles)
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
		files := oldFiles()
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

// otherTreesFiles lists the files of an old side that is another git checkout.
func (s *Sides) otherTreesFiles() (files []string) {
	if s.newTree == "" || s.oldTree == "" || s.newTree == s.oldTree {
		return nil
	}
	// Reading the old side reports what of it cannot be read.
	_ = fs.WalkDir(os.DirFS(s.oldTree), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir():
			files = append(files, filepath.Join(s.newTree, name))
		}
		return nil
	})
	return files
}
