package forecast

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// inPlaceField matches what no version of a pool's controller replaces a machine for: its size, its pace, its labels and its timeouts.
var inPlaceField = regexp.MustCompile(`^(spec\.(template|machineTemplate)\.)?metadata(\.|$)` +
	`|^spec\.(replicas|strategy|rolloutStrategy|rollout\.strategy|revisionHistoryLimit|progressDeadlineSeconds|(template\.spec\.)?minReadySeconds)(\.|$)` +
	`|^spec\.(template\.spec\.|machineTemplate\.(spec\.)?)?(deletion\.)?node\w+Timeout(Seconds)?$`)

// writtenEdits returns the fields that differ as they are written, so an empty section differs from none.
func writtenEdits(was, will *unstructured.Unstructured) (fields []string) {
	tree := func(o *unstructured.Unstructured) *values.Node {
		return values.From(o.Object, values.Position{}, false)
	}
	for _, change := range values.Diff(tree(was), tree(will)) {
		fields = append(fields, strings.Join(change.Path, "."))
	}
	return fields
}

// poolEdits returns, by pool, the other fields that change in the object that owns it.
func poolEdits(feedValues map[string]any, was, will []*unstructured.Unstructured) map[string][]string {
	edits := map[string][]string{}
	for _, o := range will {
		i := slices.IndexFunc(was, func(old *unstructured.Unstructured) bool { return plan.RefOf(old) == plan.RefOf(o) })
		if i >= 0 && rollout.IsOwner(o) {
			edits[machines.PoolName(feedValues, o)] = slices.DeleteFunc(writtenEdits(was[i], o), inPlaceField.MatchString)
		}
	}
	return edits
}

// limitInPlace names the edits that spare a pool's machines by the rules of coppice's providers. Sylva runs other versions of them.
func (c *comparison) limitInPlace(pools []plan.Pool) {
	for _, pool := range pools {
		if fields := c.poolEdits[pool.Name]; len(fields) > 0 && pool.Staying() > pool.Unknown {
			c.unseen("provider-rule-assumed", "pool %s gets another %s. Sylva's version of its controller may replace more machines for that",
				pool.Name, c.secrets().Hide(plan.Names(fields)))
		}
	}
}
