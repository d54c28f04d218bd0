package site

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"coppice.dev/coppice/internal/textfile"
)

// givesValues matches a kustomization that makes a cluster's values, or fetches a workload cluster's base.
var givesValues = regexp.MustCompile(`name:\s*["']?sylva-units-(values|secrets)\b|(//|@|github\.com).*/workload-clusters/`)

// WorkloadsBelow returns the kustomizations anywhere below a directory that may describe a workload cluster.
// It leaves out components, what is named as a base or as an example of Sylva's, and other checkouts of Sylva.
func WorkloadsBelow(root string) []string {
	s := neighbourSearch{bases: map[string]bool{}}
	// What cannot be read describes nothing.
	_ = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // see above
		}
		if entry.Name() == ".git" || dir != root && isDir(filepath.Join(dir, "charts", "sylva-units")) {
			return filepath.SkipDir
		}
		if file, ok := kustomizationFile(dir); ok && mayBeWorkload(dir) {
			s.add(dir, file)
		}
		return nil
	})
	return slices.DeleteFunc(s.dirs, func(dir string) bool {
		name := filepath.Base(dir)
		return IsSylvasBase(name) || exampleName.MatchString(name) && filepath.Base(filepath.Dir(dir)) == workloadsDir || s.bases[dir] && baseName.MatchString(name)
	})
}

// mayBeWorkload also counts a cluster whose base is at a URL, which does not tell its kind.
func mayBeWorkload(dir string) bool {
	return takesWorkloadValues(dir) || !IsManagement(dir) && slices.ContainsFunc(References(dir), func(file string) bool {
		content, _ := textfile.ReadRegularBytes(file, textfile.MaxSize) // what cannot be read names nothing
		own, _ := kustomizationFile(filepath.Dir(file))
		return file == own && givesValues.Match(content)
	})
}
