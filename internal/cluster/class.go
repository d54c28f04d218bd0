package cluster

import (
	"cmp"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/values"
)

// genericClass is Sylva's default class, which need not be defined.
const genericClass = "generic"

// class returns a pool's node class, and where it is.
func (b *Build) class(p *Pool) (NodeClass, Place) {
	name := cmp.Or(p.Spec.Class, b.Spec.DefaultClass, genericClass)
	class, ok := b.Spec.Classes[name]
	if !ok && name != genericClass {
		at := p.Place.At("node_class")
		if p.Spec.Class == "" {
			at = b.Root().At("default_node_class")
		}
		at.Rejectf(values.Suggest(name, slices.Collect(maps.Keys(b.Spec.Classes))), "names none of cluster.node_classes")
	}
	return class, b.Root().At("node_classes", name)
}
