package forecast

import (
	"path"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// addReinstalls adds the charts that helm-controller would uninstall, since their target changes.
func (c *comparison) addReinstalls(before *plan.Before) error {
	old, err := c.old.Units()
	if err != nil {
		return err
	}
	for _, was := range old {
		if was.HelmRelease == nil {
			continue
		}
		will, err := c.new.Unit(was.Name)
		if err != nil {
			return err
		}
		if will == nil || will.HelmRelease == nil {
			continue
		}
		for _, o := range plan.Reinstalled(withChartName(was), withChartName(will)) {
			o.Loss = c.secrets().Hide(o.Loss)
			before.Pruned[was.Name] = append(before.Pruned[was.Name], o)
		}
	}
	return nil
}

// reinstalledByFolder judges a HelmRelease as its unit builds it, for what the unit's own helmrelease_spec does not show.
func reinstalledByFolder(was, will *deployment.Unit, from, to *unstructured.Unstructured) []plan.Pruned {
	if was.HelmRelease == nil || will.HelmRelease == nil {
		return plan.Reinstalled(from, to)
	}
	if len(plan.Reinstalled(withChartName(was), withChartName(will))) > 0 {
		return nil
	}
	// Only the unit knows the name of a chart at the top of its repository.
	sameChart := to.DeepCopy()
	sameChart.Object["spec"] = helm.Merge(release.Map(to.Object, "spec"), map[string]any{"chart": release.Map(from.Object, "spec", "chart")})
	return plan.Reinstalled(from, sameChart)
}

// withChartName returns a unit's HelmRelease. A chart at the top of a repository has no folder to be known by, and takes the repository's name.
func withChartName(u *deployment.Unit) *unstructured.Unstructured {
	o, chart := helmReleaseOf(u), release.Map(u.HelmRelease, "chart", "spec")
	for _, source := range u.Inputs {
		if path.Clean(release.Text(chart, "chart")) == "." && source.GetKind() == "GitRepository" && source.GetName() == release.Text(chart, "sourceRef", "name") {
			name := strings.TrimSuffix(path.Base(release.Text(source.Object, "spec", "url")), ".git")
			o.Object["spec"] = helm.Merge(u.HelmRelease, map[string]any{"chart": map[string]any{"spec": map[string]any{"chart": name}}})
		}
	}
	return o
}

// helmReleaseOf returns the HelmRelease that a unit's patches make.
func helmReleaseOf(u *deployment.Unit) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"spec": u.HelmRelease}}
	o.SetGroupVersionKind(helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind))
	o.SetNamespace(u.Kustomization.GetNamespace())
	o.SetName(u.Name)
	return o
}
