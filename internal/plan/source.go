package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// SourceChanges names what differs in how Flux reaches a cluster's release. It gives no value, since an address may hold a token.
func SourceChanges(was, will release.Access) (changes []string) {
	if release.Text(was.Spec, "url") != release.Text(will.Spec, "url") {
		changes = append(changes, "address")
	}
	if release.Text(was.Spec, "ref", "branch") != release.Text(will.Spec, "ref", "branch") {
		changes = append(changes, "branch")
	}
	if (was.Spec["insecure"] == true) != (will.Spec["insecure"] == true) {
		changes = append(changes, "protocol")
	}
	sameData := func(a, b *unstructured.Unstructured) bool { return rollout.Equal(a.Object["data"], b.Object["data"]) }
	if !slices.EqualFunc(was.Secrets, will.Secrets, sameData) {
		changes = append(changes, "credentials")
	}
	return changes
}
