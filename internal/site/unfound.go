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

// WorkloadsBelow returns the kustomizations below some directories, or behind a link there, that may describe a workload cluster.
// It leaves out components, what is named as a base, Sylva's examples, and other checkouts of Sylva.
func WorkloadsBelow(roots ...string) []string {
	s, seen := neighbourSearch{bases: map[string]bool{}}, map[string]bool{}
	for i, given := 0, len(roots); i < len(roots); i++ {
		// What cannot be read describes nothing.
		_ = filepath.WalkDir(roots[i], func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !isDir(dir) {
				return nil //nolint:nilerr // see above
			}
			if !entry.IsDir() {
				if target, err := filepath.EvalSymlinks(dir); err == nil && i < given {
					roots = append(slices.Clip(roots), target)
				}
				return nil
			}
			if entry.Name() == ".git" || seen[dir] || isCheckout(dir) && (dir != roots[i] || i >= given) {
				return filepath.SkipDir
			}
			seen[dir] = true
			if file, ok := kustomizationFile(dir); ok && mayBeWorkload(dir) {
				s.add(dir, file)
			}
			return nil
		})
	}
	return slices.DeleteFunc(s.dirs, func(dir string) bool {
		name := filepath.Base(dir)
		isExample := exampleName.MatchString(name) && isCheckout(filepath.Join(dir, "..", "..", ".."))
		return IsSylvasBase(name) || isExample || s.bases[dir] && baseName.MatchString(name)
	})
}

func isCheckout(dir string) bool { return isDir(filepath.Join(dir, "charts", "sylva-units")) }

// mayBeWorkload also counts a cluster whose base is at a URL, which does not tell its kind.
func mayBeWorkload(dir string) bool {
	return takesWorkloadValues(dir) || !IsManagement(dir) && slices.ContainsFunc(References(dir), func(file string) bool {
		content, _ := textfile.ReadRegularBytes(file, textfile.MaxSize) // what cannot be read names nothing
		own, _ := kustomizationFile(filepath.Dir(file))
		return file == own && givesValues.Match(content)
	})
}
