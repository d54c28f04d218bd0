package gotpl

import (
	"reflect"
	"strings"
	"time"

	"coppice.dev/coppice/internal/limit"
)

const (
	// MaxSize is the most bytes of a template's output, or of any value in it.
	MaxSize = 16 << 20

	// The rest are for all the templates that share a Budget.
	maxTurns = 1_000_000
	maxWork  = 32 * MaxSize
	maxTime  = 4 * time.Second

	// A slow function is only watched if its arguments are larger than this.
	smallCall = 512
)

// Budget is what some templates may still do together, so that a runaway ends
// in an error. The zero value is whole. It is not safe for concurrent use.
type Budget struct {
	turns, work int
	clock       *limit.Clock
	// running counts the templates under way, and since is when the clock was last told.
	running int
	since   time.Time
}

// Spend counts bytes that were computed or copied for a template.
func (b *Budget) Spend(size int) error {
	if b.work += size; b.work > maxWork {
		return limit.Errorf("the cluster's templates compute more than %d MiB in all", maxWork>>20)
	}
	return b.tick()
}

func (b *Budget) enter() {
	if b.clock == nil {
		b.clock = limit.NewClock(maxTime)
	}
	if b.running++; b.running == 1 {
		b.since = time.Now()
	}
}

func (b *Budget) leave() error {
	err := b.tick()
	b.running--
	return err
}

func (b *Budget) tick() error {
	if b.running == 0 {
		return nil
	}
	elapsed := time.Since(b.since)
	b.since = b.since.Add(elapsed)
	return b.clock.Add(elapsed)
}

// run is one execution of a template, and its $.
type run struct {
	Data
	budget *Budget
}

// turn counts one turn of a loop.
func turn(r *run) (string, error) {
	if r.budget.turns++; r.budget.turns > maxTurns {
		return "", limit.Errorf("the cluster's templates loop more than %d times in all", maxTurns)
	}
	return "", r.budget.tick()
}

// measured counts what a function has returned.
func measured(r *run, v any) (any, error) {
	size, err := limit.Measure(v, MaxSize)
	if err != nil {
		return nil, err
	}
	return v, r.budget.Spend(size)
}

// guarded returns a function that fails before it builds too much, or once it
// has taken too long. It panics with the error, which text/template passes on.
func guarded(name string, function any) any {
	guard, slow, inner := limit.GuardOf(name), limit.Slow(name), reflect.ValueOf(function)
	if guard == nil && !slow {
		return function
	}
	call := inner.Call
	if inner.Type().IsVariadic() {
		call = inner.CallSlice
	}
	return reflect.MakeFunc(inner.Type(), func(in []reflect.Value) []reflect.Value {
		args := flatten(in, inner.Type().IsVariadic())
		work := func() ([]reflect.Value, error) {
			if guard != nil {
				if err := guard(args, MaxSize); err != nil {
					return nil, err
				}
			}
			return call(in), nil
		}
		out, err := watchIf(slow && isLarge(args), work)
		if err != nil {
			panic(err)
		}
		return out
	}).Interface()
}

func isLarge(args []any) bool {
	_, err := limit.Measure(args, smallCall)
	return err != nil
}

func watchIf(watch bool, work func() ([]reflect.Value, error)) ([]reflect.Value, error) {
	if !watch {
		return work()
	}
	return limit.Watch(maxTime, &limit.Signal{}, work)
}

func flatten(in []reflect.Value, variadic bool) (args []any) {
	for i, v := range in {
		if !variadic || i < len(in)-1 {
			args = append(args, v.Interface())
			continue
		}
		for _, item := range v.Seq2() {
			args = append(args, item.Interface())
		}
	}
	return args
}

type boundedBuilder struct{ text strings.Builder }

func (b *boundedBuilder) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > MaxSize {
		return 0, limit.TooLarge(MaxSize)
	}
	return b.text.Write(p)
}
