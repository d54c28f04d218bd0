package deployment

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
)

const ignoreFile = ".sourceignore"

// namedPath matches what may be a path of the checkout, in a manifest.
var namedPath = regexp.MustCompile(`[\w.-]+(/[\w.-]+)+`)

// unbuilt identifies what decides a unit's objects in the checkout, and is not part of its Content: a chart and its
// files of values, the folder of a Kustomization within it, and the rules by which its source leaves files out.
// Any source may be this repository under another name. It is empty if there is nothing of the kind.
func (r *Release) unbuilt(u *Unit) (string, error) {
	spec, chart := release.Map(u.Kustomization.Object, "spec"), release.Map(u.HelmRelease, "chart", "spec")
	own, parts := path.Clean(release.Text(spec, "path")), []any{}
	paths := []string{release.Text(chart, "chart")}
	files, _ := chart["valuesFiles"].([]any)
	for _, file := range files {
		name, _ := file.(string)
		paths = append(paths, name)
	}
	if release.Text(spec, "sourceRef", "name") != coreSource {
		paths = append(paths, own)
		components, _ := spec["components"].([]any)
		for _, component := range components {
			paths = append(paths, path.Join(own, fmt.Sprint(component)))
		}
		_, url, err := r.CoreRevision()
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(u.Inputs, func(o *unstructured.Unstructured) bool { return isCheckout(o, url) }) {
			parts = append(parts, digestOf(r.Catalog.content(spec).read))
		}
	} else {
		source, err := r.find(sourceAPI, release.Text(spec, "sourceRef", "kind"), coreSource)
		if err != nil {
			return "", err
		}
		for _, key := range []string{"ignore", "include", "sparseCheckout"} {
			if source != nil && release.At(source.Object, "spec", key) != nil {
				parts = append(parts, release.At(source.Object, "spec", key))
			}
		}
		for dir := own; dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			paths = append(paths, path.Join(dir, ignoreFile))
		}
	}
	if cached(r.Catalog, "ignores "+u.Folder.Digest, func() bool { return strings.Contains(u.Folder.Text, ignoreFile+"\n") }) {
		parts = append(parts, u.Folder.Digest)
	}
	paths = append(paths, r.Catalog.nestedPaths(u.Folder)...)
	if cached(r.Catalog, "nests "+u.Folder.Digest, func() bool { return strings.Contains(u.Folder.Text, "sourceRef") }) {
		// A variable or a patch may give the path of what is nested.
		paths = append(paths, namedPath.FindAllString(codec.ToJSON([]any{u.Variables, u.Patches}), -1)...)
	}
	for i := 0; i < len(paths); i++ {
		if tree := r.Catalog.tree(path.Clean(paths[i])); tree.Digest != "" {
			parts = append(parts, tree.Digest)
			for _, name := range r.Catalog.nestedPaths(tree) {
				if !slices.Contains(paths, name) {
					paths = append(paths, name)
				}
			}
		}
	}
	if len(parts) == 0 {
		return "", nil
	}
	return release.Hash(parts), nil
}

// ownPaths returns what a cluster takes from the checkout beside Sylva's charts and kustomize-units:
// files of values, and the folders of units, whether or not those are enabled.
func (c *Cluster) ownPaths() (paths []string) {
	for _, file := range c.files(false) {
		if name, outside := strings.CutPrefix(file, "/"); outside {
			paths = append(paths, name)
		}
	}
	for _, layer := range c.Layers(false) {
		for _, name := range layer.At("units").Keys() {
			unit := layer.At("units", name)
			paths = append(paths, unit.At("kustomization_spec", "path").AsText(), unit.At("helmrelease_spec", "chart", "spec", "chart").AsText())
		}
	}
	for i := range paths {
		paths[i] = path.Clean(paths[i])
	}
	return slices.DeleteFunc(paths, func(name string) bool {
		return strings.HasPrefix(name, "kustomize-units/") || strings.HasPrefix(name, chartDir+"/") || c.site.Catalog.tree(name).Digest == ""
	})
}

// OwnPaths is ownPaths for all the clusters. The paths are below the checkout.
func (s *Site) OwnPaths() (paths []string) {
	for _, c := range s.Clusters {
		paths = append(paths, c.ownPaths()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// ChartIgnores identifies the rules by which Flux leaves files out of the chart.
func (c *Catalog) ChartIgnores() string {
	return cached(c, "chart's ignores", func() string {
		names := []string{path.Join(path.Dir(chartDir), ignoreFile)}
		// The chart's own errors are reported as it is loaded.
		_ = fs.WalkDir(os.DirFS(c.root), chartDir, func(name string, _ fs.DirEntry, _ error) error {
			if path.Base(name) == ignoreFile {
				names = append(names, name)
			}
			return nil
		})
		var rules string
		for _, name := range names {
			rules += c.tree(name).Digest
		}
		return rules
	})
}

// Libraries identifies the charts that the chart asks for, and those that the checkout holds for that.
func (c *Catalog) Libraries() (wanted, held string) {
	_, content, _ := strings.Cut(c.tree(path.Join(chartDir, "Chart.yaml")).Text, "\n")
	return codec.ToJSON(codec.FromYAML(content)["dependencies"]), c.tree(path.Join(chartDir, "charts")).Digest
}

// isCheckout reports whether a source is the repository that Sylva's scripts run in. coreURL is that of sylva-core's own.
func isCheckout(source *unstructured.Unstructured, coreURL string) bool {
	return coreURL != "" && release.Text(source.Object, "spec", "url") == coreURL || HasCommit(release.Text(source.Object, "spec", "ref", "commit"))
}

// nestedPaths returns the paths of the checkout that the Kustomizations and HelmReleases in a folder may name.
func (c *Catalog) nestedPaths(folder Folder) []string {
	return cached(c, "nested "+folder.Digest, func() (paths []string) {
		if !strings.Contains(folder.Text, "sourceRef") {
			return nil
		}
		for line := range strings.Lines(folder.Text) {
			// A line with nothing but a path is the name of one of its files.
			if strings.Contains(line, " ") && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				paths = append(paths, namedPath.FindAllString(line, -1)...)
			}
		}
		return slices.DeleteFunc(paths, func(name string) bool { return c.tree(path.Clean(name)).Digest == "" })
	})
}
