package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
)

// Helper is Go code that stands in for a named template. It gives what
// `include NAME data | fromJson` would, or nil if no result is
// needed. If it declines, the template runs.
type Helper func(r *Run, data any) (result map[string]any, ok bool)

// Options are a run's inputs beside its data.
type Options struct {
	// Lookup is the function lookup. Without it, nothing is found.
	Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)
	// Pin fixes the clock and all randomness, unless it is 0. Each of 1 to 9 fixes them differently.
	Pin int
	// Reverse gives keys and values in the opposite order, which is as likely in Helm.
	Reverse bool
	// Helpers stand in for the templates that print JSON, Silent for those that
	// print nothing, and Unread for those whose text goes into a variable that nothing reads.
	Helpers, Silent, Unread map[string]Helper
	// Remember names the templates whose results are worth keeping.
	Remember []string
	// Scratch names the keys of .Values that templates use as variables.
	Scratch []string
	// Missed is told of each key that a template reads and a map lacks.
	Missed func(key string, in map[string]any)
	// Stop ends the run once it has an error. It may be nil.
	Stop *limit.Signal
	// MaxTime replaces the limit on a rendering's processor time, unless it is 0.
	MaxTime time.Duration
}

// Run is one rendering of a chart, whose templates may change the data that they share.
type Run struct {
	opts Options
	set  *Set
	// named are the templates in scope, and local says that a text given to tpl defined some.
	named map[string]*template
	local bool
	// file is the one being rendered, and inline the innermost text that tpl is running.
	file, inline string
	out          []byte
	// vars holds the variables of every template under way, and base is where the innermost's start.
	vars []any
	base int
	// args holds the arguments of every call under way.
	args []any
	// at is the node being evaluated, and callers those that led to it.
	at      *place
	callers []*place
	// Path is for a helper to say which value it is working on.
	Path []string
	// printed is the size of the files that are done, and visited counts for contains.
	printed, visited, turns int
	// ahead holds the password hashes that were started before their turn.
	ahead map[[2]string]chan any
	memory
}

// NewRun starts a rendering.
func (s *Set) NewRun(opts Options) *Run {
	return &Run{opts: opts, set: s, named: s.named}
}

// Execute renders a file.
func (r *Run) Execute(name string, top map[string]any) (text string, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			err = cause
		default:
			// Sprig's functions panic on some arguments.
			err = r.failure(fmt.Sprint(cause))
		}
	}()
	r.file = name
	r.attach(top)
	text = withoutNoValue(r.text(r.find(name).compiled(), top))
	r.printed += len(text)
	return text, nil
}

func withoutNoValue(text string) string { return strings.ReplaceAll(text, noValue, "") }

func (r *Run) find(name string) *template {
	t := r.named[name]
	if t == nil {
		r.errorf("no template %q", name)
	}
	return t
}

// enter starts a template's frame, and returns what leave needs.
func (r *Run) enter(p *program, data any) (base int) {
	if r.tick(); len(r.callers) > 4*maxNesting {
		r.errorf("rendering template has a nested reference name: %s: unable to execute template", p.name)
	}
	r.callers = append(r.callers, r.at)
	base, r.base = r.base, len(r.vars)
	r.vars = slices.Grow(r.vars, p.slots)[:r.base+p.slots]
	r.vars[r.base] = data
	return base
}

func (r *Run) leave(base int) {
	r.vars, r.base = r.vars[:r.base], base
	last := len(r.callers) - 1
	r.at, r.callers = r.callers[last], r.callers[:last]
}

// write runs a template into the output.
func (r *Run) write(p *program, data any) {
	base := r.enter(p, data)
	p.body(r, data)
	if p.result != nil {
		r.out = append(r.out, r.json(r.Whole(p.result(r, data)))...)
		r.out = append(r.out, p.trailer...)
	}
	r.tick()
	r.leave(base)
}

func (r *Run) text(p *program, data any) string {
	start := len(r.out)
	r.write(p, data)
	return r.take(start)
}

func (r *Run) take(start int) string {
	text := string(r.out[start:])
	r.out = r.out[:start]
	return text
}

// data returns what fromJson makes of a template's output.
func (r *Run) data(p *program, data any) map[string]any {
	if p.result == nil {
		return codec.FromJSON(r.text(p, data))
	}
	start, base := len(r.out), r.enter(p, data)
	p.body(r, data)
	result := r.Whole(p.result(r, data))
	r.leave(base)
	if len(bytes.Trim(r.out[start:], jsonSpace)) == 0 {
		copied := result
		if !r.reloading || len(r.callers) != 1 || !r.untouched || !same(result, r.values) {
			copied, _ = codec.ThroughJSON(result)
		}
		if m, ok := copied.(map[string]any); ok {
			r.out = r.out[:start]
			return m
		}
	}
	return codec.FromJSON(r.take(start) + r.json(result) + p.trailer)
}

// Include is the function include.
func (r *Run) Include(name string, data any) string {
	if helper := r.opts.Silent[name]; helper != nil && !r.local {
		if _, ok := helper(r, data); ok {
			return ""
		}
	}
	p := r.find(name).compiled()
	return r.recall(p, asText, data, func() any { return r.text(p, data) }).(string)
}

// IncludeData is `include name data | fromJson`.
func (r *Run) IncludeData(name string, data any) map[string]any {
	if helper := r.opts.Helpers[name]; helper != nil && !r.local {
		if result, ok := helper(r, data); ok {
			return result
		}
	}
	p := r.find(name).compiled()
	return r.recall(p, asData, data, func() any { return r.data(p, data) }).(map[string]any)
}

// Tpl is the function tpl.
func (r *Run) Tpl(text string, data any) string {
	parsed := r.set.parseInline(text)
	if parsed.err != nil {
		r.errorf("cannot parse the template: %s", strings.TrimPrefix(parsed.err.Error(), "template: "+inlineName+":"))
	}
	if len(parsed.defined) > 0 {
		defer func(named map[string]*template, local bool) { r.named, r.local = named, local }(r.named, r.local)
		r.named, r.local = withDefinitions(r.named, parsed.defined), true
	}
	outer := r.inline
	r.inline = text
	output := r.text(parsed.main.compiled(), data)
	r.inline = outer
	return withoutNoValue(output)
}
