package catalog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

// maxReleaseName is the longest name that Helm gives a release, and so that of a unit.
const maxReleaseName = 53

// helmRelease puts a HelmRelease and its source in the unit's folder.
func (c *Catalog) helmRelease(u *unit) {
	n := c.spec(u, "unit_helmrelease_spec_default", u.HelmRelease, "postRenderers")
	// Flux ignores a remediation beside the default strategy, which retries without end.
	for _, action := range []string{"install", "upgrade"} {
		if name := n.At(action, "strategy", "name"); name != nil && name.Pos.BuiltIn() && !n.At(action, "remediation").Absent() {
			n = n.With(values.Path{action, "strategy"}, nil)
		} else if name.AsText() != string(helmv2.ActionStrategyRetryOnFailure) && n.Where(action, "strategy", "retryInterval").BuiltIn() {
			n = n.With(values.Path{action, "strategy", "retryInterval"}, nil)
		}
	}
	var spec helmv2.HelmReleaseSpec
	c.decodeSpec(u.path.Child("helmrelease_spec"), n.With(values.Path{"values"}, nil), &spec, helmReleaseRules)
	if name := spec.ReleaseName; name != "" && (!isName(name) || len(name) > maxReleaseName) {
		c.reject(u, "Use lower-case letters, digits and dashes, at most 53.", "cannot name a Helm release", "helmrelease_spec", "releaseName")
	}
	if spec.ChartRef != nil && spec.Chart != nil {
		c.reject(u, "Set chart to null, or remove chartRef.", "cannot be beside chart", "helmrelease_spec", "chartRef")
	}
	c.chartValues(u, n.At("values"), &spec)
	if u.remote {
		// Flux only creates a namespace that is named as the target.
		spec.TargetNamespace = cmp.Or(spec.TargetNamespace, c.in.Namespace)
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

// chartValues gives a HelmRelease its values. As in Sylva, they are, lowest
// first, helm_secret_values, valuesFrom and the inline values. Of these last,
// the secrets go through a Secret.
func (c *Catalog) chartValues(u *unit, inline *values.Node, spec *helmv2.HelmReleaseSpec) {
	for _, keys := range [][]string{{"helm_base_values"}, {"helm_secret_values"}, {"helmrelease_spec", "values"}} {
		if n := u.node.At(keys...); !n.Absent() && n.Kind != values.Map {
			c.reject(u, "Write its keys on the lines below it, indented.", "must be a map", keys...)
			return
		}
	}
	inline = values.Merge(u.HelmBaseValues, inline)
	u.HelmSecretValues.Leaves(func(path values.Path, secret *values.Node) {
		switch over := inline.At(path...); {
		case over == nil || secret.Kind == values.Map:
		case over.Pos.BuiltIn():
			// A default must not hide what the user wrote.
			inline = inline.With(path, nil)
		case !over.Absent():
			c.in.Problems.Warnf(secret.Pos, "Keep one of them.", "%s is ignored: the value at %s wins", slices.Concat(u.path.Child("helm_secret_values"), path), over.Pos)
		}
	})
	reference := func(suffix string, n *values.Node) []helmv2.ValuesReference {
		if len(n.AllKeys()) == 0 {
			return nil
		}
		content, _ := yamltext.Marshal(n.ForHelm()) // maps, lists and scalars always marshal
		secret := c.salt().Secret(c.in.Namespace, u.name+suffix, map[string]string{"values.yaml": string(content)})
		c.addSecret(u, secret, false)
		return []helmv2.ValuesReference{{Kind: "Secret", Name: secret.GetName()}}
	}
	public, hidden := inline.SplitSecrets()
	spec.ValuesFrom = slices.Concat(reference("-secret-values", u.HelmSecretValues), spec.ValuesFrom, reference("-values", hidden))
	if !public.Absent() {
		content, _ := json.Marshal(public.ForHelm()) // as above
		spec.Values = &apiextensionsv1.JSON{Raw: content}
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
	case !u.node.At("helm_repo_url").Absent():
		if chart.Spec.Version == "" {
			c.in.Problems.Warnf(u.node.Where("version"), "Set its version.", "unit %s follows the latest version of its chart, which no plan can show", u.name)
		}
		source.Kind, source.Name = sourcev1.HelmRepositoryKind, c.helmRepository(u)
		if repo := u.node.At("repo"); !repo.Absent() && !repo.Pos.BuiltIn() {
			c.in.Problems.Warnf(repo.Pos, "Set helm_repo_url to null to use it.", "%s is ignored: the unit has a helm_repo_url", u.path.Child("repo"))
		}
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
	c.decodeSpec(u.path.Child("helm_repo_spec"), c.spec(u, "helm_repo_spec_default", u.HelmRepo), &spec, sourceRules)
	return c.add(u, sourcev1.GroupVersion.String(), sourcev1.HelmRepositoryKind, c.in.Namespace, "unit-"+u.name, &spec).GetName()
}
