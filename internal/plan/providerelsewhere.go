package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// operatorChartKeys are the values by which the chart of the Cluster API operator makes providers.
var operatorChartKeys = []string{"core", "bootstrap", "controlPlane", "infrastructure", "ipam", "addon", "configSecret", "fetchConfig", "manager"}

// markOperatorValues records an edit of those values.
func (r *remover) markOperatorValues(unit string, chart Located, before, after []any) {
	ofProvider := func(path string) bool {
		key, _, _ := strings.Cut(path[1:], ".")
		return slices.Contains(operatorChartKeys, key)
	}
	if chartPath(chart.Unstructured) == "cluster-api-operator" && slices.ContainsFunc(merged(before).Diff(merged(after)), ofProvider) {
		r.out.operators = append(r.out.operators, unit)
	}
}

// limitOtherProviders names the units that change a provider in a way that upgrades does not follow:
// by the operator's chart, or from a workload cluster's unit that runs on the management cluster.
func (p *planner) limitOtherProviders() {
	units := slices.Clone(p.before.operators)
	for _, u := range p.out.Units {
		was, will := FindUnit(p.before.Units, u.Name), FindUnit(p.after.Units, u.Name)
		if !rollout.Equal(p.providerParts(was), p.providerParts(will)) {
			units = append(units, u.Name)
		}
	}
	if len(units) > 0 {
		p.out.AddLimits(Limit{Code: "provider-elsewhere", MayHideChange: true,
			Message: "these units change a provider of Cluster API, which may then judge the machines of any cluster outdated: " + Names(units)})
	}
}

// reachesManagement reports whether a workload cluster's unit has its objects on the management cluster.
func (p *planner) reachesManagement(u *Content) bool {
	return p.management != nil && p.after.Namespace != p.management.Namespace && release.At(u.Objects[0].Object, "spec", "kubeConfig") == nil
}

// providerParts returns what a workload cluster's unit has there of providers, and of their settings.
func (p *planner) providerParts(u *Content) (parts []any) {
	if u == nil || u.Name == release.ClusterUnit || !p.reachesManagement(u) {
		return nil
	}
	for _, o := range u.Objects[1:] {
		if isProvider(o) || p.isProviderInput(o) {
			parts = append(parts, o.Object["spec"], o.Object["data"], o.Object["binaryData"], edits(*u))
		}
	}
	return parts
}

// isProviderInput reports whether a unit of the management cluster's that has a provider reads an object.
func (p *planner) isProviderInput(o *unstructured.Unstructured) bool {
	if kind := RefOf(o).GroupKind(); kind != configMapKind && kind != secretKind || o.GetNamespace() == p.after.Namespace {
		return false
	}
	return slices.ContainsFunc(p.management.Units, func(u Content) bool {
		return slices.ContainsFunc(u.Objects, isProvider) && slices.ContainsFunc(inputsOf(u.Objects), func(in input) bool { return in.matches(o) })
	})
}
