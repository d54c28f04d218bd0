// Package helm renders a chart as Helm 3 does, and much sooner.
package helm

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/helm/valueschema"
	"coppice.dev/coppice/internal/limit"
)

// Chart is a loaded chart. Any number of renderings may share it.
type Chart struct {
	// Defaults are its values.yaml. They are never modified.
	Defaults map[string]any
	// Templates are its own and its subcharts'.
	Templates *engine.Set
	// files lacks values.yaml, which Helm's loader is slow to read.
	files   []*loader.BufferedFile
	values  []byte
	loaded  *chart.Chart
	schemas sync.Map
	// overrun is set once a rendering has run out of time or memory.
	overrun limit.Signal
}

// Load reads a chart from a directory or an archive.
func Load(name string) (*Chart, error) {
	files, err := readChart(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the chart %s: %w", name, err)
	}
	c := &Chart{}
	for _, f := range files {
		if f.Name == chartutil.ValuesfileName {
			c.values = f.Data
		} else {
			c.files = append(c.files, f)
		}
	}
	var reading sync.WaitGroup
	var valuesErr error
	reading.Go(func() {
		if c.Defaults, valuesErr = codec.ReadYAML(string(c.values)); valuesErr != nil {
			valuesErr = fmt.Errorf("%s: %w", filepath.Join(name, chartutil.ValuesfileName), valuesErr)
		}
	})
	if c.loaded, err = c.load(); err == nil {
		go c.schema(c.loaded) //nolint:errcheck // the rendering that needs it gets the error
		c.Templates, err = parse(c.loaded)
	} else {
		err = fmt.Errorf("%s is no chart that can be rendered: %w", name, err)
	}
	reading.Wait()
	if err := cmp.Or(err, valuesErr); err != nil {
		return nil, err
	}
	go c.Templates.Prepare(c.Defaults)
	return c, nil
}

// Files returns all of the chart's files, by their paths in the chart.
func (c *Chart) Files() map[string][]byte {
	files := map[string][]byte{chartutil.ValuesfileName: c.values}
	for _, f := range c.files {
		files[f.Name] = f.Data
	}
	return files
}

// AllFiles is Files, with those of its subcharts, packed or not.
func (c *Chart) AllFiles() map[string][]byte {
	files := c.Files()
	for queue := slices.Clone(c.loaded.Dependencies()); len(queue) > 0; queue = append(queue[1:], queue[0].Dependencies()...) {
		for _, f := range queue[0].Raw {
			files[path.Join(queue[0].ChartFullPath(), f.Name)] = f.Data
		}
	}
	return files
}

// SchemaKeys returns the keys that the chart's schema names below a path.
func (c *Chart) SchemaKeys(path ...string) []string {
	if schema, err := c.schema(c.loaded); schema != nil && err == nil {
		return schema.Keys(path...)
	}
	return nil
}

func (c *Chart) schema(of *chart.Chart) (*valueschema.Schema, error) {
	if of.Schema == nil {
		return nil, nil
	}
	parsed, _ := c.schemas.LoadOrStore(of.ChartFullPath(), sync.OnceValues(func() (*valueschema.Schema, error) { return valueschema.Parse(of.Schema) }))
	return parsed.(func() (*valueschema.Schema, error))()
}

func (c *Chart) load() (*chart.Chart, error) {
	// The loader renames the files of subcharts.
	files := make([]*loader.BufferedFile, len(c.files))
	for i, f := range c.files {
		files[i] = &loader.BufferedFile{Name: f.Name, Data: f.Data}
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, errors.New("library charts are not installable")
	}
	for _, wanted := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(d *chart.Chart) bool { return d.Name() == wanted.Name }) {
			return nil, fmt.Errorf("its dependency %s is found in Chart.yaml, but missing in charts/ directory: run `helm dependency build`", wanted.Name)
		}
	}
	return loaded, nil
}

// source is a file under templates/.
type source struct {
	name  string
	chart *chart.Chart
	text  []byte
}

func (s source) partial() bool { return strings.HasPrefix(path.Base(s.name), "_") }

// sources returns the templates of a chart and its subcharts in Helm's order: the deepest first, then backwards by name.
func sources(c *chart.Chart) (all []source) {
	for _, t := range c.Templates {
		if s := (source{path.Join(c.ChartFullPath(), t.Name), c, t.Data}); s.partial() || !strings.EqualFold(c.Metadata.Type, "library") {
			all = append(all, s)
		}
	}
	for _, sub := range c.Dependencies() {
		all = append(all, sources(sub)...)
	}
	slices.SortFunc(all, func(a, b source) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
	return all
}

func parse(c *chart.Chart) (*engine.Set, error) {
	set := &engine.Set{}
	for _, s := range sources(c) {
		if err := set.Add(s.name, string(s.text)); err != nil {
			return nil, err
		}
	}
	return set, nil
}
