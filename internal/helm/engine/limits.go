package engine

import (
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
)

// Limits of one run. The first is Helm's. Options.Stop covers time, and memory as a whole.
const (
	maxNesting = 1000
	// maxSize is the most bytes of all output, or of any one value.
	maxSize  = 32 << 20
	maxTurns = 20_000_000
	// maxItems is the most values in what is set or merged.
	maxItems = maxSize / limit.ItemSize
)

// tick ends a run that has gone past a limit.
func (r *Run) tick() {
	if r.printed+len(r.out) > maxSize {
		r.within(limit.TooLarge(maxSize))
	}
	r.within(r.opts.Stop.Err())
}

// turn counts one turn of a loop.
func (r *Run) turn() {
	if r.turns++; r.turns > maxTurns {
		r.errorf("the templates loop more than %d times in all", maxTurns)
	}
	r.tick()
}

// within ends the run if err is not nil.
func (r *Run) within(err error) {
	if err != nil {
		r.errorf("%v", err)
	}
}

// sized returns a function's result, unless it is a text that is too long.
func (r *Run) sized(v any) any {
	if text, _ := v.(string); len(text) > maxSize {
		r.within(limit.TooLarge(maxSize))
	}
	r.within(r.opts.Stop.Err())
	return v
}

// printable returns v, unless printing it would pass a limit.
func (r *Run) printable(v any) any {
	_, err := limit.Measure(v, maxSize)
	r.within(err)
	return v
}

func (r *Run) json(v any) string {
	text, err := codec.JSONWithin(v, maxSize)
	r.within(err)
	return text
}

func (r *Run) yaml(v any) string {
	text, err := codec.YAMLWithin(v, maxSize)
	r.within(err)
	return text
}

// guardAll gives each function its guard, but those that count as they write, which costs less.
func guardAll(all map[string]*function) {
	for name, f := range all {
		f.guard = limit.GuardOf(name)
	}
	all["toJson"].guard, all["toYaml"].guard = nil, nil
	all["toYaml"].quick = one(func(r *Run, v any) any { return r.yaml(v) })
	all["fromYaml"].guard = nil
	all["fromYaml"].quick = one(func(r *Run, text string) any {
		m, err := codec.ReadYAML(text)
		if limit.Passed(err) {
			r.within(err)
		} else if err != nil {
			m["Error"] = err.Error()
		}
		return m
	})
}
