package engine

import (
	"fmt"
	"reflect"
	"strings"
	texttemplate "text/template"
	"text/template/parse"

	"coppice.dev/coppice/internal/limit"
)

// function is something that a template can call.
type function struct {
	name string
	// quick handles the usual arguments, which it must not keep. It may be nil.
	quick func(r *Run, args []any) (result any, ok bool)
	// general is the Go function for all others. text/template's own have none.
	general reflect.Value
	// shallow is set if it looks at no key of a map among its arguments, or says which.
	shallow bool
	// guard may be nil.
	guard limit.Guard
}

// parameter returns the type of an argument, or nil if any will do.
func (f *function) parameter(i int) reflect.Type {
	if !f.general.IsValid() {
		return nil
	}
	if t := parameter(f.general.Type(), i); t != nil && t.Kind() != reflect.Interface {
		return t
	}
	return nil
}

func parameter(function reflect.Type, i int) reflect.Type {
	switch last := function.NumIn() - 1; {
	case function.IsVariadic() && i >= last:
		return function.In(last).Elem()
	case i <= last:
		return function.In(i)
	}
	return nil
}

func (c *compiler) call(f *function, node parse.Node, nodes []parse.Node, piped bool) command {
	args, typed, at := make([]expression, len(nodes)), make([]reflect.Type, len(nodes)), c.place(node)
	for i, n := range nodes {
		typed[i] = f.parameter(i)
		args[i] = c.argument(n, typed[i])
	}
	if f.name == "set" && !piped && c.reloadsValues(nodes) {
		args[2] = reloading(args[2])
	}
	if (f.name == "and" || f.name == "or") && (len(args) > 0 || piped) {
		return shortCircuit(f.name == "or", args, piped)
	}
	return func(r *Run, dot, last any) any {
		start := len(r.args)
		for i, arg := range args {
			v := arg(r, dot)
			if _, isNull := v.(nullValue); isNull {
				if v = nil; typed[i] != nil {
					r.at = at
					r.errorf("wrong type for value; expected %s; got interface {}", typed[i])
				}
			}
			r.args = append(r.args, v)
		}
		if piped {
			r.args = append(r.args, last)
		}
		r.at = at
		result := r.sized(r.call(f, r.args[start:]))
		r.args = r.args[:start]
		return result
	}
}

// argument compiles an argument. A number that is written out takes the type of its parameter.
func (c *compiler) argument(node parse.Node, want reflect.Type) expression {
	if n, ok := node.(*parse.NumberNode); ok && want != nil {
		switch zero := reflect.Zero(want); {
		case n.IsInt && (zero.CanInt() || zero.CanUint()):
			return constant(reflect.ValueOf(n.Int64).Convert(want).Interface())
		case n.IsFloat && zero.CanFloat():
			return constant(reflect.ValueOf(n.Float64).Convert(want).Interface())
		}
	}
	return c.operand(node)
}

func shortCircuit(stopAt bool, args []expression, piped bool) command {
	return func(r *Run, dot, last any) (v any) {
		for _, arg := range args {
			if v = arg(r, dot); Truth(v) == stopAt {
				return v
			}
		}
		if piped {
			return last
		}
		return v
	}
}

func (r *Run) call(f *function, args []any) any {
	if !f.shallow {
		for _, arg := range args {
			r.Whole(arg)
		}
	}
	if f.guard != nil {
		r.within(f.guard(args, maxSize))
	}
	if f.quick != nil {
		if result, ok := f.quick(r, args); ok {
			return result
		}
	}
	if f.general.IsValid() {
		return r.reflectCall(f.name, f.general, args)
	}
	return r.builtin(f.name, args)
}

func (r *Run) reflectCall(name string, function reflect.Value, args []any) any {
	t := function.Type()
	if t.IsVariadic() && len(args) < t.NumIn()-1 {
		r.errorf("wrong number of args for %s: want at least %d got %d", name, t.NumIn()-1, len(args))
	} else if !t.IsVariadic() && len(args) != t.NumIn() {
		r.errorf("wrong number of args for %s: want %d got %d", name, t.NumIn(), len(args))
	}
	values := make([]reflect.Value, len(args))
	for i, arg := range args {
		values[i] = r.convert(settled(arg), parameter(t, i))
	}
	results := r.guarded(name, function, values)
	if len(results) == 0 {
		r.errorf("%s returns nothing", name)
	} else if len(results) == 2 && !results[1].IsZero() {
		r.errorf("error calling %s: %v", name, results[1].Interface())
	}
	return settled(held(results[0]))
}

func (r *Run) guarded(name string, function reflect.Value, args []reflect.Value) []reflect.Value {
	defer func() {
		if cause := recover(); cause != nil {
			r.errorf("error calling %s: %v", name, cause)
		}
	}()
	return function.Call(args)
}

func (r *Run) convert(arg any, want reflect.Type) reflect.Value {
	v := reflect.ValueOf(arg)
	switch kind := want.Kind(); {
	case arg == nil && (kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Pointer):
		return reflect.Zero(want)
	case arg == nil:
		r.errorf("invalid value; expected %s", want)
	case v.Kind() == reflect.Pointer && !v.IsNil() && !v.Type().AssignableTo(want) && v.Type().Elem().AssignableTo(want):
		return v.Elem()
	case !v.Type().AssignableTo(want):
		r.errorf("wrong type for value; expected %s; got %T", want, arg)
	}
	return v
}

// builtin has text/template call one of its own functions, which it does not export.
func (r *Run) builtin(name string, args []any) (result any) {
	var call strings.Builder
	for i := range args {
		fmt.Fprintf(&call, " (index . %d)", i)
	}
	keep := func(v any) string {
		result = v
		return ""
	}
	t, err := texttemplate.New("").Funcs(texttemplate.FuncMap{"keep": keep}).Parse("{{keep (" + name + call.String() + ")}}")
	if err == nil {
		err = t.Execute(&call, args)
	}
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), ">: ")
		r.errorf("%s", cause)
	}
	return result
}
