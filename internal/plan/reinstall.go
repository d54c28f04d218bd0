package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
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
			if ref := will.Ref(); ref.GroupKind() != helmReleaseKind || ref == was.Ref() || r.unassisted {
				continue
			}
			from, to, err := r.targets(ctx, was, will)
			if err != nil {
				return false, err
			}
			if from == to {
				r.keep(unit, Kept{Ref: was.Ref(), How: Suspend, Reason: "its chart stays installed, and is handed over to unit " + u.Name})
				return false, cmp.Or(r.judgeEdit(ctx, u, was, will), r.upgrade(ctx, u.Name, was, will))
			}
		}
	}
	return release.At(was.Object, "spec", "suspend") != true, nil
}
