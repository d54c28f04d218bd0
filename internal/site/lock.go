package site

import (
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/values"
)

// addLock makes the image lock, if there is one, the lowest layer of every cluster.
func (r *reader) addLock(s *Site) {
	path := filepath.Join(r.root, osimage.LockFile)
	if r.misnamed(path) || !exists(path) {
		return
	}
	file := r.file(path, values.Source{Name: r.name(path)})
	if file == nil || osimage.ReadLock(file, r.problems) == nil {
		return
	}
	layer := file.Pick().With(values.Path{osimage.LockKey}, file.At("images"))
	for _, c := range append([]*Cluster{s.Management}, s.Workloads...) {
		c.Layers = slices.Concat([]*values.Node{layer}, c.Layers)
	}
}
