package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template/parse"

	"coppice.dev/coppice/internal/helm/codec"
)

// program is a compiled template.
type program struct {
	name  string
	slots int
	body  statement
	// result is set if the template ends by printing it with toJson. body then
	// stops short of that, and trailer is the blank text after it.
	result  expression
	trailer string
}

// flow is how a statement ended.
type flow uint8

const (
	onward flow = iota
	breaks
	continues
)

type statement func(r *Run, dot any) flow

const (
	noValue   = "<no value>"
	jsonSpace = " \t\r\n"
)

// compiler gives each variable a slot in its template's frame.
type compiler struct {
	tree  *parse.Tree
	scope []variable
	slots int
	// read holds the slots that something reads. It is whole once the template is compiled.
	read map[int]bool
}

type variable struct {
	name string
	slot int
}

func compile(tree *parse.Tree) *program {
	c := &compiler{tree: tree, read: map[int]bool{}}
	c.declare("$")
	p := &program{name: tree.Name}
	nodes, result, trailer := splitResult(tree.Root.Nodes)
	if p.body = c.sequence(nodes); result != nil {
		p.result, p.trailer = c.commands(result), trailer
	}
	p.slots = c.slots
	return p
}

// splitResult takes a final {{ … | toJson }} off a template.
func splitResult(nodes []parse.Node) (body []parse.Node, result []*parse.CommandNode, trailer string) {
	for i, node := range slices.Backward(nodes) {
		if text, ok := node.(*parse.TextNode); ok && strings.Trim(string(text.Text), jsonSpace) == "" {
			trailer = string(text.Text) + trailer
			continue
		}
		if action, ok := node.(*parse.ActionNode); ok && len(action.Pipe.Decl) == 0 {
			if cmds := action.Pipe.Cmds; len(cmds) > 1 && isBare(cmds[len(cmds)-1], "toJson") {
				return nodes[:i], cmds[:len(cmds)-1], trailer
			}
		}
		break
	}
	return nodes, nil, ""
}

func (c *compiler) declare(name string) int {
	c.scope = append(c.scope, variable{name, c.slots})
	c.slots++
	return c.slots - 1
}

// slot returns the slot of a variable, or -1. The parser lets an assignment to an unknown one through.
func (c *compiler) slot(name string) int {
	for _, v := range slices.Backward(c.scope) {
		if v.name == name {
			return v.slot
		}
	}
	return -1
}

func (c *compiler) place(node parse.Node) *place { return &place{c.tree, node} }

func (c *compiler) list(list *parse.ListNode) statement {
	if list == nil {
		return func(*Run, any) flow { return onward }
	}
	defer c.closeScope(len(c.scope))
	return c.sequence(list.Nodes)
}

func (c *compiler) closeScope(size int) { c.scope = c.scope[:size] }

func (c *compiler) sequence(nodes []parse.Node) statement {
	statements := make([]statement, len(nodes))
	for i, node := range nodes {
		statements[i] = c.statement(node)
	}
	if len(statements) == 1 {
		return statements[0]
	}
	return func(r *Run, dot any) flow {
		for _, s := range statements {
			if f := s(r, dot); f != onward {
				return f
			}
		}
		return onward
	}
}

func (c *compiler) statement(node parse.Node) statement {
	switch n := node.(type) {
	case *parse.TextNode:
		return func(r *Run, _ any) flow {
			r.out = append(r.out, n.Text...)
			return onward
		}
	case *parse.ActionNode:
		if last := n.Pipe.Cmds[len(n.Pipe.Cmds)-1]; len(n.Pipe.Decl) == 1 && !n.Pipe.IsAssign && isCallOf(last, "include") {
			return c.storedInclude(n.Pipe)
		}
		pipe, prints := c.pipe(n.Pipe), len(n.Pipe.Decl) == 0
		return func(r *Run, dot any) flow {
			if v := pipe(r, dot); prints {
				r.print(v)
			}
			return onward
		}
	case *parse.IfNode:
		return c.branch(&n.BranchNode, false)
	case *parse.WithNode:
		return c.branch(&n.BranchNode, true)
	case *parse.RangeNode:
		return c.loop(n)
	case *parse.TemplateNode:
		data, at := expression(func(*Run, any) any { return nil }), c.place(n)
		if n.Pipe != nil {
			data = c.pipe(n.Pipe)
		}
		return func(r *Run, dot any) flow {
			v := data(r, dot)
			r.at = at
			r.write(r.find(n.Name).compiled(), v)
			return onward
		}
	case *parse.BreakNode:
		return func(*Run, any) flow { return breaks }
	case *parse.ContinueNode:
		return func(*Run, any) flow { return continues }
	}
	return c.list(nil)
}

// storedInclude compiles {{ $v := … include … }}. If nothing reads $v, the text is not needed, and a helper will do.
func (c *compiler) storedInclude(pipe *parse.PipeNode) statement {
	var slot int
	include := *functions()["include"]
	include.quick = two(func(r *Run, name string, data any) any {
		if helper := r.opts.Unread[name]; helper != nil && !r.local && !c.read[slot] {
			if _, ok := helper(r, data); ok {
				return ""
			}
		}
		return r.Include(name, data)
	})
	before, last := pipe.Cmds[:len(pipe.Cmds)-1], pipe.Cmds[len(pipe.Cmds)-1]
	piped, call := c.commands(before), c.call(&include, last, last.Args[1:], len(before) > 0)
	slot = c.declare(pipe.Decl[0].Ident[0])
	return func(r *Run, dot any) flow {
		text := call(r, dot, piped(r, dot))
		r.vars[r.base+slot] = text
		return onward
	}
}

func (c *compiler) branch(n *parse.BranchNode, movesDot bool) statement {
	defer c.closeScope(len(c.scope))
	condition, then, otherwise := c.pipe(n.Pipe), c.list(n.List), c.list(n.ElseList)
	return func(r *Run, dot any) flow {
		switch v := condition(r, dot); {
		case !Truth(v):
			return otherwise(r, dot)
		case movesDot:
			return then(r, v)
		}
		return then(r, dot)
	}
}

func (c *compiler) loop(n *parse.RangeNode) statement {
	defer c.closeScope(len(c.scope))
	over, at := c.pipe(n.Pipe), c.place(n.Pipe)
	var slots []int
	for _, v := range n.Pipe.Decl {
		slots = append(slots, c.slot(v.Ident[0]))
	}
	body, otherwise := c.list(n.List), c.list(n.ElseList)
	return func(r *Run, dot any) flow {
		v, empty := r.Whole(over(r, dot)), true
		r.at = at
		r.each(v, len(slots) > 1, func(key, item any) bool {
			if empty = false; item == nil {
				item = null
			}
			if len(slots) > 0 {
				r.vars[r.base+slots[0]] = key
				r.vars[r.base+slots[len(slots)-1]] = item
			}
			r.turn()
			return body(r, item) != breaks
		})
		if !empty {
			return onward
		}
		// As in text/template, a break in the else ends this loop, and not the one around it.
		if f := otherwise(r, dot); f == continues {
			return f
		}
		return onward
	}
}

// each visits what a range does. A map's entries are those that it had at the start.
func (r *Run) each(v any, keyed bool, visit func(key, item any) bool) {
	var keys, items []any
	switch v := v.(type) {
	case nil:
	case []any:
		items = v
	case map[string]any:
		for _, key := range codec.SortedKeys(v) {
			keys, items = append(keys, key), append(items, v[key])
		}
	default:
		switch value := reflect.Indirect(reflect.ValueOf(v)); {
		case value.CanInt() && !keyed:
			for i := range value.Seq() {
				if !visit(nil, i.Interface()) {
					break
				}
			}
		case value.Kind() == reflect.Slice || value.Kind() == reflect.Array:
			for i := range value.Len() {
				items = append(items, value.Index(i).Interface())
			}
		case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
			for _, key := range slices.SortedFunc(value.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
				keys, items = append(keys, key.Interface()), append(items, value.MapIndex(key).Interface())
			}
		default:
			r.errorf("range can't iterate over %v", v)
		}
	}
	for i, item := range items {
		key := any(i)
		if keys != nil {
			key = keys[i]
		}
		if !visit(key, item) {
			break
		}
	}
}

func (r *Run) print(v any) {
	switch t := v.(type) {
	case string:
		r.out = append(r.out, t...)
		r.tick()
		return
	case nil:
		v = noValue
	case fmt.Stringer, error:
	default:
		if value := reflect.ValueOf(v); value.Kind() == reflect.Pointer && !value.IsNil() {
			v = value.Elem().Interface()
		}
	}
	r.out = fmt.Append(r.out, r.printable(r.Whole(v)))
	r.tick()
}
