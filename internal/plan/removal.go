package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// The kinds that a removal has rules for.
var (
	kustomizationKind = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind).GroupKind()
	helmReleaseKind   = helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind).GroupKind()
	crdKind           = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind     = schema.GroupKind{Kind: "Namespace"}
	claimKind         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind        = schema.GroupKind{Kind: "PersistentVolume"}
	machineKind       = clusterv1.GroupVersion.WithKind("Machine").GroupKind()
	secretKind        = schema.GroupKind{Kind: "Secret"}
	configMapKind     = schema.GroupKind{Kind: "ConfigMap"}
	statefulSetKind   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// Removal is, by unit, what an apply deletes, and what it keeps from being
// deleted. The plan, the gate, the locks, apply and its final check all read it.
type Removal struct {
	// operators are the units whose chart changes a provider, and retargeted those whose deletions change with a variable or a patch.
	operators, retargeted []string
	Pruned                map[string][]Pruned
	Kept                  map[string][]Kept
	// Entangled names the units of which this holds only if the whole site is applied.
	Entangled []string
	// Edited is what changes in the objects that stay.
	Edited map[string]*UnitEdit
	// Unread names the objects that take along what an offline plan cannot list.
	Unread map[string][]Unread
}

func (r Removal) units() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Pruned)), maps.Keys(r.Kept))
	slices.Sort(names)
	return slices.Compact(names)
}

// Located is an object, and the cluster that it is on.
type Located struct {
	*unstructured.Unstructured
	// Remote is as in Ref.
	Remote string
}

// Ref names the object.
func (o Located) Ref() Ref {
	ref := RefOf(o.Unstructured)
	ref.Remote = o.Remote
	return ref
}

// State is what the clusters hold before an apply: read from them, or assumed from an earlier release.
type State interface {
	// Units returns the Kustomizations of the release's units.
	Units() []*unstructured.Unstructured
	// Unfinished reports whether Flux has yet to bring one of them to the release that it was last given.
	Unfinished(unit *unstructured.Unstructured) bool
	// Secrets returns those that coppice has applied for the units, with only the keys that it has applied.
	Secrets(ctx context.Context) ([]Located, error)
	// Inventory returns what a Kustomization or a HelmRelease has applied, as far as that is known, without Remote.
	Inventory(owner Located) ([]Ref, error)
	// Owns reports whether an object of an inventory has the marks without which its owner would not delete it.
	Owns(owner Located, o *unstructured.Unstructured) bool
	// Find returns nil if there is no such object.
	Find(ctx context.Context, ref Ref) (*unstructured.Unstructured, error)
	// Refuses reports whether an existing object cannot be changed into this one.
	Refuses(ctx context.Context, will Located) (bool, error)
	// List returns the objects of a kind, in a namespace, or both. The other fields of like are empty, but for Remote.
	List(ctx context.Context, like Ref) ([]*unstructured.Unstructured, error)
}

// remover follows what kustomize-controller, helm-controller and the API server do with a new release.
type remover struct {
	state State
	next  *contents
	site  Holdings
	out   Removal
	// going holds all that is in out.Pruned, in the order in which it was found.
	going []removed
	gone  map[Ref]bool
	// unread holds the clusters that did not answer, by Remote.
	unread map[string]bool
	// unassisted is set when another program applies the release, so that nothing is handed over or kept.
	unassisted bool
}

func newRemover(state State, next *contents, site Holdings) *remover {
	return &remover{
		state: state, next: next, site: site, gone: map[Ref]bool{}, unread: map[string]bool{},
		out: Removal{Pruned: map[string][]Pruned{}, Kept: map[string][]Kept{}, Edited: map[string]*UnitEdit{}, Unread: map[string][]Unread{}},
	}
}

type removed struct {
	Located
	unit string
}

// Remove works out what goes when a release is applied. site may be nil.
func Remove(ctx context.Context, state State, next *release.Release, site Holdings) (_ Removal, err error) {
	r := newRemover(state, emptyContents(next), site)
	if r.next, err = contentsOf(next, func(ref Ref) (*unstructured.Unstructured, error) { return r.variablesAfter(ctx, ref) }); err != nil {
		return Removal{}, err
	}
	if err := r.units(ctx); err != nil {
		return Removal{}, err
	}
	if err := r.secrets(ctx); err != nil {
		return Removal{}, err
	}
	if err := r.cascade(ctx); err != nil {
		return Removal{}, err
	}
	for unit, kept := range r.out.Kept {
		r.out.Kept[unit] = slices.DeleteFunc(kept, func(k Kept) bool { return k.How != Suspend && r.gone[k.Ref] })
	}
	return r.out, nil
}

// units judges what leaves each unit, and then what each applies. The unit cluster never prunes, and has its own plan.
func (r *remover) units(ctx context.Context) error {
	old := map[string]*unstructured.Unstructured{}
	for _, unit := range r.state.Units() {
		if old[unit.GetName()] = unit; unit.GetName() == release.ClusterUnit {
			continue
		}
		if err := r.unit(ctx, Located{Unstructured: unit}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if r.next.kustomizations[name] == nil {
			r.markUnreadVariables(release.Unit{Name: name}, old)
			r.going = append(r.going, removed{Located{Unstructured: old[name]}, name})
		}
	}
	writers := r.next.writers()
	for _, u := range r.next.release.Units {
		if u.Name == release.ClusterUnit {
			continue
		}
		if old[u.Name] == nil || !sameContent(old[u.Name], r.next.kustomizations[u.Name]) {
			r.refuseContested(u, writers)
		}
		if err := r.edits(ctx, u, old[u.Name]); err != nil {
			return err
		}
		if old[u.Name] == nil {
			continue
		}
		r.markUnreadVariables(u, old)
		if err := r.sharedVariables(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// unit compares a unit's inventory with its new content. Flux does that for each
// Kustomization by itself, so it prunes an object that another one is about to apply.
func (r *remover) unit(ctx context.Context, old Located) error {
	name := old.GetName()
	next := r.next.kustomizations[name]
	if next != nil {
		r.markResumed(name, old, next)
		r.markRerouted(name, old, next)
		r.markUnignored(name, old, next)
		r.markRetargeted(name)
	}
	if !Prunes(old.Unstructured, next) {
		return nil
	}
	// With a new kubeconfig, Flux looks for the old objects on the new cluster.
	entries, err := r.inventory(old, cmp.Or(next, old.Unstructured))
	if err != nil {
		return err
	}
	for _, ref := range entries {
		if r.next.inUnit(name, ref) == nil {
			if err := r.prune(ctx, name, old, ref); err != nil {
				return err
			}
		}
	}
	return nil
}

// inventory returns an owner's objects, on the cluster that settings lead to.
func (r *remover) inventory(owner Located, settings *unstructured.Unstructured) ([]Ref, error) {
	entries, err := r.state.Inventory(owner)
	remote := cmp.Or(remoteOf(r.next.release, settings), owner.Remote)
	for i := range entries {
		entries[i].Remote = remote
	}
	return entries, err
}

// prune judges an object that leaves the inventory of a Kustomization that prunes.
func (r *remover) prune(ctx context.Context, unit string, owner Located, ref Ref) error {
	o, err := r.state.Find(ctx, ref)
	if err != nil || o == nil {
		return err
	}
	switch holder := r.holder(ref); {
	case holder != "":
		// Whose labels it has does not count: they change whenever either unit is reconciled.
		r.keep(unit, Kept{Ref: ref, How: Shield, Reason: "it is handed over to " + holder})
	case Spared(o) && r.offline() && (isFrozen(o) || r.state.(assumed).release.Idle()[unit] || release.At(owner.Object, "spec", "ignore") != nil):
		return r.delete(ctx, unit, Located{o, ref.Remote}, Pruned{Uncertain: true})
	case Spared(o):
		r.markSpared(unit, Located{o, ref.Remote})
	case !r.state.Owns(owner, o):
	case unit == multusUnit && !r.unassisted:
		r.keep(unit, Kept{Ref: ref, How: Shield, Reason: multusStays})
	default:
		return r.delete(ctx, unit, Located{o, ref.Remote}, Pruned{})
	}
	return nil
}

// holder says what applies an object once the site is applied, or returns "".
func (r *remover) holder(ref Ref) string {
	if unit := r.next.unitOf(ref); unit != "" && !r.unassisted {
		return "unit " + unit
	}
	if r.site != nil {
		return r.site(ref).By
	}
	return ""
}

// delete adds an object that is deleted, and what Flux deletes because of that. pruned says why.
func (r *remover) delete(ctx context.Context, unit string, o Located, pruned Pruned) error {
	ref := o.Ref()
	if r.gone[ref] {
		return nil
	}
	pruned.Ref = ref
	installs := ref.GroupKind() == kustomizationKind && Prunes(o.Unstructured, nil)
	if ref.GroupKind() == helmReleaseKind {
		var err error
		if installs, err = r.uninstalls(ctx, unit, o); err != nil {
			return err
		}
	}
	if installs {
		pruned.Loss = cmp.Or(essential(unit), essential(chartPath(o.Unstructured)))
	} else if !isInstaller(ref) {
		pruned.Loss = PrunedOf(unit, ref).Loss
	}
	r.add(unit, o, pruned)
	if isOperators(ref) || keepsOldClaims(o.Unstructured) {
		r.markUnread(unit, Unread{Ref: ref, Likely: asksForVolumes(o.Unstructured) || ref.GroupKind() == statefulSetKind})
	}
	if !installs {
		return nil
	}
	return r.empty(ctx, unit, o, func(Ref) bool { return true })
}

// empty adds the chosen objects of the inventory of a Kustomization or a HelmRelease within a unit.
func (r *remover) empty(ctx context.Context, unit string, owner Located, chosen func(Ref) bool) error {
	r.markUnread(unit, Unread{Ref: owner.Ref(), Likely: true})
	return r.takeFrom(ctx, unit, owner, chosen)
}

// takeFrom is empty, where the values spell out all that is chosen.
func (r *remover) takeFrom(ctx context.Context, unit string, owner Located, chosen func(Ref) bool) error {
	entries, err := r.inventory(owner, owner.Unstructured)
	if err != nil {
		return err
	}
	for _, ref := range entries {
		switch {
		case !chosen(ref):
		case owner.GetKind() == kustomizationKind.Kind:
			err = r.prune(ctx, unit, owner, ref)
		default:
			err = r.uninstall(ctx, unit, owner, ref)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// uninstall judges an object of a chart that is uninstalled. Helm goes by what it stored, so nothing can be handed over.
func (r *remover) uninstall(ctx context.Context, unit string, owner Located, ref Ref) error {
	o, err := r.state.Find(ctx, ref)
	if err != nil || o == nil || !r.state.Owns(owner, o) {
		return err
	}
	return r.delete(ctx, unit, Located{o, ref.Remote}, Pruned{With: owner.Ref()})
}

func (r *remover) add(unit string, o Located, pruned Pruned) {
	pruned.Grave, pruned.ofMachines = pruned.Loss != "", ofMachines(o.Unstructured) || r.offline() && definesMachines(o.Unstructured)
	if !pruned.Reinstalled {
		r.gone[pruned.Ref] = true
		r.going = append(r.going, removed{o, unit})
	}
	if kind := pruned.With.GroupKind(); kind == namespaceKind || kind == crdKind {
		pruned.heldBy = r.holder(pruned.Ref)
	}
	r.out.Pruned[unit] = append(r.out.Pruned[unit], pruned)
}

func (r *remover) keep(unit string, kept Kept) { r.out.Kept[unit] = append(r.out.Kept[unit], kept) }

func isInstaller(ref Ref) bool {
	return ref.GroupKind() == kustomizationKind || ref.GroupKind() == helmReleaseKind
}
