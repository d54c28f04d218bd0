// Package deployment renders a site with Sylva's own chart, as Flux would, and
// reads back what such a rendering has left in a cluster.
package deployment

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/sylva/helpers"
	"coppice.dev/coppice/internal/textfile"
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
	// root is the checkout, and chart the folder of Chart.
	root, chart string
	engine      engine.Options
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
	c.chart = chart
	var err error
	if c.Chart, err = helm.Load(chart); err != nil {
		return nil, err
	}
	c.engine, c.Helpers = helpers.For(c.Chart.Templates)
	return c, nil
}

// ChartIsAt reports whether the catalog's chart is the one at a path of its checkout.
func (c *Catalog) ChartIsAt(folder string) bool {
	own, ownErr := os.Stat(c.chart)
	other, err := os.Stat(filepath.Join(c.root, folder))
	return folder == chartDir && c.chart == c.Dir && err != nil || ownErr == nil && err == nil && os.SameFile(own, other)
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
	if name == defaultsFile {
		return c.Chart.Defaults, nil
	}
	inCheckout, content, err := c.readValues(name)
	if err != nil {
		return nil, err
	}
	layer, err := codec.ReadYAML(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.root, inCheckout), err)
	}
	return layer, nil
}

// readValues reads one of the files that Cluster.files names.
func (c *Catalog) readValues(name string) (inCheckout string, content []byte, err error) {
	if outside, ok := strings.CutPrefix(name, "/"); ok {
		if content, err = textfile.ReadRegularBytes(filepath.Join(c.root, outside), textfile.MaxSize); err != nil {
			err = fmt.Errorf("valuesFiles names a file that cannot be read: %w", err)
		}
		return outside, content, err
	}
	content, ok := c.Chart.Files()[name]
	if !ok {
		err = fmt.Errorf("the chart in %s has no %s", c.Dir, name)
	}
	return path.Join(chartDir, name), content, err
}

// layers returns some of the chart's files of values with their lines, which is slow.
func (c *Catalog) layers(files []string) (layers []*values.Node) {
	for _, name := range files {
		layers = append(layers, cached(c, "lines "+name, func() *values.Node {
			// What coppice would refuse in a user's file is for Helm to judge here. Such a file has no lines.
			inCheckout, content, _ := c.readValues(name)
			return values.Parse(values.Source{Name: inCheckout}, content, &values.Problems{})
		}))
	}
	return layers
}

// Root is the top of the checkout.
func (c *Catalog) Root() string { return c.root }
