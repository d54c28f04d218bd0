package site

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// References returns the files that a kustomization names, itself and through its bases. It builds
// nothing, so it needs no key and no network, and works on a directory that is no cluster of this site.
func References(dir string) []string {
	var files []string
	seen := map[string]bool{}
	var follow func(path string)
	follow = func(path string) {
		path, err := filepath.EvalSymlinks(path)
		if err != nil || seen[path] {
			return
		}
		seen[path] = true
		if file, ok := kustomizationFile(path); ok && isDir(path) {
			files = append(files, file)
			for _, text := range texts(readQuietly(file)) {
				// A generator's file may have a key before it.
				if name := text[strings.LastIndex(text, "=")+1:]; filepath.IsAbs(name) {
					follow(name)
				} else if name != "" {
					follow(path + string(os.PathSeparator) + name)
				}
			}
		} else if !isDir(path) {
			files = append(files, path)
		}
	}
	follow(dir)
	return files
}

// readQuietly returns a file of YAML, or nil. Whatever needs that file reports its mistakes.
func readQuietly(file string) *values.Node {
	content, _ := textfile.ReadRegular(file, textfile.MaxSize)
	return values.Parse(values.Source{Private: true}, content, &values.Problems{})
}

func texts(n *values.Node) (found []string) {
	if n == nil {
		return nil
	}
	for _, key := range n.Keys() {
		found = append(found, texts(n.Fields[key])...)
	}
	for _, item := range n.Items {
		found = append(found, texts(item)...)
	}
	return append(found, n.Text)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// takesWorkloadValues reports whether a kustomization gives the chart the values of a workload cluster, as Sylva's script checks.
func takesWorkloadValues(dir string) bool { return takes(dir, "workload-cluster.values.yaml") }

// IsInput reports whether a file of an environment's directory is one that coppice reads for it.
func IsInput(dir, file string) bool {
	return slices.Contains([]string{settingsFile, osimage.LockFile}, filepath.Base(file)) || slices.Contains(References(dir), file)
}

// OptionalFiles returns the files that a site is read with if it has them, beside those of secrets.
func OptionalFiles(dir string) []string {
	return []string{filepath.Join(dir, settingsFile), filepath.Join(dir, osimage.LockFile), filepath.Join(dir, workloadsDir, valuesFile)}
}

// IsManagement reports whether a directory is one of Sylva's environments for a management cluster.
func IsManagement(dir string) bool {
	return takes(dir, "management.values.yaml") && !takesWorkloadValues(dir)
}

func takes(dir, valuesFile string) bool {
	return slices.ContainsFunc(References(dir), func(file string) bool {
		content, _ := textfile.ReadRegularBytes(file, textfile.MaxSize) // what cannot be read names nothing
		return bytes.Contains(content, []byte(valuesFile))
	})
}
