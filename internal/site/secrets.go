package site

import (
	"path"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// isSecretsPath reports whether a site keeps a secrets file under this name.
func isSecretsPath(name string) bool {
	own, _ := path.Match(workloadsDir+"/*/"+secretsFile, name) // the pattern is valid
	return own || name == secretsFile || name == workloadsDir+"/"+secretsFile
}

// reads reports whether a file gives the cluster a value. An empty one gives none.
func (c *Cluster) reads(file string) bool {
	return slices.ContainsFunc(c.Layers, func(layer *values.Node) bool {
		return layer.HasSecret() && !layer.Pos.BuiltIn() && layer.Pos.Source.Name == file
	})
}

// secretsFileOf returns the site's name for the secrets file of an earlier value, or "" if it came from elsewhere, such as -f.
func (c *Cluster) secretsFileOf(n *values.Node) string {
	if n == nil || n.Pos.BuiltIn() || !n.HasSecret() {
		return ""
	}
	name, home := n.Pos.Source.Name, path.Dir(c.Home.Source.Name)
	switch {
	case home != "." && strings.HasSuffix("/"+name, "/"+path.Base(home)+"/"+secretsFile) && !strings.HasPrefix(name, "./") && !path.IsAbs(name):
		// The directory may have moved, into the site or out of it.
		return path.Join(home, secretsFile)
	case name == secretsFile, name == workloadsDir+"/"+secretsFile && home != ".":
		return name
	}
	return ""
}

// MissingSecrets returns the secrets files that gave the cluster's earlier values, and that the
// site lacks now. A file whose values have only moved to another is not missed.
func (c *Cluster) MissingSecrets(earlier, now *values.Node, management *Cluster) []string {
	var files []string
	note := func(_ values.Path, leaf *values.Node) {
		if file := c.secretsFileOf(leaf); file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	for _, change := range values.Diff(earlier, now) {
		note(nil, change.Before)
		change.Before.Leaves(note)
	}
	slices.Sort(files)
	// A workload cluster inherits some of the management cluster's values.
	return slices.DeleteFunc(files, func(file string) bool { return c.reads(file) || management.reads(file) })
}

// checkRetired refuses a retired file that is still in use: a clone without it would pass unnoticed.
func (r *reader) checkRetired(s *Site) {
	for _, file := range s.Settings.RetiredSecrets {
		reads := func(c *Cluster) bool { return c.reads(file) }
		if reads(s.Management) || slices.ContainsFunc(s.Workloads, reads) {
			r.problems.Errorf(values.Position{Source: &values.Source{Name: file}}, "Delete the file, or take it off that list.", "%s lists this file under retired_secrets", settingsFile)
		}
	}
}
