// Package resolve evaluates the templates in a tree of values. A template sees
// the other values already resolved and typed. Each is computed once, when it
// is first read, and is a secret if it read one.
package resolve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/values"
)

// Scope is what a template belongs to. Values outside any unit have the zero
// Scope wherever they are read from, so nothing of a unit's can leak into them.
type Scope struct {
	Unit string
	// OnKind is set when the unit runs on the bootstrap cluster.
	OnKind bool
}

// Options configures a Resolver.
type Options struct {
	Engine *gotpl.Engine
	// Namespace is what templates see as .Release.Namespace.
	Namespace string
	// Helpers are what include can call, beyond the typing helpers.
	Helpers  map[string]Helper
	Problems *values.Problems
}

// Resolver resolves one tree. It is not safe for concurrent use.
type Resolver struct {
	Options
	root *values.Node
	// done holds each template's result, and each map with its keys resolved.
	done    map[task]*values.Node
	running []ref
	budget  gotpl.Budget
	// kept is the size of all results, and last is the user's template that was started last.
	kept int
	last ref
}

type task struct {
	node  *values.Node
	scope Scope
}

// ref is a value, and what is needed to resolve it.
type ref struct {
	task
	path values.Path
	// final is set inside a template's result, which is never evaluated again.
	final bool
}

// ErrReported is returned for a value whose problem is already recorded.
var ErrReported = errors.New("a value that it reads is wrong")

const (
	// maxChain is how many templates may be waiting for one another.
	maxChain = 200
	// maxKept is the most bytes of all templates' results together.
	maxKept = 2 * gotpl.MaxSize
)

var errChain = fmt.Errorf("it ends a chain of more than %d templates that each read the next", maxChain)

// New returns a Resolver for root.
func New(root *values.Node, opts Options) *Resolver {
	return &Resolver{Options: opts, root: root, done: map[task]*values.Node{}}
}

// Value returns the resolved value at a path, or nil. What cannot be resolved
// is recorded as a problem and marked Broken.
func (r *Resolver) Value(path ...string) *values.Node { return r.deep(r.find(path)) }

// Shallow is Value, but leaves what is inside a map for later.
func (r *Resolver) Shallow(path ...string) *values.Node { return r.shallow(r.find(path)).node }

// In is Value, for a part of a unit's definition.
func (r *Resolver) In(scope Scope, path ...string) *values.Node {
	at := r.find(path)
	at.scope = scope
	return r.deep(at)
}

func (r *Resolver) find(path []string) ref {
	at := ref{task: task{node: r.root}}
	for i := range path {
		if at = r.shallow(at); at.node != nil && at.node.Broken {
			break
		}
		at = at.down(path[:i+1])
	}
	return at
}

func (at ref) child(key string) ref { return at.down(at.path.Child(key)) }

// down goes to a child, given its whole path.
func (at ref) down(path values.Path) ref {
	key := path[len(path)-1]
	if len(at.path) == 1 && at.path[0] == "units" {
		at.scope = Scope{Unit: key}
	}
	at.node, at.path = at.node.At(key), path
	return at
}

func (r *Resolver) deep(at ref) *values.Node {
	at = r.shallow(at)
	n := at.node
	if n == nil || at.final || n.Literal() {
		return n
	}
	// What holds no template stays the same node, which keeps its identity in messages.
	if n.Kind == values.List {
		items := make([]*values.Node, 0, len(n.Items))
		for i, item := range n.Items {
			if resolved := r.deep(ref{task: task{item, at.scope}, path: at.path.Index(i)}); resolved == item || !resolved.Absent() || resolved.Broken {
				items = append(items, resolved)
			}
		}
		if !slices.Equal(items, n.Items) {
			return &values.Node{Kind: values.List, Pos: n.Pos, Items: items}
		}
	}
	result := n
	for _, key := range n.AllKeys() {
		if n.Fields[key].Literal() {
			continue
		}
		if resolved := r.deep(at.child(key)); resolved != n.Fields[key] {
			if result == n {
				result = n.Pick(n.AllKeys()...)
			}
			result.Fields[key] = resolved
		}
	}
	return result
}

// shallow evaluates a template, or the keys of a map.
func (r *Resolver) shallow(at ref) ref {
	n := at.node
	if n == nil || at.final || n.PlainKeys() {
		return at
	}
	if raw := n.Fields[values.RawKey]; raw != nil {
		at.node, at.final = raw, true
		if len(n.Fields) > 1 {
			r.Problems.Reject(raw, "Put it in place of the one text that is no template.", "%s has other keys beside %s", at.path, values.RawKey)
			at.node = &values.Node{Broken: true, Pos: n.Pos}
		}
		return at
	}
	// In a value that anyone can read, a lone {{ is a slip. In a password it is chance.
	isTemplate := n.Kind == values.Scalar && gotpl.IsTemplate(n.Text) && (!n.Secret || strings.Contains(n.Text, "}}"))
	if !isTemplate && !hasTemplateKey(n) {
		return at
	}
	result, ok := r.done[at.task]
	if !ok {
		if first := slices.IndexFunc(r.running, func(o ref) bool { return o.task == at.task }); first >= 0 {
			if isTemplate {
				at.node = r.cycle(r.running[first:])
			}
			// A key's template may read the plain keys beside it.
			return at
		}
		r.running = append(r.running, at)
		if isTemplate {
			result = r.evaluate(at)
		} else {
			result = r.keys(at)
		}
		r.running = r.running[:len(r.running)-1]
		r.done[at.task] = result
	}
	at.node, at.final = result, isTemplate
	return at
}

func hasTemplateKey(n *values.Node) bool {
	for key := range n.Fields {
		if gotpl.IsTemplate(key) {
			return true
		}
	}
	return false
}

func (r *Resolver) cycle(loop []ref) *values.Node {
	start := max(0, slices.IndexFunc(loop, func(at ref) bool { return !at.node.Pos.BuiltIn() }))
	names := make([]string, len(loop)+1)
	for i := range names {
		names[i] = loop[(start+i)%len(loop)].path.String()
	}
	r.Problems.Reject(loop[start].node, "Give one of them a plain value, or read only the key that is needed.",
		"values refer to each other in a cycle: %s", strings.Join(names, " -> "))
	return &values.Node{Broken: true, Pos: loop[start].node.Pos}
}

func (r *Resolver) keys(at ref) *values.Node {
	result := at.node.Pick()
	for _, key := range at.node.AllKeys() {
		value := at.node.Fields[key]
		if gotpl.IsTemplate(key) {
			text := &values.Node{Kind: values.Scalar, Value: key, Text: key, Pos: value.Pos}
			name := r.evaluate(ref{task: task{text, at.scope}, path: at.path.Child(key)})
			if name.Absent() {
				continue
			}
			if name.Kind != values.Scalar || name.Secret {
				r.Problems.Errorf(value.Pos, "A key must be text, and cannot be a secret.", "a key of %s is %s", at.path, name.Describe())
				continue
			}
			key = strings.TrimSpace(name.Text)
		}
		switch other := result.Fields[key]; {
		case other == nil || other.Pos.BuiltIn():
			result.Fields[key] = values.Merge(other, value)
		case value.Pos.BuiltIn():
			result.Fields[key] = values.Merge(value, other)
		default:
			r.Problems.Errorf(value.Pos, "Keep one of them.", "this key and the one at %s both come to %s", other.Pos, at.path.Child(key))
		}
	}
	return result
}

func (r *Resolver) evaluate(at ref) *values.Node {
	call := &Call{resolver: r, Scope: at.scope, secret: at.node.Secret}
	if !at.node.Pos.BuiltIn() {
		r.last = at
	}
	output, err := "", errChain
	if len(r.running) <= maxChain {
		output, err = r.Engine.Run(at.node.Text, call, &r.budget)
	}
	var result *values.Node
	if err == nil {
		result, err = call.result(output, at.node.Pos)
	}
	if err == nil {
		err = r.keep(result)
	}
	if err != nil {
		r.report(at, call, err)
		return &values.Node{Broken: true, Pos: at.node.Pos}
	}
	return result
}

func (r *Resolver) keep(result *values.Node) error {
	size, _ := weigh(result)
	if r.kept += size; r.kept > maxKept {
		return limit.Errorf("the cluster's templates give more than %d MiB in all", maxKept>>20)
	}
	return nil
}

// overrun is the problem of a template that passed a limit. It ends all of an engine's work.
type overrun struct{ problem *values.Problem }

func (o overrun) Error() string { return o.problem.Error() }

// halt blames a limit on one of the user's templates, though one of the catalog's may have been the last straw.
func (r *Resolver) halt(at ref, err error) {
	if at.node.Pos.BuiltIn() && r.last.node != nil {
		at = r.last
	}
	problem := &values.Problem{Pos: at.node.Pos, Message: fmt.Sprintf("%s: %v", at.path, err), Hint: "Look for a loop or a count that has run away, or for values that each repeat the one before."}
	r.Problems.Add(problem)
	r.Engine.Halt(overrun{problem})
}

func (r *Resolver) report(at ref, call *Call, err error) {
	const literal = `For text that is no template, write {(raw): "…"} in its place.`
	problem, isProblem := errors.AsType[*values.Problem](err)
	unknown, isUnknown := errors.AsType[*gotpl.UnknownFunctionError](err)
	earlier, isHalted := errors.AsType[overrun](err)
	switch {
	case errors.Is(err, ErrReported):
	case isHalted:
		r.Problems.Add(earlier.problem)
	case limit.Passed(err):
		r.halt(at, err)
	case at.node.Secret, call.secret && !isProblem:
		// The message could quote any part of the secret.
		r.Problems.Reject(at.node, literal, "%s: its template fails; the cause is not shown because it involves a secret", at.path)
	case isProblem && problem.Pos.Source != nil:
		r.Problems.Add(problem)
	case isProblem:
		r.Problems.Reject(at.node, problem.Hint, "%s: %s", at.path, problem.Message)
	case isUnknown:
		hint := literal
		if nearest, ok := values.Nearest(unknown.Name, gotpl.FunctionNames()); ok {
			hint = fmt.Sprintf("Did you mean %s? %s", nearest, literal)
		}
		r.Problems.Reject(at.node, hint, "%s: %v", at.path, err)
	default:
		r.Problems.Reject(at.node, "Correct the template. "+literal, "%s: %v", at.path, err)
	}
}
