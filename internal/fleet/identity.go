package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// ErrOtherSite says that a site and a management cluster do not belong together.
var ErrOtherSite = errors.New("this management cluster does not belong to the site")

// CheckSite returns an error if coppice runs another site's clusters on a management cluster.
func CheckSite(ctx context.Context, api client.Client, site *render.Site) error {
	clusters, err := live.Clusters(ctx, api)
	if err != nil && !meta.IsNoMatchError(err) {
		return err
	} else if len(clusters) == 0 {
		return nil
	}
	if err := checkSameSite(ctx, api, site, clusters); err != nil {
		return err
	}
	return checkFixedFacts(ctx, api, site)
}

// fixedFacts are what no edit can change of a cluster. Each is a field of its Cluster, or of the provider's object for it.
var fixedFacts = []struct {
	what, field string
	provider    bool
}{
	{"infrastructure provider", "spec.infrastructureRef.kind", false},
	{"bootstrap provider", "spec.controlPlaneRef.kind", false},
	{"pod ranges", "spec.clusterNetwork.pods.cidrBlocks", false},
	{"service ranges", "spec.clusterNetwork.services.cidrBlocks", false},
	{"address", "spec.controlPlaneEndpoint.host", true},
	{"OpenStack network", "spec.network.id", true},
}

// clusterObjects returns a release's Cluster, and the provider's object for it.
func clusterObjects(r *release.Release) (cluster, provider *unstructured.Unstructured) {
	unit, _ := r.Unit(release.ClusterUnit)
	find := func(kind string) *unstructured.Unstructured {
		if i := slices.IndexFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind }); i >= 0 {
			return unit.Objects[i]
		}
		return &unstructured.Unstructured{}
	}
	cluster = find(clusterv1.ClusterKind)
	return cluster, find(release.Text(cluster.Object, "spec", "infrastructureRef", "kind"))
}

// checkFixedFacts returns an error unless the site's management cluster could be the live one.
func checkFixedFacts(ctx context.Context, api client.Client, site *render.Site) error {
	management := site.Management()
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("%w: %s\nCheck the site and the kubeconfig. If you edited that, undo the edit: it cannot change", ErrOtherSite, fmt.Sprintf(format, args...))
	}
	clusters, err := live.Clusters(ctx, api)
	if err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	if key := (client.ObjectKey{Namespace: management.Namespace, Name: management.Name}); !slices.Contains(clusters, key) {
		return refuse("coppice has delivered no cluster %s to it", key)
	}
	cluster, provider := clusterObjects(management.Release)
	for _, own := range []*unstructured.Unstructured{cluster, provider} {
		found, err := kube.Find(ctx, api, own.GroupVersionKind(), client.ObjectKeyFromObject(own))
		if err != nil {
			return err
		} else if found == nil {
			return refuse("it has no %s", kube.Describe(own))
		}
		for _, fact := range fixedFacts {
			is, want := rollout.Field(found, fact.field), rollout.Field(own, fact.field)
			if fact.provider == (own == provider) && want != nil && !rollout.Equal(is, want) {
				return refuse("it has the %s %v, and the site %v", fact.what, is, want)
			}
		}
	}
	return nil
}

// checkSameSite returns an error if a management cluster was last applied from another site. clusters are those that it runs.
func checkSameSite(ctx context.Context, api client.Client, site *render.Site, clusters []client.ObjectKey) error {
	records, err := live.Records(ctx, api)
	if err != nil {
		return err
	}
	record, id := records[site.Management().Namespace], site.Settings.ID
	if id != "" && record.ID != "" {
		if id != record.ID {
			return fmt.Errorf("%w: it was applied with the id %s, and coppice.yaml has %s\nCheck the site and the kubeconfig", ErrOtherSite, record.ID, id)
		}
		return nil
	}
	// Whatever was edited in the directory of the last apply is an edit of the same site.
	if record.Directory == release.Hash(site.Dir) {
		return nil
	}
	history, err := live.History(ctx, api, site.Management().Namespace)
	if err != nil || len(history) == 0 {
		return err
	}
	reason := unrelated(site, history[len(history)-1].Values, clusters)
	if reason == "" {
		return nil
	}
	if record.ID == "" {
		var system corev1.Namespace
		if err := api.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
			return fmt.Errorf("cannot read the namespace %s: %w", metav1.NamespaceSystem, err)
		}
		// No other site has this id by chance, so giving it is deliberate.
		if record.ID = string(system.UID); id == record.ID {
			return nil
		}
	}
	return fmt.Errorf("%w: %s\nCheck the site and the kubeconfig. If it is this site's after all, write `id: %s` in coppice.yaml", ErrOtherSite, reason, record.ID)
}

// unrelated says why a site cannot be taken for an edit of the one that gave a management
// cluster its values, or returns "". An edit keeps some of what sets a site apart.
func unrelated(site *render.Site, applied *values.Node, clusters []client.ObjectKey) string {
	management := site.Management()
	if was, is := render.OwnSalt(applied), render.OwnSalt(management.Values); was != "" && is != "" {
		if was != is {
			return "it was applied with another secret_salt"
		}
		return ""
	}
	// A clone may lack the secrets, which is another refusal.
	if !slices.ContainsFunc(values.Diff(applied, management.Values), editsSiteFile) {
		return ""
	}
	var running, described []string
	for _, key := range clusters {
		if key.Namespace != management.Namespace {
			running = append(running, key.Namespace)
		}
	}
	for _, c := range site.Clusters[1:] {
		described = append(described, c.Namespace)
	}
	// Hosts that differ are never an edit: those with machines cannot leave a site.
	if was := servers(applied); len(was) > 0 && len(servers(management.Values)) > 0 {
		if !shareAny(was, servers(management.Values)) {
			return "the site has none of its servers"
		}
		return ""
	}
	if shareAny(running, described) || shareAny(ownUnits(applied), ownUnits(management.Values)) {
		return ""
	}
	// A network's ID is unique, and checkFixedFacts or the plan compares it.
	if applied.At("cluster", "capo", "network_id").AsText() != "" {
		return ""
	}
	if len(running) > 0 {
		return "the site has other values, and none of its workload clusters, such as " + running[0]
	}
	return ""
}

// editsSiteFile reports whether a change is between the files of two sites, and not one of secrets, -f or --set.
func editsSiteFile(c values.Change) bool {
	inFile := func(n *values.Node) bool {
		return n != nil && !n.Pos.BuiltIn() && n.Pos.Source.Name == "values.yaml"
	}
	elsewhere := func(n *values.Node) bool { return n != nil && !n.Pos.BuiltIn() && !inFile(n) }
	return (inFile(c.Before) || inFile(c.After)) && !elsewhere(c.Before) && !elsewhere(c.After)
}

// servers returns the BMCs that values name outright.
func servers(tree *values.Node) (bmcs []string) {
	hosts := tree.At("cluster", "baremetal_hosts")
	for _, name := range hosts.Keys() {
		if bmc, _ := claim.BMCRange(hosts.At(name, "bmh_spec", "bmc", "address").AsText()); bmc != "" {
			bmcs = append(bmcs, bmc)
		}
	}
	return bmcs
}

// ownUnits returns the units whose objects the user wrote.
func ownUnits(tree *values.Node) []string {
	units := tree.At("units")
	return slices.DeleteFunc(units.Keys(), func(name string) bool {
		objects := units.At(name, "objects")
		return objects == nil || objects.Pos.BuiltIn()
	})
}

func shareAny(a, b []string) bool {
	inA := map[string]bool{}
	for _, item := range a {
		inA[item] = true
	}
	return slices.ContainsFunc(b, func(item string) bool { return inA[item] })
}
