package forecast

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// doubtOtherMachines judges the units beside cluster that hold objects of Cluster API, hosts, or whole clusters.
func (c *comparison) doubtOtherMachines() error {
	for _, change := range c.changed {
		differs := func(matches func(*unstructured.Unstructured) bool) bool {
			return !codec.Equal(change.was.holding(matches), change.will.holding(matches))
		}
		switch {
		case change.name == release.ClusterUnit || change.name == hostsUnit:
		case differs(makesMachines), change.was == nil && differs(isClusterChart):
			c.doubt("the unit %s changes what machines are made from, and only those of the unit cluster are judged", change.name)
		case differs(makesClusters):
			c.unseen("workload-left-out", "the unit %s changes, and has workload clusters that are not planned", change.name)
		}
	}
	return nil
}

// holding returns some of a unit's objects, with what else decides their effect.
func (b *builtUnit) holding(matches func(*unstructured.Unstructured) bool) (objects []any) {
	if b == nil {
		return nil
	}
	for _, o := range b.forPlan().Objects {
		if matches(o) {
			objects = append(objects, o.Object)
		}
	}
	if objects != nil {
		objects = append(objects, b.Effect().Source, b.Unbuilt, b.Variables[deployment.HelmSecretVariable])
	}
	return objects
}

func makesMachines(o *unstructured.Unstructured) bool {
	return strings.HasSuffix(o.GroupVersionKind().Group, "cluster.x-k8s.io") || o.GetKind() == "BareMetalHost" || plan.SpellsOutMachines(o)
}

func chartOf(o *unstructured.Unstructured) string {
	return release.Text(o.Object, "spec", "chart", "spec", "chart")
}

// isClusterChart reports whether an object installs the chart of the unit cluster. Helm takes over the objects that exist.
func isClusterChart(o *unstructured.Unstructured) bool {
	return strings.HasSuffix(chartOf(o), "sylva-capi-cluster")
}

func makesClusters(o *unstructured.Unstructured) bool {
	return isClusterChart(o) || strings.HasSuffix(chartOf(o), sharedUnit) || len(release.Map(o.Object, "spec", "values", "workload_cluster_teams")) > 0 ||
		slices.Contains([]string{"SylvaWorkloadCluster", "SylvaUnitsRelease", "SylvaUnitsReleaseTemplate"}, o.GetKind())
}
