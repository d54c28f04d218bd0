// Package machines gives the Cluster API objects that Sylva's unit cluster
// installs: exactly with its chart, and else as the built-in compiler estimates them.
package machines

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/values"
)

// TreeSource is the source of every value in a Tree. It is no file.
const TreeSource = "cluster"

// Tree returns a feed's values.
func Tree(f *deployment.Feed) *values.Node {
	return values.From(helm.WholeNumbers(codec.Copy(f.Values)), values.Position{Source: &values.Source{Name: TreeSource}}, false)
}

// Estimate compares two feeds of one cluster without their chart.
type Estimate struct {
	old, new *values.Node
	feed     *deployment.Feed
	// oldValues are the old side's, as the cluster chart gets them.
	oldValues map[string]any
	// blind holds the pools whose image is not known on one side or the other.
	blind map[string]bool
	// frozen is set when the chart leaves the first node's files as they are.
	frozen bool
}

// NewEstimate prepares to compare two feeds.
func NewEstimate(before, after *deployment.Feed) *Estimate {
	e := &Estimate{old: Tree(before), new: Tree(after), feed: after, oldValues: before.Values, blind: map[string]bool{}, frozen: after.Values[freezeKey] == true}
	for _, tree := range []*values.Node{e.old, e.new} {
		for _, pool := range poolNames(tree) {
			if choice := chooseImage(tree, pool); choice.asked() && choice.image == nil {
				e.blind[pool] = true
			}
		}
	}
	return e
}

// KnowsImages reports whether every pool's image is known on both sides.
func (e *Estimate) KnowsImages() bool { return len(e.blind) == 0 }

// ThawsAddOns reports whether the settings of the first node's add-ons change, in a chart that would freeze them after the installation.
func (e *Estimate) ThawsAddOns() bool {
	return e.new.At(freezeKey) != nil && !e.frozen && len(values.Diff(e.old.Pick(firstNodeKeys...), e.new.Pick(firstNodeKeys...))) > 0
}

// Thaws returns a doubt if the first node's files stop being frozen, since they may be from any earlier settings.
func (e *Estimate) Thaws() []Doubt {
	if e.old.At(freezeKey).Plain() != true || e.frozen || provider(e.new, "bootstrap_provider") != "cabpr" {
		return nil
	}
	return []Doubt{{Pools: []string{rollout.ControlPlane}, Reason: "the first node's files are no longer frozen, so every change since the installation reaches them now"}}
}

// SetsSurge reports whether the values say how many machines a pool adds while it rolls.
func (e *Estimate) SetsSurge(pool string) bool {
	if pool == rollout.ControlPlane {
		return !e.new.At("control_plane", "rolloutStrategy", "rollingUpdate", "maxSurge").Absent()
	}
	settings := values.Merge(e.new.At("machine_deployment_default"), e.new.At(poolPath(pool)...))
	return !settings.At("machine_deployment_spec", "strategy", "rollingUpdate", "maxSurge").Absent()
}

// KnowsHosts reports whether the values have bare-metal hosts, and the compiler has made them all.
func (e *Estimate) KnowsHosts() bool {
	hosts := slices.DeleteFunc(e.Objects(e.new), func(o *unstructured.Unstructured) bool { return o.GetKind() != "BareMetalHost" })
	mixed := slices.ContainsFunc(poolNames(e.new), func(pool string) bool { return poolProvider(e.new, pool) != "capm3" })
	return len(hosts) > 0 && len(hosts) == len(e.new.At("baremetal_hosts").Keys()) && !mixed
}

const freezeKey = "freeze_first_node_files"

func poolNames(tree *values.Node) []string {
	return append([]string{rollout.ControlPlane}, tree.At("machine_deployments").Keys()...)
}

func poolPath(pool string) values.Path {
	if pool == rollout.ControlPlane {
		return values.Path{"control_plane"}
	}
	return values.Path{"machine_deployments", pool}
}

// firstNodeKeys are the add-ons that Sylva writes into the files of RKE2's control plane, for its first node to install.
var firstNodeKeys = []string{"cni", "metallb", "metallb_helm_values", "helm_versions", "helm_oci_url", "helm_extra_ca_certs"}

// isForFirstNode reports whether a value is among those. Of cni that is only Calico's Helm values: which CNI runs is a setting of every server.
func isForFirstNode(path values.Path) bool {
	return slices.Contains(firstNodeKeys, path[0]) && (path[0] != "cni" || len(path) > 2 && path[1] == "calico" && path[2] == "helm_values")
}

// Objects returns what the built-in compiler makes of a feed's values.
func (e *Estimate) Objects(tree *values.Node) []*unstructured.Unstructured {
	objects := e.compile(tree, &values.Problems{}).Objects
	if !slices.ContainsFunc(objects, rollout.IsOwner) {
		return opaque(tree, e.feed.Namespace)
	}
	return objects
}

// OnMetal returns the compiler's objects for a feed's servers and addresses, whichever providers the cluster has.
func (e *Estimate) OnMetal(tree *values.Node) []*unstructured.Unstructured {
	providers := map[string]any{"infra_provider": "capm3", "bootstrap_provider": "cabpk"}
	if bootstrap := provider(tree, "bootstrap_provider"); flavors[bootstrap] != "" {
		providers["bootstrap_provider"] = bootstrap
	}
	return e.compile(tree.With(values.Path{"capi_providers"}, values.From(providers, values.Position{}, false)), &values.Problems{}).Objects
}

func (e *Estimate) compile(tree *values.Node, problems *values.Problems) *cluster.Compiled {
	in := cluster.Input{
		Namespace: e.feed.Namespace, Workload: e.feed.Workload, Providers: render.Providers(), Problems: problems,
		ImageServer: cluster.ImageServer{Scheme: "https", Host: "images.invalid"},
	}
	in.Values, in.Images.Own = e.withImages(tree)
	if provider(tree, "bootstrap_provider") == "cabpr" && !e.frozen {
		content := values.From(release.Hash(tree.Pick(firstNodeKeys...).Plain()), values.Position{}, false)
		in.Values = in.Values.With(values.Path{"control_plane", "additional_files", "/var/lib/rancher/rke2/server/manifests/add-ons.yaml", "content"}, content)
	}
	return cluster.Compile(in)
}

func provider(tree *values.Node, key string) string { return tree.At("capi_providers", key).AsText() }

// poolProvider returns a pool's infrastructure provider. In Sylva, that need not be its cluster's.
func poolProvider(tree *values.Node, pool string) string {
	if pool == rollout.ControlPlane {
		return provider(tree, "infra_provider")
	}
	return cmp.Or(tree.At("machine_deployments", pool, "infra_provider").AsText(), tree.At("machine_deployment_default", "infra_provider").AsText(), provider(tree, "infra_provider"))
}

// PoolsOf names the pools that a provider has a part in.
func PoolsOf(tree *values.Node, name string) []string {
	return slices.DeleteFunc(poolNames(tree), func(pool string) bool {
		return name != provider(tree, "infra_provider") && name != provider(tree, "bootstrap_provider") && name != poolProvider(tree, pool)
	})
}

// sizeOf returns a pool's replicas, as they are written.
func sizeOf(tree *values.Node, pool string) any {
	if pool == rollout.ControlPlane {
		return tree.At("control_plane_replicas").Plain()
	}
	return values.Merge(tree.At("machine_deployment_default"), tree.At(poolPath(pool)...)).At("replicas").Plain()
}

// opaque returns the pools of a cluster whose providers the compiler lacks. They have nothing but their sizes.
func opaque(tree *values.Node, namespace string) (pools []*unstructured.Unstructured) {
	for _, name := range poolNames(tree) {
		kind := "MachineDeployment"
		if name == rollout.ControlPlane {
			kind = "RKE2ControlPlane"
		}
		spec := map[string]any{"replicas": sizeOf(tree, name), "rolloutStrategy": map[string]any{"type": "RollingUpdate"}}
		o := &unstructured.Unstructured{Object: map[string]any{"kind": kind, "spec": spec}}
		o.SetNamespace(namespace)
		o.SetName(name)
		pools = append(pools, o)
	}
	return pools
}
