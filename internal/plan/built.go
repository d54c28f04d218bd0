package plan

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// Built is a unit that another program delivers, as Flux builds it.
type Built struct {
	// Unit has its settings, and the objects after patches and variables.
	release.Unit
	Kustomization *unstructured.Unstructured
	// Sources are those that it refers to.
	Sources []*unstructured.Unstructured
	// Foreign is set when it has more objects, in a third party's source.
	Foreign bool
}

// RemoveBuilt is Remove for one such unit, offline. will is nil if the unit goes. The result has it under its Kustomization's name.
func RemoveBuilt(ctx context.Context, was, will *Built) (Removal, error) {
	r := newRemover(assume(was.contents()), will.contents(), nil)
	r.unassisted = true
	if err := r.unit(ctx, Located{Unstructured: was.Kustomization}); err != nil {
		return Removal{}, err
	}
	if will != nil {
		if err := r.edits(ctx, r.next.release.Units[0], nil); err != nil {
			return Removal{}, err
		}
	}
	if err := r.foreign(ctx, was, will); err != nil {
		return Removal{}, err
	}
	err := r.cascade(ctx)
	return r.out, err
}

// foreign judges what a unit has in a third party's source, by the rules for a Kustomization within a unit.
func (r *remover) foreign(ctx context.Context, was, will *Built) error {
	// A copy has no inventory, so the objects that are at hand are not judged twice.
	own := Located{Unstructured: was.Kustomization.DeepCopy()}
	switch {
	case !was.Foreign:
		return nil
	case will == nil:
		return r.delete(ctx, own.GetName(), own, Pruned{})
	}
	return r.edit(ctx, r.next.release.Units[0], own, Located{Unstructured: will.Kustomization}, false)
}

func (b *Built) contents() *contents {
	c := emptyContents(&release.Release{})
	if b == nil {
		return c
	}
	u := b.Unit
	u.Name = b.Kustomization.GetName()
	c.release.Units, c.release.Namespace, c.kustomizations[u.Name] = []release.Unit{u}, b.Kustomization.GetNamespace(), b.Kustomization
	c.add(u.Name, u.Objects)
	for _, source := range b.Sources {
		c.hold("", Located{Unstructured: source})
	}
	return c
}
