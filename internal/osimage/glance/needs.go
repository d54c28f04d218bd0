package glance

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// need is the image that a pool's machines boot from.
type need struct {
	pool string
	// One of name and id is set.
	name, id string
	// identity names the Secret with the cloud's credentials, and the entry in it.
	identity map[string]string
}

// needsOf returns what a release's OpenStack templates ask of Glance.
func needsOf(r *release.Release) []need {
	unit, _ := r.Unit(release.ClusterUnit)
	var shared map[string]string
	if i := slices.IndexFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "OpenStackCluster" }); i >= 0 {
		shared, _, _ = unstructured.NestedStringMap(unit.Objects[i].Object, "spec", "identityRef")
	}
	var needs []need
	for _, o := range unit.Objects {
		if o.GetKind() != "OpenStackMachineTemplate" {
			continue
		}
		n := need{pool: o.GetLabels()[release.PoolLabel], identity: shared}
		n.name, _, _ = unstructured.NestedString(o.Object, "spec", "template", "spec", "image", "filter", "name")
		n.id, _, _ = unstructured.NestedString(o.Object, "spec", "template", "spec", "image", "id")
		if own, found, _ := unstructured.NestedStringMap(o.Object, "spec", "template", "spec", "identityRef"); found {
			n.identity = own
		}
		needs = append(needs, n)
	}
	return needs
}
