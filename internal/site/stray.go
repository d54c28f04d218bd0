package site

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// strays warns of entries of a directory that nearly have one of the names that are read there.
func (r *reader) strays(dir string, read ...string) {
	entries, _ := os.ReadDir(dir) // reading its files reports a directory that cannot be read
	for _, e := range entries {
		name := e.Name()
		if slices.Contains(read, name) || strings.HasPrefix(name, ".") || slices.Contains(read, strings.TrimSuffix(name, ".yml")+".yaml") {
			continue
		}
		at := r.position(filepath.Join(dir, name))
		// An editor may have added .txt.
		meant, near := values.Nearest(strings.TrimSuffix(name, ".txt"), read)
		switch {
		case near && !exists(filepath.Join(dir, meant)):
			r.problems.Warnf(at, "Did you mean "+meant+"?", "coppice does not read anything of this name")
		case name == settingsFile:
			r.problems.Warnf(at, "Move its content to the site's own "+settingsFile+".", "coppice does not read this file here")
		case filepath.Base(dir) == workloadsDir && !e.IsDir() && filepath.Ext(name) == ".yaml":
			r.problems.Warnf(at, "A workload cluster is a directory with a values.yaml.", "coppice does not read this file")
		}
	}
}

// unread warns of a values.yaml or secrets.yaml that an environment's kustomization leaves out.
func (r *reader) unread(dir string, disk *recordingFS) {
	for _, name := range []string{valuesFile, secretsFile} {
		path := filepath.Join(dir, name)
		content, err := textfile.ReadRegular(path, textfile.MaxSize)
		if err == nil && len(content) > 0 && !slices.ContainsFunc(disk.files, func(f readFile) bool { return slices.Equal(f.stored, content) }) {
			r.problems.Warnf(r.position(path), "Give it to a generator, and name that in the HelmRelease's valuesFrom.", "the kustomization does not use this file")
		}
	}
}
