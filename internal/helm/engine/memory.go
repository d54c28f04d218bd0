package engine

import (
	"reflect"
	"slices"
	"unicode/utf8"
	"unsafe"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
)

// memory keeps the results of templates that are called as (tuple $ "name").
//
// A result is kept if the template used no clock or randomness and changed
// nothing that outlives it, and only until something that it could have read
// changes. The scratch keys of .Values change all the time, so they are followed
// one by one: a result is not kept if it read one that it had not set itself,
// and what it set is set again when it is recalled.
type memory struct {
	top, values map[string]any
	results     map[question]*answer
	// encoded holds the top-level values as JSON. Templates hash all of .Values again and again.
	encoded map[string]string
	// shared holds every map that can be reached from top. It is nil until a result is wanted.
	shared map[unsafe.Pointer]bool
	// untouched is set while .Values are as JSON gave them, and reloading while they are about to be replaced.
	untouched, reloading bool
	// clock counts events. impure is the last one that no kept result may span.
	clock, impure int
	// written is when each scratch key was last set, and oldest the earliest of those times that was read.
	written map[string]int
	oldest  int
}

type form bool

const asText, asData form = false, true

type question struct {
	program *program
	form    form
	name    string
}

type answer struct {
	result any
	sets   map[string]any
}

func address(m map[string]any) unsafe.Pointer { return reflect.ValueOf(m).UnsafePointer() }

func same(v any, m map[string]any) bool {
	other, ok := v.(map[string]any)
	return ok && m != nil && address(other) == address(m)
}

func (m *memory) attach(top map[string]any) {
	if !same(top, m.top) {
		*m = memory{top: top, results: map[question]*answer{}, encoded: map[string]string{}, written: map[string]int{}}
		m.values, _ = top["Values"].(map[string]any)
	}
}

// IsTop reports whether v is the data that the file being rendered was given.
func (r *Run) IsTop(v any) bool { return same(v, r.top) }

func (r *Run) recall(p *program, f form, data any, compute func() any) any {
	args, _ := data.([]any)
	if len(args) != 2 || r.local || !slices.Contains(r.opts.Remember, p.name) || !r.IsTop(args[0]) {
		return compute()
	}
	name, ok := args[1].(string)
	if !ok {
		return compute()
	}
	q := question{p, f, name}
	if a := r.results[q]; a != nil {
		for key, v := range a.sets {
			r.Set(r.values, key, v)
		}
		return codec.Copy(a.result)
	}
	r.follow()
	r.clock++
	start, outer := r.clock, r.oldest
	r.oldest = start
	a := &answer{result: compute()}
	if r.impure < start && r.oldest >= start {
		for key, at := range r.written {
			if at >= start {
				if a.sets == nil {
					a.sets = map[string]any{}
				}
				a.sets[key] = r.values[key]
			}
		}
		r.results[q] = &answer{result: codec.Copy(a.result), sets: a.sets}
	}
	r.oldest = min(r.oldest, outer)
	return a.result
}

// follow starts to notice the changes that would outdate what is kept.
func (m *memory) follow() {
	if m.shared == nil {
		m.shared = map[unsafe.Pointer]bool{}
		m.share(m.top)
	}
}

func (m *memory) share(v any) {
	switch v := v.(type) {
	case map[string]any:
		if at := address(v); !m.shared[at] {
			m.shared[at] = true
			for _, f := range v {
				m.share(f)
			}
		}
	case []any:
		for _, item := range v {
			m.share(item)
		}
	}
}

// taint keeps the results being computed from being kept.
func (m *memory) taint() {
	m.clock++
	m.impure = m.clock
}

func (m *memory) forget() {
	m.taint()
	m.untouched = false
	clear(m.results)
	clear(m.encoded)
}

// reads notes that a key of a map is read.
func (r *Run) reads(m map[string]any, key string) {
	if key == "Template" && same(m, r.top) {
		r.taint() // it changes from file to file
	} else if slices.Contains(r.opts.Scratch, key) && same(m, r.values) {
		r.oldest = min(r.oldest, r.written[key])
	}
}

// Whole notes that all of v may be read, and returns it.
func (r *Run) Whole(v any) any {
	if items, _ := v.([]any); r.IsTop(v) || slices.ContainsFunc(items, r.IsTop) {
		r.taint()
	}
	r.holds(v)
	return v
}

// holds notes that v is put in a list or a map, where reads of .Values can no longer be told.
func (r *Run) holds(v any) {
	if same(v, r.values) {
		for _, key := range r.opts.Scratch {
			r.reads(r.values, key)
		}
	}
}

// Set is the function set. A helper must change no map of its caller's in any other way.
func (r *Run) Set(m map[string]any, key string, v any) {
	if old, _ := m[key].(map[string]any); same(v, old) {
		return
	} else if r.contains(v, m) {
		r.errorf("the map would be one that holds itself")
	}
	text, isText := v.(string)
	replacesValues := key == "Values" && r.IsTop(m)
	if isText && utf8.ValidString(text) && slices.Contains(r.opts.Scratch, key) && same(m, r.values) {
		r.clock++
		r.written[key] = r.clock
	} else if r.shared[address(m)] {
		if old, had := m[key]; !had || !codec.Equal(old, v) {
			r.forget()
		}
		if r.untouched = false; !replacesValues {
			r.share(v)
		}
	}
	if m[key] = v; replacesValues {
		r.values, _ = v.(map[string]any)
		if r.shared != nil {
			// The old values must not be kept alive.
			clear(r.shared)
			r.share(r.top)
		}
	}
}

// maxDepth is far more than values nest, unless they hold themselves.
const maxDepth = 1000

// contains reports whether m is inside v, or v goes on for ever. Nothing could print or copy either.
func (r *Run) contains(v any, m map[string]any) bool {
	r.visited = 0
	return r.reaches(v, m, 0)
}

func (r *Run) reaches(v any, m map[string]any, depth int) bool {
	if r.visited++; r.visited > maxItems {
		r.within(limit.TooLarge(maxSize))
	}
	switch v := v.(type) {
	case map[string]any:
		if r.IsTop(v) {
			return false // charts do keep $ inside $, and do not print it
		} else if depth > maxDepth || same(v, m) {
			return true
		}
		for _, f := range v {
			if r.reaches(f, m, depth+1) {
				return true
			}
		}
	case []any:
		return depth > maxDepth || slices.ContainsFunc(v, func(item any) bool { return r.reaches(item, m, depth+1) })
	}
	return false
}

func (r *Run) unset(m map[string]any, key string) {
	if _, had := m[key]; had && r.shared[address(m)] {
		r.forget()
	}
	delete(m, key)
}

// merging runs one of the merge functions, which may write to any map inside any of their arguments but the last.
func (r *Run) merging(args []any, merge func() any) any {
	var exposed []map[string]any
	var find func(v any)
	find = func(v any) {
		m, _ := v.(map[string]any)
		if m != nil && r.shared[address(m)] {
			exposed = append(exposed, m)
			return
		}
		for _, f := range m {
			find(f)
		}
	}
	for _, arg := range args[:max(0, len(args)-1)] {
		find(arg)
	}
	before := make([]any, len(exposed))
	for i, m := range exposed {
		before[i] = codec.Copy(m)
	}
	result := merge()
	if r.contains(result, nil) {
		r.errorf("the merged map is one that holds itself")
	}
	for i, m := range exposed {
		if !codec.Equal(before[i], m) {
			r.forget()
		}
	}
	// What was merged in may now be reached from top.
	for _, m := range exposed {
		r.untouched = false
		r.reshare(m)
	}
	return result
}

func (m *memory) reshare(fields map[string]any) {
	m.shared[address(fields)] = true
	for _, f := range fields {
		if inner, ok := f.(map[string]any); ok {
			m.reshare(inner)
		} else {
			m.share(f)
		}
	}
}
