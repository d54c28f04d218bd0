// Package deployment renders a site with Sylva's own chart, as Flux would, and
// reads back what such a rendering has left in a cluster.
package deployment

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/sylva/helpers"
	"coppice.dev/coppice/internal/values"
)

// Names in a checkout of sylva-core, and in a cluster.
const (
	chartDir      = "charts/sylva-units"
	releaseName   = "sylva-units"
	defaultsFile  = "values.yaml"
	bootstrapFile = "bootstrap.values.yaml"
	ociFile       = "use-oci-artifacts.values.yaml"
)

// Catalog is a checkout of sylva-core.
type Catalog struct {
	// Dir is as the user gave it.
	Dir   string
	Chart *helm.Chart
	// Helpers says which of the chart's templates Go code stands in for.
	Helpers []helpers.Use
	root    string
	engine  engine.Options
	// cache holds what was read of the checkout.
	cache sync.Map
}

// Open reads the chart in a checkout. The chart's own directory will do too.
func Open(dir string) (*Catalog, error) {
	c := &Catalog{Dir: dir, root: dir}
	chart := filepath.Join(dir, chartDir)
	if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil {
		chart, c.root = dir, filepath.Join(dir, "..", "..")
	} else if _, err := os.Stat(chart); err != nil {
		return nil, fmt.Errorf("%s is no catalog: it has no %s. Give a checkout of sylva-core", dir, chartDir)
	}
	var err error
	if c.Chart, err = helm.Load(chart); err != nil {
		return nil, err
	}
	c.engine, c.Helpers = helpers.For(c.Chart.Templates)
	return c, nil
}

func cached[T any](c *Catalog, key string, compute func() T) T {
	once, _ := c.cache.LoadOrStore(key, sync.OnceValue(compute))
	return once.(func() T)()
}

// parsedFile is one of the chart's files of values. It is never modified.
type parsedFile struct {
	values map[string]any
	err    error
}

// defaults merges some of the chart's files of values, as Flux does with valuesFiles.
func (c *Catalog) defaults(files []string) (map[string]any, error) {
	var layers []map[string]any
	for _, name := range files {
		file := cached(c, "values "+name, func() (file parsedFile) {
			file.values, file.err = c.valuesFile(name)
			return file
		})
		if file.err != nil {
			return nil, file.err
		}
		layers = append(layers, file.values)
	}
	return helm.Merge(layers...), nil
}

func (c *Catalog) valuesFile(name string) (map[string]any, error) {
	content, ok := c.Chart.Files()[name]
	if name == defaultsFile {
		return c.Chart.Defaults, nil
	} else if !ok {
		return nil, fmt.Errorf("the chart in %s has no %s", c.Dir, name)
	}
	layer, err := codec.ReadYAML(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.root, chartDir, name), err)
	}
	return layer, nil
}

// layers returns some of the chart's files of values with their lines, which is slow.
func (c *Catalog) layers(files []string) (layers []*values.Node) {
	for _, name := range files {
		layers = append(layers, cached(c, "lines "+name, func() *values.Node {
			// What coppice would refuse in a user's file is for Helm to judge here. Such a file has no lines.
			return values.Parse(values.Source{Name: path.Join(chartDir, name)}, c.Chart.Files()[name], &values.Problems{})
		}))
	}
	return layers
}

// Folder is what a checkout holds for a unit.
type Folder struct {
	// Digest is empty if the checkout lacks the folder.
	Digest string
	// Text is all of its files, one after another.
	Text string
}

// Folder returns the folder below kustomize-units that a path is in, since a unit may use all of that.
func (c *Catalog) Folder(unitPath string) Folder {
	parts := strings.Split(path.Clean(unitPath), "/")
	if len(parts) < 2 || !fs.ValidPath(path.Join(parts[:2]...)) {
		return Folder{}
	}
	dir := path.Join(parts[:2]...)
	return cached(c, "folder "+dir, func() Folder {
		var text strings.Builder
		files := os.DirFS(c.root)
		err := fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path.Ext(name) == ".md" {
				return err
			}
			// A link to a folder has only its name to count.
			content, _ := fs.ReadFile(files, name)
			fmt.Fprintf(&text, "%s\n%s\n", name, content)
			return nil
		})
		if err != nil {
			return Folder{}
		}
		sum := sha256.Sum256([]byte(text.String()))
		return Folder{hex.EncodeToString(sum[:8]), text.String()}
	})
}
