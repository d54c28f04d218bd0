package forecast

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// hashedName matches the Secrets that carry a unit's values, and that Sylva names after their content.
var hashedName = regexp.MustCompile(`("(` + deployment.HelmSecretPrefix + `|kustomization-unit-substitute-)[\w-]*)-[0-9a-f]+"`)

// installsAlike reports whether a chart's unit differs in no more than its timing, and what Feed follows: its values, its post-renderers and the chart's version.
func installsAlike(was, will *deployment.Unit) bool {
	kustomization := func(u *deployment.Unit) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: without(normalised(u.Kustomization).Object, "spec.patches", "spec.postBuild")}
	}
	return plan.AppliesAlike(kustomization(was), kustomization(will)) && installation(was) == installation(will)
}

// limitClusterUnit says where the unit cluster may change in more than its values.
func (c *comparison) limitClusterUnit() {
	old, _ := c.old.Unit(release.ClusterUnit) // buildChanged has reported an error
	next, _ := c.new.Unit(release.ClusterUnit)
	if next != nil {
		if version := release.Text(next.HelmRelease, "chart", "spec", "version"); version != "" && plan.IsRange(version) {
			c.unseen("source-unpinned", "the unit cluster follows a range of versions of its chart, so Flux may replace machines with no plan")
		}
	}
	if old != nil && next != nil && !installsAlike(old, next) {
		c.unseen("foreign-content", "the unit cluster changes in how its chart is fetched, installed or given its values, and what Flux and Helm then do is not listed")
	}
}

// limitRewrites names the units of the cluster chart that change, and whose objects or values pass through what the plan does not run.
func (c *comparison) limitRewrites() {
	for _, change := range c.changed {
		if change.will == nil || change.name != release.ClusterUnit && change.name != hostsUnit {
			continue
		}
		renders := (change.name == hostsUnit || !c.exact) && slices.ContainsFunc(release.Maps(change.will.HelmRelease, "postRenderers"), mayDependOnEdit)
		if renders || len(change.will.Patches) > 0 {
			c.unseen("post-renderers", "the unit %s has patches or post-renderers that this plan does not run, and they may make more of the change", change.name)
		}
		for _, side := range []*builtUnit{change.was, change.will} {
			if how := side.otherValues(); how != "" {
				c.unseen("values-unread", "the unit %s %s, so its chart may make other objects than in this plan", change.name, how)
			}
		}
	}
}

// otherValues says how Flux or Helm gives a unit's chart other input than its Feed has. It is "" if they do not.
func (b *builtUnit) otherValues() string {
	if b == nil || b.HelmRelease == nil {
		return ""
	}
	inputs := func(spec map[string]any) string {
		return codec.ToJSON(withoutEmpty([]any{spec["values"], spec["postRenderers"], len(release.Maps(spec, "valuesFrom")),
			release.At(spec, "chart", "spec", "valuesFiles"), release.At(spec, "upgrade", "preserveValues")}))
	}
	switch own := inputs(b.HelmRelease); {
	case withoutEmpty(release.At(b.HelmRelease, "chart", "spec", "valuesFiles")) != nil:
		return "has valuesFiles"
	case release.At(b.HelmRelease, "upgrade", "preserveValues") == true:
		return "keeps the values of earlier releases"
	case !slices.Contains([]string{"", b.Name}, release.Text(b.HelmRelease, "releaseName")),
		!slices.Contains([]string{"", b.Kustomization.GetNamespace()}, release.Text(b.HelmRelease, "targetNamespace")):
		return "has a release name or a namespace of its own"
	case strings.Contains(own, "${") || strings.Contains(own, "$$"):
		return "has variables in its values or post-renderers"
	case slices.ContainsFunc(b.Objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == helmv2.HelmReleaseKind && inputs(release.Map(o.Object, "spec")) != own
	}), b.Failed && len(b.Effect().Components) > 0:
		return "gets another HelmRelease from its folder or its components"
	}
	return ""
}

// mayDependOnEdit reports whether a post-renderer does more than Sylva's own, which gives every control plane or Cluster the same settings.
func mayDependOnEdit(renderer map[string]any) bool {
	return len(release.Map(renderer, "kustomize")) > 1 || len(release.Maps(renderer, "kustomize", "images")) > 0 ||
		slices.ContainsFunc(release.Maps(renderer, "kustomize", "patches"), func(patch map[string]any) bool {
			kind := release.Text(patch, "target", "kind")
			return len(release.Map(patch, "target")) != 1 || kind != "Cluster" && !strings.HasSuffix(kind, "ControlPlane") || readsOrSizes.MatchString(release.Text(patch, "patch"))
		})
}

var readsOrSizes = regexp.MustCompile(`replicas|\b(copy|move|test)\b`)

// installation identifies the rest of what installsAlike compares.
func installation(u *deployment.Unit) string {
	variables := maps.Clone(u.Variables)
	delete(variables, deployment.HelmSecretVariable)
	// Flux substitutes in these, and Feed does not.
	substituted := rollout.Fields{}.Add("values", u.HelmRelease["values"]).Add("postRenderers", u.HelmRelease["postRenderers"])
	maps.DeleteFunc(substituted, func(path string, value any) bool { return !strings.Contains(path+codec.ToJSON(value), "$") })
	parts := []any{
		without(u.HelmRelease, "values", "postRenderers", "interval", "timeout", "chart.spec.version"),
		release.At(u.Kustomization.Object, "spec", "postBuild"), variables, map[string]any(substituted), u.Metadata,
	}
	for _, o := range u.Inputs {
		if strings.HasSuffix(o.GetKind(), "Repository") {
			parts = append(parts, without(normalised(o).Object, "spec.ref", "spec.interval", "spec.timeout"))
		}
	}
	return hashedName.ReplaceAllString(codec.ToJSON(parts), `$1"`)
}

// takesSameValues reports whether the chart's own ConfigMaps and Secrets give a unit's HelmRelease the same values.
func takesSameValues(was, will *deployment.Unit) bool {
	return slices.EqualFunc(was.ValuesFrom, will.ValuesFrom, func(a, b *unstructured.Unstructured) bool { return maps.Equal(deployment.Data(a), deployment.Data(b)) })
}

// without returns a copy of some fields, less some dotted paths.
func without(fields map[string]any, paths ...string) map[string]any {
	fields, _ = codec.Copy(fields).(map[string]any)
	for _, path := range paths {
		unstructured.RemoveNestedField(fields, strings.Split(path, ".")...)
	}
	return fields
}
