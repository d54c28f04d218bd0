package catalog

import (
	"cmp"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// helmRelease puts a HelmRelease and its source in the unit's folder.
func (c *Catalog) helmRelease(u *unit) {
	n := c.spec(u, "unit_helmrelease_spec_default", u.HelmRelease, "postRenderers")
	for key, chartValues := range map[string]*values.Node{"helmrelease_spec.values": n.At("values"), "helm_secret_values": u.HelmSecretValues} {
		if !chartValues.Absent() && chartValues.Kind != values.Map {
			c.reject(u, "Write its keys on the lines below it, indented.", "must be a map", strings.Split(key, ".")...)
		}
	}
	public, hidden := n.At("values").SplitSecrets()
	var spec helmv2.HelmReleaseSpec
	c.decoder().Decode(u.path.Child("helmrelease_spec"), n.With(values.Path{"values"}, public), &spec)

	if hidden = values.Merge(hidden, u.HelmSecretValues); hidden != nil {
		content, _ := yaml.Marshal(hidden.Plain()) // maps, lists and scalars always marshal
		secret := release.NewSecret(c.in.Namespace, u.name+"-values", map[string]string{"values.yaml": string(content)})
		c.addSecret(u, secret, false)
		spec.ValuesFrom = append(spec.ValuesFrom, helmv2.ValuesReference{Kind: "Secret", Name: secret.GetName()})
		// Flux lets inline values win, so a default among them would hide a secret value.
		u.HelmSecretValues.Leaves(func(path values.Path, _ *values.Node) { public = public.With(path, nil) })
		c.decoder().Decode(nil, public, &spec.Values)
	}
	// With the same name and storage, the management cluster adopts what bootstrap installed.
	spec.ReleaseName = cmp.Or(spec.ReleaseName, u.StandsFor, u.name)
	spec.StorageNamespace = cmp.Or(spec.StorageNamespace, spec.TargetNamespace)
	if u.remote && spec.KubeConfig == nil {
		spec.KubeConfig = c.kubeConfig()
	}
	if spec.ChartRef == nil {
		c.chart(u, spec.Chart)
	}
	c.add(u, helmv2.GroupVersion.String(), helmv2.HelmReleaseKind, c.in.Namespace, u.name, &spec)
	if len(u.out.Spec.HealthChecks) > 0 {
		u.out.Spec.HealthChecks = append(u.out.Spec.HealthChecks, healthCheck(u.out.Objects[len(u.out.Objects)-1]))
	}
}

func (c *Catalog) chart(u *unit, chart *helmv2.HelmChartTemplate) {
	if chart == nil || chart.Spec.Chart == "" {
		c.reject(u, "Name the chart, or its path in the repo.", "is missing", "helmrelease_spec", "chart", "spec", "chart")
		return
	}
	var chosen []string
	for version, on := range u.HelmChartVersions {
		if on {
			chosen = append(chosen, version)
		}
	}
	if len(u.HelmChartVersions) > 0 && len(chosen) != 1 {
		c.reject(u, "Set one version to true.", "must choose exactly one version", "helm_chart_versions")
	}
	chart.Spec.Version = cmp.Or(chart.Spec.Version, cmp.Or(chosen...), u.Version)

	switch source := &chart.Spec.SourceRef; {
	case source.Name != "":
	case u.HelmRepoURL != "":
		source.Kind, source.Name = sourcev1.HelmRepositoryKind, c.helmRepository(u)
	default:
		source.Kind, source.Name = c.source(u)
		chart.Spec.ReconcileStrategy = cmp.Or(chart.Spec.ReconcileStrategy, "Revision")
		if source.Kind == sourcev1.OCIRepositoryKind {
			c.reject(u, "Use helm_repo_url with an oci:// URL.", "is an OCIRepository, which cannot hold a chart's folder", "repo")
		}
	}
}

func (c *Catalog) helmRepository(u *unit) (name string) {
	if !cluster.IsURL(u.HelmRepoURL, "http", "https", "oci") {
		c.reject(u, "Write an https:// or oci:// URL.", "is no URL of a Helm repository", "helm_repo_url")
	}
	spec := sourcev1.HelmRepositorySpec{URL: u.HelmRepoURL}
	if strings.HasPrefix(u.HelmRepoURL, "oci://") {
		spec.Type = sourcev1.HelmRepositoryTypeOCI
	}
	c.decoder().Decode(u.path.Child("helm_repo_spec"), c.spec(u, "helm_repo_spec_default", u.HelmRepo), &spec)
	return c.add(u, sourcev1.GroupVersion.String(), sourcev1.HelmRepositoryKind, c.in.Namespace, "unit-"+u.name, &spec).GetName()
}
