package plan

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// redirect judges an edit of a Kustomization of a third party's source.
func (r *remover) redirect(ctx context.Context, unit string, was, will Located) error {
	r.markResumed(unit, was, will.Unstructured)
	if Prunes(was.Unstructured, will.Unstructured) {
		if err := r.rename(ctx, unit, was, will.Unstructured); err != nil {
			return err
		}
	} else if release.At(will.Object, "spec", "force") != true {
		return nil
	}
	return r.doubtSettings(ctx, unit, was, will)
}

// rename adds what such a Kustomization prunes once it gives its objects
// other names. The source cannot be read, so all that may be renamed counts.
func (r *remover) rename(ctx context.Context, unit string, was Located, will *unstructured.Unstructured) error {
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

// doubtSettings judges the other edits of such a Kustomization. Whether they delete anything depends on the source.
func (r *remover) doubtSettings(ctx context.Context, unit string, was, will Located) error {
	// Another repository may be a mirror, or hold something else.
	swapped, err := r.changesRepository(ctx, was, will.Unstructured)
	from, to := r.settingsSides(ctx, was, will)
	before, oldErr := from.variables()
	after, newErr := to.variables()
	if err := cmp.Or(err, oldErr, newErr); err != nil {
		return err
	}
	var edit string
	reaches := func(Ref) bool { return true }
	switch {
	case swapped:
		edit = "it gets another repository, or another part of it"
	case specDiffers(was.Unstructured, will.Unstructured, "patches"), specDiffers(was.Unstructured, will.Unstructured, "components"):
		edit = "its patches or components change"
		reaches = func(Ref) bool { return release.At(will.Object, "spec", "force") == true }
	case !maps.Equal(before, after):
		edit = "its variables change"
		reaches = func(ref Ref) bool { return namedByVariable(ref, before, after) }
	default:
		return nil
	}
	r.markUnread(unit, Unread{Ref: was.Ref(), Edit: edit})
	return r.doubt(ctx, unit, was, edit, reaches)
}

// namedByVariable reports whether an object's name or namespace holds the old value of a variable that changes.
func namedByVariable(ref Ref, before, after map[string]string) bool {
	for name, old := range before {
		if old != "" && old != after[name] && strings.Contains(ref.Namespace+"/"+ref.Name, old) {
			return true
		}
	}
	return false
}

// renaming matches a patch that renames or drops an object.
var renaming = regexp.MustCompile(`/metadata(/name(space)?\b|["']?\s*(?m:$|[,}]))|(?m)(^|^\s*\{|,\s*)["']?\$patch["']?:\s*["']?delete`)

func losesComponent(was, will *unstructured.Unstructured) bool {
	had, _ := release.At(was.Object, "spec", "components").([]any)
	has, _ := release.At(will.Object, "spec", "components").([]any)
	return slices.ContainsFunc(had, func(component any) bool { return !slices.Contains(has, component) })
}

// changesRepository reports whether a Kustomization's source gets another URL, or other files of it. One that is not at hand has only its name.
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
	if from == nil || to == nil {
		return source(was.Unstructured) != source(will), err
	}
	return slices.ContainsFunc([]string{"url", "ignore", "include", "sparseCheckout"}, func(key string) bool { return specDiffers(from, to, key) }), err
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
