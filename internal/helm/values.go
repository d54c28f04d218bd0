package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/valueschema"
)

// Merge lays values over others as Helm does with -f, and Flux with valuesFiles
// and valuesFrom. A null is a value like any other. The result shares what it can.
func Merge(layers ...map[string]any) map[string]any {
	merged := map[string]any{}
	for _, layer := range layers {
		if len(merged) == 0 {
			maps.Copy(merged, layer)
			continue
		}
		for key, v := range layer {
			low, lowIsMap := merged[key].(map[string]any)
			if high, ok := v.(map[string]any); ok && lowIsMap {
				v = Merge(low, high)
			}
			merged[key] = v
		}
	}
	return merged
}

// coalesce fills in the defaults that values lack. A null removes a default, and stays if there is none.
func coalesce(values, defaults map[string]any) {
	for key, fallback := range defaults {
		v, has := values[key]
		inner, isMap := v.(map[string]any)
		if innerDefaults, ok := fallback.(map[string]any); ok && isMap {
			coalesce(inner, innerDefaults)
		} else if !has {
			values[key] = codec.Copy(fallback)
		} else if v == nil {
			delete(values, key)
		}
	}
}

// plain reports whether a chart's subcharts are the same whatever its values.
func plain(c *chart.Chart) bool {
	return !slices.ContainsFunc(c.Metadata.Dependencies, func(d *chart.Dependency) bool {
		return d.Condition != "" || d.Alias != "" || len(d.Tags)+len(d.ImportValues) > 0
	}) && !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return !plain(sub) })
}

// withDefaults returns a fresh copy of the values that templates see. Helm's own
// code is slow to copy large defaults, so it only gets the subcharts' part.
func withDefaults(c *chart.Chart, defaults, given map[string]any) (map[string]any, error) {
	values, _ := codec.Copy(Merge(given)).(map[string]any)
	parent, shared := *c, map[string]any{}
	parent.Values, defaults = map[string]any{}, maps.Clone(defaults)
	keys := []string{chartutil.GlobalKey}
	for _, sub := range c.Dependencies() {
		keys = append(keys, sub.Name())
	}
	for _, key := range keys {
		if v, has := defaults[key]; has {
			parent.Values[key] = v
		}
		if v, has := values[key]; has {
			shared[key] = v
		}
		delete(defaults, key)
		delete(values, key)
	}
	if c.Metadata.Dependencies != nil {
		merged, err := chartutil.MergeValues(&parent, nil)
		if err != nil {
			return nil, err
		}
		parent.Values = merged
	}
	shared, err := chartutil.CoalesceValues(&parent, shared)
	coalesce(values, defaults)
	maps.Copy(values, shared)
	return values, err
}

// Invalid is the error for values that a chart's schema refuses.
type Invalid struct {
	Chart      string
	Violations []valueschema.Violation
}

func (e *Invalid) Error() string {
	lines := make([]string, len(e.Violations))
	for i, v := range e.Violations {
		name := strings.ReplaceAll(strings.Join(v.Path, "."), ".[", "[")
		lines[i] = fmt.Sprintf("values don't meet the specifications of the schema of %s: %s %s", e.Chart, cmp.Or(name, "the top level"), v.Rule)
	}
	return strings.Join(lines, "\n")
}

// violations checks values against the schemas of a chart and its subcharts.
func (c *Chart) violations(of *chart.Chart, values map[string]any) (found []valueschema.Violation, err error) {
	schema, err := c.schema(of)
	if schema != nil {
		found, err = schema.Check(values)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema of the chart %s is unusable: %w", of.Name(), err)
	}
	for _, sub := range of.Dependencies() {
		subValues, _ := values[sub.Name()].(map[string]any)
		inside, err := c.violations(sub, subValues)
		if err != nil {
			return nil, err
		}
		for _, v := range inside {
			v.Path = slices.Insert(v.Path, 0, sub.Name())
			found = append(found, v)
		}
	}
	return found, nil
}
