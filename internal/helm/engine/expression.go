package engine

import (
	"reflect"
	"strings"
	texttemplate "text/template"
	"text/template/parse"
)

type expression func(r *Run, dot any) any

// command is a step of a pipeline. piped is the result of the step before, if there is one.
type command func(r *Run, dot, piped any) any

// null is a nil that was just taken from a map or a list. text/template tells it
// from no value at all until a pipeline's step ends: a field of the first is an
// error, and a field of the second is nothing.
var null any = nullValue{}

type nullValue struct{}

func settled(v any) any {
	if _, ok := v.(nullValue); ok {
		return nil
	}
	return v
}

// Truth is what `if` makes of a value.
func Truth(v any) bool {
	switch v := v.(type) {
	case nil, nullValue:
		return false
	case bool:
		return v
	case string:
		return v != ""
	case map[string]any:
		return len(v) > 0
	case []any:
		return len(v) > 0
	}
	truth, _ := texttemplate.IsTrue(v)
	return truth
}

func (c *compiler) pipe(pipe *parse.PipeNode) expression {
	value := c.commands(pipe.Cmds)
	for _, v := range pipe.Decl {
		inner, slot := value, c.slot(v.Ident[0])
		if !pipe.IsAssign {
			slot = c.declare(v.Ident[0])
		} else if slot < 0 {
			return c.mistake(v, "undefined variable: %s", v)
		}
		value = func(r *Run, dot any) any {
			result := inner(r, dot)
			r.vars[r.base+slot] = result
			return result
		}
	}
	return value
}

// mistake is an expression that fails once it is reached.
func (c *compiler) mistake(node parse.Node, format string, args ...any) expression {
	at := c.place(node)
	return func(r *Run, _ any) any {
		r.at = at
		r.errorf(format, args...)
		return nil
	}
}

func isCallOf(cmd *parse.CommandNode, name string) bool {
	id, ok := cmd.Args[0].(*parse.IdentifierNode)
	return ok && id.Ident == name
}

func isBare(cmd *parse.CommandNode, name string) bool {
	return len(cmd.Args) == 1 && isCallOf(cmd, name)
}

func (c *compiler) commands(cmds []*parse.CommandNode) expression {
	var steps []command
	for i := 0; i < len(cmds); i++ {
		if i+1 < len(cmds) && isCallOf(cmds[i], "include") && isBare(cmds[i+1], "fromJson") {
			steps = append(steps, c.call(functions()[includeData], cmds[i], cmds[i].Args[1:], i > 0))
			i++
		} else {
			steps = append(steps, c.command(cmds[i], i > 0))
		}
	}
	return func(r *Run, dot any) (v any) {
		for _, step := range steps {
			v = settled(step(r, dot, v))
		}
		return v
	}
}

func (c *compiler) command(cmd *parse.CommandNode, piped bool) command {
	first, args := cmd.Args[0], cmd.Args[1:]
	if id, ok := first.(*parse.IdentifierNode); ok {
		return c.call(functions()[id.Ident], cmd, args, piped)
	}
	var value expression
	receiver, fields := c.split(first)
	switch {
	case first.Type() == parse.NodeNil:
		value = c.mistake(first, "nil is not a command")
	case len(args) == 0 && !piped:
		value = c.operand(first)
	case len(fields) == 0:
		value = c.mistake(first, "can't give argument to non-function %s", first)
	default:
		return c.method(c.fields(first, receiver, fields[:len(fields)-1]), fields[len(fields)-1], cmd, piped)
	}
	return func(r *Run, dot, _ any) any { return value(r, dot) }
}

// split returns what a node reads fields from, and those fields.
func (c *compiler) split(node parse.Node) (receiver expression, fields []string) {
	switch n := node.(type) {
	case *parse.FieldNode:
		return func(_ *Run, dot any) any { return dot }, n.Ident
	case *parse.ChainNode:
		return c.operand(n.Node), n.Field
	case *parse.VariableNode:
		slot := c.slot(n.Ident[0])
		if slot < 0 {
			return c.mistake(n, "undefined variable: %s", n.Ident[0]), n.Ident[1:]
		}
		c.read[slot] = true
		return func(r *Run, _ any) any { return r.vars[r.base+slot] }, n.Ident[1:]
	}
	return nil, nil
}

func constant(v any) expression { return func(*Run, any) any { return v } }

func (c *compiler) operand(node parse.Node) expression {
	switch n := node.(type) {
	case *parse.DotNode:
		return func(_ *Run, dot any) any { return dot }
	case *parse.NilNode:
		return constant(nil)
	case *parse.BoolNode:
		return constant(n.True)
	case *parse.StringNode:
		return constant(n.Text)
	case *parse.NumberNode:
		isChar, isHex := n.Text[0] == '\'', strings.ContainsAny(n.Text, "xX") && !strings.ContainsAny(n.Text, "pP")
		if n.IsFloat && !isChar && !isHex && strings.ContainsAny(n.Text, ".eEpP") {
			return constant(n.Float64)
		} else if n.IsInt {
			return constant(int(n.Int64))
		}
		return c.mistake(n, "%s overflows int", n.Text)
	case *parse.PipeNode:
		return c.pipe(n)
	case *parse.IdentifierNode:
		call := c.call(functions()[n.Ident], n, nil, false)
		return func(r *Run, dot any) any { return call(r, dot, nil) }
	}
	receiver, fields := c.split(node)
	return c.fields(node, receiver, fields)
}

func (c *compiler) fields(node parse.Node, receiver expression, names []string) expression {
	if len(names) == 0 {
		return receiver
	}
	at := c.place(node)
	return func(r *Run, dot any) any {
		v := receiver(r, dot)
		r.at = at
		for _, name := range names {
			v = r.field(v, name)
		}
		return v
	}
}

func (r *Run) field(receiver any, name string) any {
	switch m := receiver.(type) {
	case map[string]any:
		v, has := m[name]
		if first := name[0]; first == '_' || first == 'T' {
			r.reads(m, name)
		}
		switch {
		case v != nil:
			return v
		case name == "AsMap":
			return m // a method of Helm's .Values
		case !has && r.opts.Missed != nil:
			r.opts.Missed(name, m)
		}
		return null
	case nil:
		return nil
	case nullValue:
		r.errorf("nil pointer evaluating interface {}.%s", name)
	}
	if method := methodOf(receiver, name); method.IsValid() {
		return r.reflectCall(name, method, nil)
	}
	switch value := reflect.Indirect(reflect.ValueOf(receiver)); value.Kind() {
	case reflect.Invalid:
		r.errorf("nil pointer evaluating %T.%s", receiver, name)
	case reflect.Struct:
		if f, ok := value.Type().FieldByName(name); ok && f.IsExported() {
			return held(value.FieldByIndex(f.Index))
		}
	case reflect.Map:
		if value.Type().Key() == reflect.TypeFor[string]() {
			if v := value.MapIndex(reflect.ValueOf(name)); v.IsValid() {
				return held(v)
			}
			return held(reflect.Zero(value.Type().Elem()))
		}
	}
	r.errorf("can't evaluate field %s in type %T", name, receiver)
	return nil
}

// held returns what a field or a function gave. What is addressable keeps the methods of its pointer.
func held(v reflect.Value) any {
	if v.Kind() == reflect.Struct && v.CanAddr() {
		v = v.Addr()
	}
	if result := v.Interface(); result != nil {
		return result
	}
	return null
}

func methodOf(receiver any, name string) reflect.Value {
	return reflect.ValueOf(receiver).MethodByName(name)
}

func (c *compiler) method(receiver expression, name string, cmd *parse.CommandNode, piped bool) command {
	var args []expression
	for _, arg := range cmd.Args[1:] {
		args = append(args, c.operand(arg))
	}
	at := c.place(cmd)
	return func(r *Run, dot, last any) any {
		v := receiver(r, dot)
		if r.at = at; v == nil {
			return nil
		}
		method := methodOf(v, name)
		if !method.IsValid() {
			r.field(v, name)
			r.errorf("%s is not a method but has arguments", name)
		}
		var values []any
		for _, arg := range args {
			values = append(values, arg(r, dot))
		}
		if piped {
			values = append(values, last)
		}
		r.at = at
		return r.reflectCall(name, method, values)
	}
}
