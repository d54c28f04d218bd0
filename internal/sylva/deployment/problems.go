package deployment

import (
	"errors"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// Where returns the line of the user's that sets a value, or else the chart's.
func (c *Cluster) Where(bootstrap bool, path ...string) values.Position {
	if n := c.Values.At(path...); n != nil && len(path) > 0 {
		return n.Pos
	}
	all := values.Merge(c.Layers(bootstrap)...)
	if len(path) == 0 || all.At(path[0]) == nil {
		return c.input.Home
	}
	return all.Where(path...)
}

// report records a failure of the chart at the value that caused it. It returns any other error.
func (c *Cluster) report(err error, bootstrap bool, problems *values.Problems) error {
	if invalid, ok := errors.AsType[*helm.Invalid](err); ok {
		marked, misspelt := SecretsOf(c.Values).Mark(c.Values), map[string]bool{}
		for _, v := range invalid.Violations {
			hint, path := "", values.Path(v.Path)
			if nearest, ok := c.misspeltUnit(path); ok {
				// The schema would list all that a new unit lacks.
				if !misspelt[path[1]] {
					problems.Errorf(c.Where(bootstrap, path...), "Did you mean "+nearest+"?", "the chart has no unit %s", path[1])
				}
				misspelt[path[1]] = true
				continue
			}
			if v.Known != nil {
				hint = values.Suggest(path[len(path)-1], v.Known)
			}
			what := path.String()
			if n := marked.At(path...); n != nil && n.Kind == values.Scalar && v.Known == nil {
				what += ", which is " + n.Describe() + ","
			}
			problems.Errorf(c.Where(bootstrap, path...), hint, "%s %s", what, v.Rule)
		}
		return nil
	}
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return err
	}
	failure.Value = c.failedTemplate(failure)
	secrets := SecretsOf(c.Values, c.site.Management().Values)
	failure.Cause, failure.Action = secrets.Hide(failure.Cause), secrets.Hide(failure.Action)
	at, hint := c.input.Home, "The chart says so at "+failure.Location+"."
	// The chart evaluates _internal apart, so a path may lack that first key.
	for _, path := range []values.Path{failure.Value, append(values.Path{"_internal"}, failure.Value...)} {
		if len(failure.Value) > 0 && values.Merge(c.Layers(bootstrap)...).At(path...) != nil {
			at, hint = c.Where(bootstrap, path...), "It was evaluating "+path.String()+" for "+c.Namespace+"."
			break
		}
	}
	problems.Errorf(at, hint, "%s", failure.Summary())
	return nil
}

// misspeltUnit returns the chart's unit that is near the one at a path, if that has no content of its own.
func (c *Cluster) misspeltUnit(path values.Path) (nearest string, ok bool) {
	if len(path) != 2 || path[0] != "units" || len(c.Values.At(path...).Pick("repo", "helm_repo_url", "unit_templates").Keys()) > 0 {
		return "", false
	}
	defaults, _ := c.site.Catalog.defaults(c.files(false)) // the chart has been rendered with them
	if release.At(defaults, path...) != nil {
		return "", false
	}
	return values.Nearest(path[1], codec.SortedKeys(release.Map(defaults, "units")))
}

// checkKeys warns of the keys that the schema lets through, though the chart has never heard of them.
func (c *Cluster) checkKeys(problems *values.Problems) {
	defaults, err := c.site.Catalog.defaults(c.files(false))
	if err != nil || problems.Failed() {
		return
	}
	words := c.site.Catalog.words()
	var walk func(path values.Path, n *values.Node, defaults map[string]any)
	walk = func(path values.Path, n *values.Node, defaults map[string]any) {
		closed := sylva.Keys(path...)
		known := slices.Concat(closed, codec.SortedKeys(defaults), c.site.Catalog.Chart.SchemaKeys(path...))
		for _, key := range n.Keys() {
			_, near := values.Nearest(key, known)
			switch {
			case key == osimage.LockKey || n.Kind != values.Map:
			case slices.Contains(known, key) || words.has(key) || !near && len(path) > 0 || closed == nil && hasDigit(key):
				walk(path.Child(key), n.Fields[key], release.Map(defaults, key))
			case len(path) != 1 || path[0] != "units":
				problems.Warnf(n.Fields[key].Pos, values.Suggest(key, known), "nothing in the chart reads %s", path.Child(key))
			}
		}
	}
	walk(nil, c.Values, defaults)
}

// hasDigit tells names such as md1, which are meant to differ from their neighbours by a character.
func hasDigit(key string) bool { return strings.ContainsAny(key, "0123456789") }

// UncheckedCharts names the units whose charts the user gives values to.
func (s *Site) UncheckedCharts() (units []string) {
	for _, c := range s.Clusters {
		for _, name := range c.Values.At("units").Keys() {
			if u := c.Values.At("units", name); u.At("helmrelease_spec", "values") != nil || u.At("helm_secret_values") != nil {
				units = append(units, name)
			}
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}
