// Package helpers is Go code that stands in for the named templates where
// Sylva's chart spends its time. Each stands in only for the versions that it
// was proven against. For any other, the chart's own template runs.
package helpers

import (
	"time"

	"coppice.dev/coppice/internal/helm/engine"
)

// TimeWithout is the limit on a rendering's time when the chart's own templates
// run. They come too near the usual limit for a slower machine to keep it.
const TimeWithout = time.Minute

// helper stands in for the first of some templates, and does the work of the rest.
type helper struct {
	templates []string
	// versions are by fingerprint.
	versions map[string]forms
}

// forms are the ways in which one version can be stood in for. engine.Options explains them.
type forms struct{ data, silent, unread engine.Helper }

func all() []helper {
	return []helper{
		{[]string{interpretTemplate}, map[string]forms{
			"d150b214f9fb3302": {data: interpreter{}.helper},
			"d3c08068869558b0": {data: interpreter{raw: true}.helper},
		}},
		{[]string{"merge-append", "_merge-append"}, map[string]forms{
			"66dd03f6e8be57e4": {silent: mergeAppend},
		}},
		{[]string{"all-unit-dependencies", "_all-unit-dependencies"}, map[string]forms{
			"8a1e2eab6c722239": {data: eachDependencyOnce},
			"201274b596bc77f9": {data: everyPathOfDependencies, unread: noCircleOfDependencies},
		}},
	}
}

// Use says whether Go stands in for one of a chart's templates.
type Use struct {
	Template, Fingerprint string
	Go                    bool
}

// For returns the options that speed up a chart, and what became of each template that has a helper.
func For(chart *engine.Set) (opts engine.Options, uses []Use) {
	opts = engine.Options{
		Helpers: map[string]engine.Helper{}, Silent: map[string]engine.Helper{}, Unread: map[string]engine.Helper{},
		// The engine follows what these read and write, so any version of them will do.
		Remember: []string{"unit-def", "unit-enabled", "kustomization-name"},
		Scratch:  []string{"_unit_name_", "_kustomization_name_"},
	}
	for _, h := range all() {
		use := Use{Template: h.templates[0], Fingerprint: chart.Fingerprint(h.templates...)}
		if use.Fingerprint == "" {
			continue
		}
		var code forms
		if code, use.Go = h.versions[use.Fingerprint]; !use.Go {
			opts.MaxTime = TimeWithout
		}
		opts.Helpers[use.Template], opts.Silent[use.Template], opts.Unread[use.Template] = code.data, code.silent, code.unread
		uses = append(uses, use)
	}
	return opts, uses
}
