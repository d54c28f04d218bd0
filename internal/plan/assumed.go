package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// assumed is the State that an earlier release leaves. Of a chart or a third party's source, it knows only what the values spell out.
type assumed struct {
	*contents
	// site and neighbour may be nil.
	site      Holdings
	neighbour func(namespace string) (*release.Release, error)
	// inCharts holds the objects of the charts whose inventory was asked for.
	inCharts map[Ref]*unstructured.Unstructured
	// owned returns the objects that name an owner.
	owned func() []Located
}

// AssumedState returns the State of a cluster that has a release, of a site. neighbour
// returns that of the cluster in a namespace of the management cluster, or nil.
func AssumedState(r *release.Release, site Holdings, neighbour func(namespace string) (*release.Release, error)) State {
	// The new side may be the one that corrects an error.
	c, _ := contentsOf(r, func(ref Ref) (*unstructured.Unstructured, error) { return site(ref).Variables, nil })
	a := assume(c)
	a.site, a.neighbour = site, neighbour
	return a
}

func assume(c *contents) assumed {
	return assumed{contents: c, inCharts: map[Ref]*unstructured.Unstructured{}, owned: sync.OnceValue(func() []Located {
		return slices.DeleteFunc(c.all(), func(o Located) bool { return len(o.GetOwnerReferences()) == 0 })
	})}
}

func (a assumed) Units() (units []*unstructured.Unstructured) {
	for _, u := range a.release.Units {
		units = append(units, a.kustomizations[u.Name])
	}
	return units
}

func (assumed) Unfinished(*unstructured.Unstructured) bool { return false }

// Refuses knows only of Kubernetes' own kinds. It takes volumes and claims to do no more than grow.
func (a assumed) Refuses(_ context.Context, will Located) (bool, error) {
	return refuses(a.object(will.Ref()), will.Unstructured), nil
}

// refuses reports whether an API server is known to refuse an edit.
func refuses(was, will *unstructured.Unstructured) bool {
	if kind := RefOf(will).GroupKind(); kind != claimKind && kind != volumeKind {
		return len(immutableEdits(was, will)) > 0
	}
	before, after := rollout.Fields{}.Add("spec", was.Object["spec"]), rollout.Fields{}.Add("spec", will.Object["spec"])
	return slices.ContainsFunc(before.Diff(after), func(field string) bool {
		from, _ := resource.ParseQuantity(fmt.Sprint(before[field])) // what is no quantity counts as none
		to, _ := resource.ParseQuantity(fmt.Sprint(after[field]))
		return !strings.HasSuffix(field, ".storage") || to.Cmp(from) < 0
	})
}

func (a assumed) Secrets(context.Context) ([]Located, error) { return a.secrets, nil }

func (a assumed) Inventory(owner Located) (refs []Ref, err error) {
	if a.kustomizations[owner.GetName()] == owner.Unstructured {
		for _, o := range a.objects[owner.GetName()] {
			refs = append(refs, RefOf(o.Unstructured))
		}
	}
	for _, o := range spelledOut(owner.Unstructured, release.Map(owner.Object, "spec", "values")) {
		refs = append(refs, RefOf(o))
		a.inCharts[Located{o, cmp.Or(remoteOf(a.release, owner.Unstructured), owner.Remote)}.Ref()] = o
	}
	return refs, nil
}

func (assumed) Owns(Located, *unstructured.Unstructured) bool { return true }

// handedOver returns an object of the management cluster that another cluster's unit has, or nil.
func (a assumed) handedOver(ref Ref) (*unstructured.Unstructured, error) {
	if a.site == nil || a.neighbour == nil || a.site(ref).By == "" {
		return nil, nil
	}
	other, err := a.neighbour(a.site(ref).Namespace)
	if other == nil {
		return nil, err
	}
	c, _ := contentsOf(other, func(ref Ref) (*unstructured.Unstructured, error) { return a.site(ref).Variables, nil }) // as above
	return c.find(ref), nil
}

func (a assumed) Find(_ context.Context, ref Ref) (*unstructured.Unstructured, error) {
	return a.object(ref), nil
}

func (a assumed) object(ref Ref) *unstructured.Unstructured {
	return cmp.Or(a.find(ref), a.inCharts[ref])
}

func (a assumed) List(_ context.Context, like Ref) (found []*unstructured.Unstructured, err error) {
	objects := a.all()
	if like.Remote == "" && like.Namespace != "" && like.Namespace != a.release.Namespace && a.neighbour != nil {
		other, err := a.neighbour(like.Namespace)
		if err != nil {
			return nil, err
		}
		if other != nil {
			c, _ := contentsOf(other, nil) // as above
			objects = append(objects, c.all()...)
		}
	}
	for _, o := range objects {
		ref := o.Ref()
		if ref.Remote == like.Remote && (like.Namespace == "" || ref.Namespace == like.Namespace) && (like.Kind == "" || ref.GroupKind() == like.GroupKind()) {
			found = append(found, o.Unstructured)
		}
	}
	return found, nil
}

func (c *contents) all() []Located {
	objects := slices.Clone(c.secrets)
	for _, u := range c.release.Units {
		objects = append(objects, c.objects[u.Name]...)
		for _, o := range c.objects[u.Name] {
			for _, claim := range claimsOfSet(o.Unstructured) {
				objects = append(objects, Located{claim, o.Remote})
			}
		}
	}
	return objects
}
