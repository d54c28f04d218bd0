package cluster

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/values"
)

// Place is a value of the cluster's, for saying what is wrong with it.
type Place struct {
	// Node is nil if the value is not set.
	Node   *values.Node
	build  *Build
	key    string
	parent *Place
}

// path is only worked out for a message, since most places never get one.
func (p Place) path() values.Path {
	if p.parent == nil {
		return values.Path{p.key}
	}
	return p.parent.path().Child(p.key)
}

// Root is the place of cluster: itself.
func (b *Build) Root() Place { return Place{Node: b.Values, build: b, key: "cluster"} }

// CloudPlace is the place of the top-level openstack.
func (b *Build) CloudPlace() Place {
	return Place{Node: b.CloudValues, build: b, key: "openstack"}
}

// HostPlace is the place of a bare-metal host, with what it starts from.
func (b *Build) HostPlace(name string) Place {
	at := b.Root().At("baremetal_hosts", name)
	if !b.Problems.Rejected(at.Node) {
		at.Node = values.Merge(b.Values.At("baremetal_host_default"), at.Node)
	}
	return at
}

// At returns the place of a key below p.
func (p Place) At(keys ...string) Place {
	for _, key := range keys {
		parent := p
		p = Place{Node: p.Node.At(key), build: p.build, key: key, parent: &parent}
	}
	return p
}

// Item returns the place of an item of the list at p.
func (p Place) Item(i int) Place { return p.At(values.Path{}.Index(i)...) }

// Rejectf records that the value is wrong or missing. The message follows its path.
func (p Place) Rejectf(hint, format string, args ...any) {
	problems, message := p.build.Problems, fmt.Sprintf(format, args...)
	pos := p.build.Home
	for at, found := &p, false; at != nil; at = at.parent {
		if problems.Rejected(at.Node) {
			return
		}
		if at.Node != nil && !at.Node.Pos.BuiltIn() && !found {
			pos, found = at.Node.Pos, true
		}
	}
	if p.Node != nil && p.Node.Pos == pos {
		problems.RejectAt(p.path(), p.Node, hint, "%s %s", p.path(), message)
		return
	}
	problems.Add(&values.Problem{Pos: pos, Path: p.path(), Hint: hint, Message: fmt.Sprintf("%s %s", p.path(), message)})
}

// Unworkablef records a mistake that leaves the objects whole, and would only show on a machine. The message follows its path.
func (p Place) Unworkablef(hint, format string, args ...any) {
	if !p.build.Problems.Rejected(p.Node) {
		message := fmt.Sprintf("%s %s", p.path(), fmt.Sprintf(format, args...))
		p.build.Problems.Add(&values.Problem{Pos: p.position(), Path: p.path(), Code: values.Unworkable, Hint: hint, Message: message})
	}
}

// Warnf records a warning about the value. The message follows its path.
func (p Place) Warnf(hint, format string, args ...any) {
	p.warn("", hint, fmt.Sprintf(format, args...))
}

func (p Place) warn(code values.Code, hint, message string) {
	p.build.Problems.Add(&values.Problem{Pos: p.position(), Path: p.path(), Code: code, Hint: hint, Message: fmt.Sprintf("%s %s", p.path(), message), Warning: true})
}

// Unbootablef records that no real machine would boot with the value, although a simulated one does.
func (p Place) Unbootablef(hint, format string, args ...any) {
	p.build.unbootable.Errorf(p.position(), hint, "%s %s", p.path(), fmt.Sprintf(format, args...))
}

func (p Place) position() values.Position {
	if p.Node != nil && !p.Node.Pos.BuiltIn() {
		return p.Node.Pos
	}
	return p.build.Home
}

// Ignore warns of each of the keys that is set below p.
func (p Place) Ignore(reason string, keys ...string) {
	for _, key := range keys {
		if !p.Node.At(key).Absent() {
			p.At(key).warn(values.Ignored, "Remove it.", "is ignored: "+reason)
		}
	}
}

// Choose records a mistake unless the value, which is given, is one of the choices.
func (p Place) Choose(value string, choices ...string) {
	if value == "" {
		p.Rejectf(values.Suggest(value, choices), "is missing")
	} else if !slices.Contains(choices, value) {
		p.Rejectf(values.Suggest(value, choices), "cannot be %q", value)
	}
}

// RejectBlank records a mistake if an optional key is written with nothing after it, as an example leaves it.
func (p Place) RejectBlank(hint string) {
	if p.Node != nil && p.Node.Absent() {
		p.Rejectf(hint, "is blank")
	}
}
