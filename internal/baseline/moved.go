package baseline

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/revision"
)

// movedWorkloads returns where the old side has the workload clusters that are somewhere else now.
// A cluster is known by its directory's name, so that is all that can be compared.
// oldFiles lists its files, by the paths that they would have now.
func (s *Sides) movedWorkloads(oldFiles func() []string) (earlier []string) {
	oldFiles = sync.OnceValue(oldFiles)
	for _, dir := range s.addedWorkloads() {
		name := filepath.Base(absolute(dir))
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

// addedWorkloads returns the directories of the workload clusters that the old side does not have in that place.
func (s *Sides) addedWorkloads() []string {
	own, dirs := filepath.Join(s.New.Dir, "workload-clusters"), slices.Clone(s.New.Workloads)
	entries, _ := os.ReadDir(own) // reading the site reports an error
	for _, e := range entries {
		if filepath.Ext(e.Name()) != ".yaml" {
			dirs = append(dirs, filepath.Join(own, e.Name()))
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		return exists(s.then(dir)) || exists(s.then(filepath.Join(own, filepath.Base(absolute(dir)))))
	})
}

// checkRestored finds the clusters that look new, and that the history has had. Removing a directory deletes no cluster.
func (s *Sides) checkRestored(ctx context.Context) {
	rev, isRevision := strings.CutPrefix(s.opts.From, "git:")
	if !isRevision {
		return
	}
	added := realPaths(s.addedWorkloads())
	for _, dir := range revision.Shallow(ctx, added...) {
		s.hide("cluster-restored", "%s is taken for a new cluster, and this shallow clone cannot tell whether it was removed before and still runs. Fetch the whole history", shown(dir))
	}
	for _, dir := range revision.Deleted(ctx, rev, added...) {
		s.hide("cluster-restored", "%s was removed before %s, and is taken for a new cluster. If it still runs, only a live plan sees what becomes of its machines", shown(dir), s.opts.From)
	}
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
