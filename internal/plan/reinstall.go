package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// helmTarget is what helm-controller knows an installed chart by.
type helmTarget struct{ remote, storage, namespace, name, chart string }

// maxReleaseName is the length above which helm-controller shortens the name of a release.
const maxReleaseName = 53

// helmTargetOf returns what a HelmRelease by itself says of where it has installed its chart, or will.
func helmTargetOf(o *unstructured.Unstructured) helmTarget {
	spec := release.Map(o.Object, "spec")
	typed := helmv2.HelmRelease{Spec: helmv2.HelmReleaseSpec{
		ReleaseName: release.Text(spec, "releaseName"), TargetNamespace: release.Text(spec, "targetNamespace"), StorageNamespace: release.Text(spec, "storageNamespace"),
	}}
	typed.Namespace, typed.Name = o.GetNamespace(), o.GetName()
	t := helmTarget{
		storage: cmp.Or(release.Text(o.Object, "status", "storageNamespace"), typed.GetStorageNamespace()),
		name:    typed.GetReleaseName(), namespace: typed.GetReleaseNamespace(), chart: chartPath(o),
	}
	// The controller compares with what it installed, which an earlier edit may not have reached.
	if history := release.Maps(o.Object, "status", "history"); len(history) > 0 && len(t.name) <= maxReleaseName {
		t.name, t.namespace = release.Text(history[0], "name"), release.Text(history[0], "namespace")
	}
	return t
}

// targetOf adds a HelmRelease's cluster, and the chart of a source that it refers to, which find returns.
func (r *remover) targetOf(o Located, find finder) (helmTarget, error) {
	t := helmTargetOf(o.Unstructured)
	t.remote = cmp.Or(remoteOf(r.next.release, o.Unstructured), o.Remote)
	if ref := release.Map(o.Object, "spec", "chartRef"); ref != nil {
		t.chart = release.Text(ref, "name")
		source, err := find(Ref{
			Group: "source.toolkit.fluxcd.io", Kind: release.Text(ref, "kind"), Namespace: cmp.Or(release.Text(ref, "namespace"), o.GetNamespace()), Name: t.chart, Remote: o.Remote,
		})
		if err != nil {
			return t, err
		}
		if source != nil {
			t.chart = path.Base(cmp.Or(release.Text(source.Object, "spec", "chart"), release.Text(source.Object, "spec", "url")))
		}
	}
	return t, nil
}

// chartPath returns the name of a HelmRelease's chart, or of its folder in a repository.
func chartPath(o *unstructured.Unstructured) string {
	return path.Base(release.Text(o.Object, "spec", "chart", "spec", "chart"))
}

// targets returns where a chart is installed, and where a HelmRelease of the new release installs one.
func (r *remover) targets(ctx context.Context, was, will Located) (from, to helmTarget, err error) {
	now := func(ref Ref) (*unstructured.Unstructured, error) { return r.state.Find(ctx, ref) }
	if from, err = r.targetOf(was, now); err != nil {
		return from, to, err
	}
	to, err = r.targetOf(will, func(ref Ref) (*unstructured.Unstructured, error) {
		if source := r.next.find(ref); source != nil {
			return source, nil
		}
		return now(ref)
	})
	return from, to, err
}

// reinstall adds a chart that helm-controller uninstalls before it installs it in a new place.
func (r *remover) reinstall(ctx context.Context, unit string, was, will Located) error {
	from, to, err := r.targets(ctx, was, will)
	if err != nil {
		return err
	}
	found := reinstalled(was.Ref(), from, to, will.Unstructured)
	if found == nil {
		return nil
	}
	r.add(unit, was, found[0])
	return r.empty(ctx, unit, was, func(Ref) bool { return true })
}

// Reinstalled returns the HelmRelease, if an edit of it has its chart uninstalled first.
func Reinstalled(was, will *unstructured.Unstructured) []Pruned {
	return reinstalled(RefOf(was), helmTargetOf(was), helmTargetOf(will), will)
}

func reinstalled(ref Ref, from, to helmTarget, will *unstructured.Unstructured) []Pruned {
	var change string
	switch {
	case from.namespace != to.namespace:
		change = fmt.Sprintf("its targetNamespace changes from %s to %s", from.namespace, to.namespace)
	case from.storage != to.storage:
		change = fmt.Sprintf("its storageNamespace changes from %s to %s", from.storage, to.storage)
	case from.name != to.name:
		change = fmt.Sprintf("its release name changes from %s to %s", from.name, to.name)
	case from.chart != to.chart && release.Text(will.Object, "spec", "upgrade", "chartNameChangeStrategy") != string(helmv2.ChartNameChangeStrategyInPlaceUpdate):
		change = fmt.Sprintf("its chart changes from %s to %s", from.chart, to.chart)
	default:
		return nil
	}
	return []Pruned{{Ref: ref, Grave: true, Reinstalled: true, Loss: "Helm uninstalls it first, with all that it installed, since " + change}}
}

// uninstalls reports whether deleting a HelmRelease uninstalls its chart. One
// whose Helm release another takes over, as in a renamed unit, is suspended first.
func (r *remover) uninstalls(ctx context.Context, unit string, was Located) (bool, error) {
	for _, u := range r.next.release.Units {
		for _, will := range r.next.objects[u.Name] {
			if ref := will.Ref(); ref.GroupKind() != helmReleaseKind || ref == was.Ref() {
				continue
			}
			from, to, err := r.targets(ctx, was, will)
			if err != nil {
				return false, err
			}
			if from == to {
				r.keep(unit, Kept{Ref: was.Ref(), How: Suspend, Reason: "its chart stays installed, and is handed over to unit " + u.Name})
				return false, nil
			}
		}
	}
	return release.At(was.Object, "spec", "suspend") != true, nil
}

// redirect adds what a Kustomization of a third party's source prunes once it gives
// its objects other names. The source cannot be read, so all that may be renamed counts.
func (r *remover) redirect(ctx context.Context, unit string, was Located, will *unstructured.Unstructured) error {
	if !Prunes(was.Unstructured, will) {
		return nil
	}
	if r.offline() {
		// Another repository may be a mirror, or hold something else.
		swapped, err := r.changesRepository(ctx, was, will)
		if err != nil {
			return err
		}
		if swapped {
			r.markUnread(unit, was.Ref())
		}
	}
	folder := func(o *unstructured.Unstructured) string { return path.Clean(release.Text(o.Object, "spec", "path")) }
	elsewhere := folder(was.Unstructured) != folder(will) || losesComponent(was.Unstructured, will)
	moved := specDiffers(was.Unstructured, will, "targetNamespace")
	renamed := specDiffers(was.Unstructured, will, "namePrefix") || specDiffers(was.Unstructured, will, "nameSuffix")
	patched := slices.Concat(renamedKinds(was.Unstructured, will), renamedKinds(will, was.Unstructured))
	if !elsewhere && !moved && !renamed && len(patched) == 0 {
		return nil
	}
	if loss := essential(unit); loss != "" {
		r.add(unit, was, Pruned{Ref: was.Ref(), Reinstalled: true, Loss: loss})
	}
	target := release.Text(will.Object, "spec", "targetNamespace")
	return r.empty(ctx, unit, was, func(ref Ref) bool {
		switch {
		case elsewhere || slices.Contains(patched, "") || slices.Contains(patched, ref.Kind):
			return true
		case ref.GroupKind() == namespaceKind:
			return moved && ref.Name != target
		}
		return renamed && ref.GroupKind() != crdKind || moved && ref.Namespace != "" && ref.Namespace != target
	})
}

// renaming matches a patch that renames or drops an object.
var renaming = regexp.MustCompile(`/metadata/name(space)?\b|(?m)^\$patch:\s*delete`)

// DropsObjects reports whether a Kustomization loses a component, or changes a patch that renames or drops an object.
func DropsObjects(was, will *unstructured.Unstructured) bool {
	return losesComponent(was, will) || len(renamedKinds(was, will))+len(renamedKinds(will, was)) > 0
}

func losesComponent(was, will *unstructured.Unstructured) bool {
	had, _ := release.At(was.Object, "spec", "components").([]any)
	has, _ := release.At(will.Object, "spec", "components").([]any)
	return slices.ContainsFunc(had, func(component any) bool { return !slices.Contains(has, component) })
}

// changesRepository reports whether a Kustomization's source gets another URL, as far as both are at hand.
func (r *remover) changesRepository(ctx context.Context, was Located, will *unstructured.Unstructured) (bool, error) {
	source := func(o *unstructured.Unstructured) Ref {
		ref := release.Map(o.Object, "spec", "sourceRef")
		return Ref{
			Group: "source.toolkit.fluxcd.io", Kind: release.Text(ref, "kind"), Namespace: cmp.Or(release.Text(ref, "namespace"), o.GetNamespace()),
			Name: release.Text(ref, "name"), Remote: was.Remote,
		}
	}
	from, err := r.state.Find(ctx, source(was.Unstructured))
	to := r.next.find(source(will))
	return from != nil && to != nil && specDiffers(from, to, "url"), err
}

// renamedKinds returns the kinds that a's patches rename or drop, and b's do not. An empty one stands for any.
func renamedKinds(a, b *unstructured.Unstructured) (kinds []string) {
	others := release.Maps(b.Object, "spec", "patches")
	for _, patch := range release.Maps(a.Object, "spec", "patches") {
		inBoth := slices.ContainsFunc(others, func(other map[string]any) bool { return rollout.Equal(patch, other) })
		if !inBoth && renaming.MatchString(release.Text(patch, "patch")) {
			kinds = append(kinds, release.Text(patch, "target", "kind"))
		}
	}
	return kinds
}
