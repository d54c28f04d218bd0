package gotpl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"text/template"
	"text/template/parse"
)

// text/template can only walk real maps. So each .a.b becomes a call that
// walks a Lazy, and a Lazy is computed just before anything else would see it.
const (
	fieldFunction = "_field"
	valueFunction = "_value"
)

// Each turn of a loop and each function's result is counted against the run's limits.
const (
	turnFunction    = "_turn"
	measureFunction = "_measure"
)

var errDefine = errors.New("define, block and template cannot be used in a value")

type rewriter struct {
	// functions collects those that the template calls.
	functions template.FuncMap
	err       error
}

func (r *rewriter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			r.pipe(n.Pipe, len(n.Pipe.Decl) > 0)
		case *parse.IfNode:
			r.branch(&n.BranchNode, true)
		case *parse.WithNode:
			r.branch(&n.BranchNode, true)
		case *parse.RangeNode:
			r.branch(&n.BranchNode, false)
			count := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: r.call(turnFunction, root())}
			n.List.Nodes = slices.Insert(n.List.Nodes, 0, parse.Node(count))
		case *parse.TemplateNode:
			r.err = errDefine
		}
	}
}

func (r *rewriter) branch(b *parse.BranchNode, lazy bool) {
	r.pipe(b.Pipe, lazy)
	b.Pipe.Cmds = append(b.Pipe.Cmds, r.call(truthFunction).Cmds[0])
	r.list(b.List)
	r.list(b.ElseList)
}

// pipe rewrites a pipeline, whose result may stay a Lazy only if lazy is set.
func (r *rewriter) pipe(p *parse.PipeNode, lazy bool) {
	if slices.ContainsFunc(p.Decl, func(v *parse.VariableNode) bool { return v.Ident[0] == "$" }) {
		r.err = errors.New("$ cannot be assigned: give the variable a name")
	}
	var commands []*parse.CommandNode
	for i, c := range p.Cmds {
		mayStayLazy := lazy
		if i+1 < len(p.Cmds) {
			mayStayLazy = isAccessor(p.Cmds[i+1])
		}
		name, isCall := c.Args[0].(*parse.IdentifierNode)
		if isCall && i > 0 {
			// What is piped in is the last argument.
			if convert := conversion(name.Ident, len(c.Args)-1); convert != "" {
				commands = append(commands, r.call(convert).Cmds[0])
			}
		}
		commands = append(commands, c)
		if !isCall && len(c.Args) == 1 && i == 0 {
			c.Args[0] = r.operand(c.Args[0], mayStayLazy)
			continue
		}
		for j, arg := range c.Args[1:] {
			c.Args[j+1] = r.operand(arg, isAccessor(c))
		}
		if !isCall {
			r.method(c)
			continue
		}
		r.use(name.Ident)
		for j, arg := range c.Args[1:] {
			c.Args[j+1] = r.converted(name.Ident, j, arg)
		}
		if name.Ident == "include" {
			c.Args = slices.Insert(c.Args, 1, root())
		}
		if isAccessor(c) && !mayStayLazy {
			commands = append(commands, r.call(valueFunction).Cmds[0])
		} else if !isAccessor(c) && !slices.Contains([]string{"include", "and", "or", "not", "eq", "ne"}, name.Ident) {
			commands = append(commands, r.call(measureFunction, root()).Cmds[0])
		}
	}
	p.Cmds = commands
}

// root is $.
func root() parse.Node {
	return &parse.VariableNode{NodeType: parse.NodeVariable, Ident: []string{"$"}}
}

// method handles a call such as (semver .x).Compare $y, whose receiver is no map.
func (r *rewriter) method(c *parse.CommandNode) {
	switch head := c.Args[0].(type) {
	case *parse.ChainNode:
		head.Node = r.operand(head.Node, false)
	case *parse.PipeNode:
		r.pipe(head, false)
	}
}

func (r *rewriter) operand(node parse.Node, lazy bool) parse.Node {
	var read parse.Node
	switch n := node.(type) {
	case *parse.PipeNode:
		r.pipe(n, lazy)
		return n
	case *parse.IdentifierNode:
		r.use(n.Ident)
		return n
	case *parse.DotNode:
		read = n
	case *parse.FieldNode:
		read = r.fields(&parse.DotNode{NodeType: parse.NodeDot}, n.Ident)
	case *parse.VariableNode:
		read = r.fields(&parse.VariableNode{NodeType: parse.NodeVariable, Ident: n.Ident[:1]}, n.Ident[1:])
	case *parse.ChainNode:
		read = r.fields(r.operand(n.Node, true), n.Field)
	default:
		return node
	}
	if lazy {
		return read
	}
	return r.call(valueFunction, read)
}

func (r *rewriter) fields(base parse.Node, keys []string) parse.Node {
	args := []parse.Node{base}
	for _, key := range keys {
		args = append(args, &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(key), Text: key})
	}
	return r.call(fieldFunction, args...)
}

func (r *rewriter) call(name string, args ...parse.Node) *parse.PipeNode {
	r.use(name)
	command := &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(name)}, args...)}
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{command}}
}

func (r *rewriter) use(name string) {
	switch f, ok := functions()[name]; {
	case ok:
		r.functions[name] = f
	case isImpure(name):
		r.err = fmt.Errorf("%s is not available: rendering must give the same result every time and everywhere", name)
	case !isBuiltIn(name):
		r.err = &UnknownFunctionError{Name: name}
	}
}

// isAccessor reports whether a command's function can look into a Lazy.
func isAccessor(c *parse.CommandNode) bool {
	name, ok := c.Args[0].(*parse.IdentifierNode)
	return ok && slices.Contains([]string{"index", "dig", "get", "hasKey"}, name.Ident)
}
