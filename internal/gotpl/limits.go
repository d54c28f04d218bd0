package gotpl

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"text/template"
)

// Limits on one run of a template, so that a runaway loop ends in an error.
// They count work and not time, so a template passes everywhere or nowhere.
const (
	// MaxSize is the most bytes of a template's output, or of any value in it.
	MaxSize  = 16 << 20
	maxDepth = 100
	maxTurns = 200_000
	// maxWork is the most bytes that all of a run's function calls may return.
	maxWork = 16 * MaxSize
	// itemSize is what each value counts for, beside its text.
	itemSize = 16
)

var (
	// ErrTooLarge is the error of a template that goes beyond MaxSize.
	ErrTooLarge = fmt.Errorf("it produces more than %d MiB", MaxSize>>20)
	errTooDeep  = fmt.Errorf("it builds a value that contains itself, or nests deeper than %d levels", maxDepth)
	errTooLong  = fmt.Errorf("it loops more than %d times, or computes more than %d MiB in all", maxTurns, maxWork>>20)
)

// run is one execution of a template, and its $.
type run struct {
	Data
	turns, work int
}

// turn counts one turn of a loop.
func turn(r *run) (string, error) {
	if r.turns++; r.turns > maxTurns {
		return "", errTooLong
	}
	return "", nil
}

// measured counts what a function has returned.
func measured(r *run, v any) (any, error) {
	size := 0
	if err := measure(reflect.ValueOf(v), 0, &size); err != nil {
		return nil, err
	}
	if r.work += size; r.work > maxWork {
		return nil, errTooLong
	}
	return v, nil
}

func measure(v reflect.Value, depth int, size *int) (err error) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	*size += itemSize
	switch kind := v.Kind(); {
	case depth > maxDepth:
		return errTooDeep
	case kind == reflect.String:
		*size += v.Len()
	case kind == reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = measure(v.Index(i), depth+1, size)
		}
	case kind == reflect.Map:
		for entries := v.MapRange(); err == nil && entries.Next(); {
			*size += len(entries.Key().String())
			err = measure(entries.Value(), depth+1, size)
		}
	}
	if *size > MaxSize {
		return ErrTooLarge
	}
	return err
}

// bounded returns those of Sprig's functions whose result can be far larger
// than their arguments, made to fail before they allocate it.
func bounded(sprig template.FuncMap) template.FuncMap {
	untilStep, seq := sprig["untilStep"].(func(int, int, int) []int), sprig["seq"].(func(...int) string)
	indenter := func(name string) any {
		indent := sprig[name].(func(int, string) string)
		return func(spaces int, text string) (string, error) {
			return within(float64(spaces), strings.Count(text, "\n")+1, func() string { return indent(spaces, text) })
		}
	}
	steps := func(start, stop, step int) ([]int, error) {
		count := math.Abs((float64(stop) - float64(start)) / float64(step))
		if step == 0 {
			count = 0
		} else if max(start, stop, step) > math.MaxInt/2 || min(start, stop, step) < math.MinInt/2 {
			count = math.Inf(1) // Sprig's counter would wrap around
		}
		return within(count, itemSize, func() []int { return untilStep(start, stop, step) })
	}
	return template.FuncMap{
		"indent":    indenter("indent"),
		"nindent":   indenter("nindent"),
		"untilStep": steps,
		"until":     func(n int) ([]int, error) { return steps(0, n, 1|n>>63) },
		"seq": func(bounds ...int) (string, error) {
			span := 0.0
			for _, b := range bounds {
				span += math.Abs(float64(b))
			}
			return within(span, itemSize, func() string { return seq(bounds...) })
		},
		"repeat": func(count int, text string) (string, error) {
			return within(float64(count), len(text), func() string { return strings.Repeat(text, count) })
		},
		"replace": func(old, with, text string) (string, error) {
			return within(float64(strings.Count(text, old)), len(with), func() string { return strings.ReplaceAll(text, old, with) })
		},
	}
}

// within builds count things of a size, if they fit.
func within[T any](count float64, size int, build func() T) (v T, err error) {
	if count*float64(size) > MaxSize {
		return v, ErrTooLarge
	}
	return build(), nil
}

type boundedBuilder struct{ text strings.Builder }

func (b *boundedBuilder) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > MaxSize {
		return 0, ErrTooLarge
	}
	return b.text.Write(p)
}
