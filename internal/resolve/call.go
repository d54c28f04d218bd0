package resolve

import (
	"fmt"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/values"
)

// Call is one evaluation of a template. The template sees it as its dot.
type Call struct {
	Scope    Scope
	resolver *Resolver
	// reads are the values that the template has read.
	reads  []*values.Node
	secret bool
	// typed holds the values that preserve-type and its kin were given.
	typed []any
	// unmarked is the size of the result so far.
	unmarked int
}

// Read returns a resolved value, and makes the call's result a secret if that is one.
func (c *Call) Read(path ...string) (*values.Node, error) { return c.read(c.resolver.find(path)) }

func (c *Call) read(at ref) (*values.Node, error) {
	n := c.resolver.deep(at)
	size, whole := weigh(n)
	if !whole {
		return nil, ErrReported
	}
	c.reads = append(c.reads, n)
	c.secret = c.secret || n.HasSecret()
	return n, c.resolver.budget.Spend(size)
}

// weigh returns a value's size as limit.Measure counts it, and whether all of it could be computed.
func weigh(n *values.Node) (size int, whole bool) {
	if n == nil {
		return 0, true
	}
	size, whole = limit.ItemSize+len(n.Text), !n.Broken
	if n.Kind == values.Map {
		size += limit.MapSize
	}
	for key, f := range n.Fields {
		inner, ok := weigh(f)
		size, whole = size+len(key)+inner, whole && ok
	}
	for _, item := range n.Items {
		inner, ok := weigh(item)
		size, whole = size+inner, whole && ok
	}
	return size, whole
}

// hasKeys reports whether n is a map that holds something.
func hasKeys(n *values.Node) bool {
	if n != nil {
		for _, f := range n.Fields {
			if !f.Absent() {
				return true
			}
		}
	}
	return false
}

// Get implements gotpl.Lazy.
func (c *Call) Get(key string) (any, bool, error) {
	switch key {
	case "Values":
		return &lazyMap{call: c, at: c.resolver.shallow(c.resolver.find(nil))}, true, nil
	case "Release":
		return map[string]any{"Name": "sylva-units", "Namespace": c.resolver.Namespace}, true, nil
	}
	return nil, false, nil
}

// Undefined implements gotpl.Lazy.
func (c *Call) Undefined(key string) error {
	return &values.Problem{Message: "." + key + " is not defined", Hint: values.Suggest("."+key, []string{".Values", ".Release"})}
}

// Value implements gotpl.Lazy. The dot is only ever passed on to a helper.
func (c *Call) Value() (any, error) { return dot{}, nil }

// dot is what a function gets for the template's dot.
type dot struct{}

func (dot) MarshalJSON() ([]byte, error) {
	return nil, &values.Problem{Message: "the template's dot is no value", Hint: "Read a key of .Values."}
}

// lazyMap is a map of values that a template has reached but not yet read.
type lazyMap struct {
	call *Call
	at   ref
	// whole is set once the template has taken the map, which it may then change.
	whole map[string]any
}

func (m *lazyMap) Get(key string) (any, bool, error) {
	if m.whole != nil {
		v, ok := m.whole[key]
		return v, ok, nil
	}
	if unit := m.call.Scope.Unit; len(m.at.path) == 0 && unit != "" && (key == "_unit_name_" || key == "_kustomization_name_") {
		return unit, true, nil
	}
	child := m.call.resolver.shallow(m.at.child(key))
	if hasKeys(child.node) {
		return &lazyMap{call: m.call, at: child}, true, nil
	}
	n, err := m.call.read(child)
	return n.Convert((*values.Node).ForTemplate), !n.Absent(), err
}

func (m *lazyMap) Undefined(key string) error {
	if m.call.secret && m.at.node.At(key) == nil {
		// The key itself may have been computed from a secret.
		key = values.Hidden
	}
	path := m.at.path.Child(key)
	if removed := m.at.node.At(key); removed != nil && !removed.Pos.BuiltIn() {
		return &values.Problem{Pos: removed.Pos, Message: fmt.Sprintf("%s is blank, and another value needs it", path), Hint: "Fill it in, or remove the line to get its default."}
	}
	hint := `Define it, or read it with a default: dig "key" "default" .Values.`
	if nearest, ok := values.Nearest(key, m.at.node.Keys()); ok {
		hint = "Did you mean " + nearest + "?"
	}
	return &values.Problem{Message: fmt.Sprintf("it reads %s, which is not defined", path), Hint: hint}
}

func (m *lazyMap) Value() (any, error) {
	if m.whole == nil {
		n, err := m.call.read(m.at)
		if err != nil {
			return nil, err
		}
		m.whole, _ = n.Convert((*values.Node).ForTemplate).(map[string]any)
	}
	return m.whole, nil
}
