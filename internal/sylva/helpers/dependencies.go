package helpers

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
)

// closure finds all that a unit depends on, directly or not. The chart's
// templates also return a trace in no fixed order, which nothing reads.
type closure[Answer any] struct {
	run *engine.Run
	top any
	// known holds the answers so far, by unit. It is the caller's.
	known map[string]any
}

// newClosure reads the arguments that all versions share.
func newClosure[Answer any](r *engine.Run, data any) (c closure[Answer], unit string, ignored []any, ok bool) {
	args, _ := data.([]any)
	if len(args) != 4 {
		return c, "", nil, false
	}
	c.run, c.top = r, args[0]
	unit, _ = args[1].(string)
	ignored, ok = args[2].([]any)
	c.known, _ = args[3].(map[string]any)
	for _, answer := range c.known {
		if _, fits := answer.(Answer); !fits {
			ok = false
		}
	}
	return c, unit, ignored, ok && c.known != nil
}

// recalled returns the answer for a unit, if it is known.
func (c closure[Answer]) recalled(unit string) (Answer, bool) {
	if unit == "" {
		c.run.Fail("unit name nil/empty")
	}
	answer, ok := c.known[unit].(Answer)
	return answer, ok
}

// direct visits the units that one depends on itself, unless they are ignored by then.
func (c closure[Answer]) direct(unit string, ignored *[]any, visit func(string)) {
	declared := c.run.IncludeData("unit-def", []any{c.top, unit})["depends_on"]
	if declared == nil {
		return
	}
	conditions, _ := c.run.IncludeData(interpretTemplate, []any{c.top, declared})["result"].(map[string]any)
	if _, isMap := declared.(map[string]any); !isMap {
		c.run.Fail("wrong type for value; expected map[string]interface {}: units.%s.depends_on is no map", unit)
	}
	for _, name := range codec.SortedKeys(conditions) {
		if !slices.Contains(*ignored, any(name)) && c.run.Include("interpret-for-test", []any{c.top, conditions[name]}) != "" {
			visit(name)
		}
	}
}

// eachDependencyOnce is the version that skips a unit once it has been seen, and leaves circles to its caller.
func eachDependencyOnce(r *engine.Run, data any) (map[string]any, bool) {
	c, unit, ignored, ok := newClosure[[]any](r, data)
	if !ok {
		return nil, false
	}
	var walk func(unit string, seen []any) []any
	walk = func(unit string, seen []any) (found []any) {
		if answer, ok := c.recalled(unit); ok {
			return answer
		}
		seen = slices.Clip(seen)
		c.direct(unit, &seen, func(name string) {
			seen = append(seen, name)
			below := walk(name, seen)
			found, seen = append(append(found, name), below...), append(seen, below...)
		})
		return found
	}
	return map[string]any{"result": append([]any{}, walk(unit, ignored)...)}, true
}

// paths is a unit's dependencies, each followed by its own. Written out, that is
// hundreds of thousands of names. Only this version's helpers read the caller's
// map of answers, so it holds these.
type paths struct {
	names []string
	below []*paths
}

func (p *paths) writeOut(names []any) []any {
	for i, name := range p.names {
		names = p.below[i].writeOut(append(names, name))
	}
	return names
}

func findPaths(r *engine.Run, data any) (*paths, bool) {
	c, unit, ignored, ok := newClosure[*paths](r, data)
	if !ok {
		return nil, false
	}
	var walk func(unit string, trail []string) *paths
	walk = func(unit string, trail []string) *paths {
		found, ok := c.recalled(unit)
		if trail = append(trail, unit); slices.Index(trail, unit) < len(trail)-1 {
			r.Fail("unit %s is involved in a circular dependency:\n%s", unit, strings.Join(trail, " -> "))
		} else if ok {
			return found
		}
		found = &paths{}
		c.direct(unit, &ignored, func(name string) {
			found.names, found.below = append(found.names, name), append(found.below, walk(name, trail))
		})
		r.Set(c.known, unit, found)
		return found
	}
	return walk(unit, nil), true
}

// everyPathOfDependencies is the version that lists a unit once for each way to it, and fails on a circle.
func everyPathOfDependencies(r *engine.Run, data any) (map[string]any, bool) {
	found, ok := findPaths(r, data)
	if !ok {
		return nil, false
	}
	return map[string]any{"result": found.writeOut([]any{})}, true
}

// noCircleOfDependencies is that version, called only for its failure.
func noCircleOfDependencies(r *engine.Run, data any) (map[string]any, bool) {
	_, ok := findPaths(r, data)
	return nil, ok
}
