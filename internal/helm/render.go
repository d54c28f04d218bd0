package helm

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/limit"
)

// Request is what to render a chart with.
type Request struct {
	Name, Namespace string
	Upgrade         bool
	// Revision is 1 unless it is set.
	Revision int
	// Version replaces the chart's own if it is set, as Flux does.
	Version string
	// Defaults replace the chart's values.yaml if they are set, as Flux's valuesFiles do.
	Defaults map[string]any
	// Values are the user's. Neither they nor Defaults are modified.
	Values map[string]any
	// KubeVersion and APIVersions are for .Capabilities, and may be empty.
	KubeVersion string
	APIVersions []string
	SkipSchema  bool
	Engine      engine.Options
}

// Result is a rendered chart.
type Result struct {
	// Manifests are in the order that Helm prints them: by kind, and the hooks last.
	Manifests []Manifest
	// Values are .Values as the templates left them.
	Values map[string]any
}

// Render renders the chart. An error may be an *Invalid or an *engine.Error.
func (c *Chart) Render(req Request) (*Result, error) {
	if err := c.overrun.Err(); err != nil {
		return nil, &engine.Error{Location: c.loaded.Name(), Origin: c.loaded.Name(), Cause: "not rendered, since the chart has passed a limit: " + err.Error()}
	}
	var stop limit.Signal
	var file atomic.Value
	req.Engine.Stop = &stop
	file.Store(path.Join(c.loaded.Name(), chartutil.ValuesfileName))
	result, err := limit.Watch(cmp.Or(req.Engine.MaxTime, maxTime), &stop, func() (*Result, error) { return c.render(req, &file) })
	if err != nil && stop.Err() != nil {
		if _, placed := errors.AsType[*engine.Error](err); !placed {
			name := file.Load().(string)
			err = &engine.Error{Location: name, Origin: name, Cause: stop.Err().Error()}
		}
		// A fleet's other clusters would each take as long to get here.
		c.overrun.Stop(stop.Err())
	}
	return result, err
}

// maxTime is the processor time of one rendering.
const maxTime = 8 * time.Second

// render keeps the name of the file that it is working on in file.
func (c *Chart) render(req Request, file *atomic.Value) (*Result, error) {
	loaded, templates, values, err := c.prepare(req)
	if err != nil {
		return nil, err
	}
	checked := make(chan error, 1)
	if req.SkipSchema {
		checked <- nil
	} else {
		// The templates change the values, so the check that runs beside them gets a copy.
		go func(values any) { checked <- c.check(loaded, values.(map[string]any)) }(codec.Copy(values))
	}
	result, err := execute(loaded, templates, values, req, file)
	if err == nil {
		file.Store(path.Join(loaded.Name(), chartutil.SchemafileName))
	} else if req.Engine.Stop.Err() != nil {
		return nil, err
	}
	if err := cmp.Or(<-checked, err); err != nil {
		return nil, err
	}
	return result, nil
}

func (c *Chart) check(loaded *chart.Chart, values map[string]any) error {
	found, err := c.violations(loaded, values)
	if len(found) > 0 {
		return &Invalid{Chart: loaded.Name(), Violations: found}
	}
	return err
}

// prepare returns the chart with the subcharts that the values enable, its templates, and .Values.
func (c *Chart) prepare(req Request) (*chart.Chart, *engine.Set, map[string]any, error) {
	if req.Defaults == nil {
		req.Defaults = c.Defaults
	}
	if plain(c.loaded) {
		values, err := withDefaults(c.loaded, req.Defaults, req.Values)
		return c.loaded, c.Templates, values, err
	}
	loaded, err := c.load()
	if err != nil {
		return nil, nil, nil, err
	}
	loaded.Values = req.Defaults
	if err := chartutil.ProcessDependenciesWithMerge(loaded, req.Values); err != nil {
		return nil, nil, nil, err
	}
	values, err := chartutil.CoalesceValues(loaded, req.Values)
	if err != nil {
		return nil, nil, nil, err
	}
	templates, err := parse(loaded)
	return loaded, templates, values, err
}

func execute(loaded *chart.Chart, templates *engine.Set, values map[string]any, req Request, file *atomic.Value) (*Result, error) {
	capabilities, err := req.capabilities(loaded)
	if err != nil {
		return nil, err
	}
	tops := map[*chart.Chart]map[string]any{}
	top := topOf(loaded, req.Version, values, tops)
	release := map[string]any{
		"Name": req.Name, "Namespace": req.Namespace, "Service": "Helm",
		"IsUpgrade": req.Upgrade, "IsInstall": !req.Upgrade, "Revision": max(1, req.Revision),
	}
	for _, top := range tops {
		top["Release"], top["Capabilities"] = release, capabilities
	}
	run, files := templates.NewRun(req.Engine), map[string]string{}
	for _, s := range sources(loaded) {
		if s.partial() {
			continue
		}
		tops[s.chart]["Template"] = map[string]any{"Name": s.name, "BasePath": path.Join(s.chart.ChartFullPath(), "templates")}
		file.Store(s.name)
		text, err := run.Execute(s.name, tops[s.chart])
		if err != nil {
			return nil, err
		} else if !strings.HasSuffix(s.name, "NOTES.txt") {
			files[s.name] = text
		}
	}
	result := &Result{}
	result.Values, _ = top["Values"].(map[string]any)
	result.Manifests, err = manifests(files)
	return result, err
}

// topOf makes the data that the templates of a chart start from, and those of its subcharts.
func topOf(c *chart.Chart, version string, values map[string]any, tops map[*chart.Chart]map[string]any) map[string]any {
	own, subcharts := files{}, map[string]any{}
	for _, f := range c.Files {
		own[f.Name] = f.Data
	}
	for _, sub := range c.Dependencies() {
		inner, _ := values[sub.Name()].(map[string]any)
		subcharts[sub.Name()] = topOf(sub, "", inner, tops)
	}
	if values == nil {
		values = map[string]any{}
	}
	metadata := struct {
		chart.Metadata
		IsRoot bool
	}{*c.Metadata, c.IsRoot()}
	metadata.Version = cmp.Or(version, metadata.Version)
	tops[c] = map[string]any{"Chart": metadata, "Files": own, "Values": values, "Subcharts": subcharts}
	return tops[c]
}

// defaultKubeVersion is what a release of this Helm assumes without a cluster.
const defaultKubeVersion = "v1.33.0"

func (req Request) capabilities(c *chart.Chart) (*chartutil.Capabilities, error) {
	version, err := chartutil.ParseKubeVersion(cmp.Or(req.KubeVersion, defaultKubeVersion))
	if err != nil {
		return nil, fmt.Errorf("invalid kube version %q: %w", req.KubeVersion, err)
	}
	if wanted := c.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, fmt.Errorf("chart requires kubeVersion: %s which is incompatible with Kubernetes %s", wanted, version)
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	capabilities.APIVersions = append(append(chartutil.VersionSet{}, capabilities.APIVersions...), req.APIVersions...)
	return capabilities, nil
}
