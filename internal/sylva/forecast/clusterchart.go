package forecast

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/machines"
)

// controllersKey matches an object's owners, its pause, and a label or an annotation on which Cluster API, Metal3, Helm, Flux or Kyverno may act.
var controllersKey = regexp.MustCompile(`metadata\.ownerReferences|^spec\.paused|\.(labels|annotations)\..*(x-k8s\.io|metal3\.io|k8sd\.io|helm\.sh/(hook|resource-policy)|fluxcd\.io|kyverno\.io)`)

// judgedKind matches the kinds that pools are made from, and run on.
var judgedKind = regexp.MustCompile(`(Cluster|(Machine|Config|Data)Template)$|^(IPPool|BareMetalHost)$`)

// limitClusterChart names what the cluster chart makes otherwise, and what neither the pools nor the hosts account for.
func (c *comparison) limitClusterChart() error {
	if !c.exact || c.pivot || c.oldFeed == nil || c.newFeed == nil {
		return nil
	}
	if c.OldClusterChart == nil && codec.Equal(c.oldFeed.Values, c.newFeed.Values) && codec.Equal(c.oldFeed.PostRenderers, c.newFeed.PostRenderers) {
		return nil
	}
	fresh, freshErr := machines.WithHooks(c.oldChart(), c.oldFeed, false)
	missed := map[string]bool{}
	was, oldErr := machines.WithHooks(c.oldChart(), notingMisses(c.oldFeed, missed), true)
	will, err := machines.WithHooks(c.ClusterChart, notingMisses(c.newFeed, missed), true)
	if err := cmp.Or(freshErr, oldErr, err); err != nil {
		return err
	}
	c.limitChartLookups(missed)
	c.poolEdits = poolEdits(c.newFeed.Values, was, will)
	if c.OldClusterChart != nil {
		c.unseen("checkout-changed", "the cluster chart changes. This plan shows what it sees that chart make, and a cluster may make more")
	}
	ofMachines := func(objects []*unstructured.Unstructured) string {
		return codec.ToJSON(slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return !isJudgedKind(o) }))
	}
	if ofMachines(fresh) != ofMachines(was) {
		c.unseen("upgrade-assumed", "the cluster chart makes other objects at an upgrade than at its installation, and the old side is taken to have had an upgrade")
	}
	if names := unjudgedObjects(was, will); len(names) > 0 {
		c.unseen("foreign-content", "the cluster chart changes these, and what a job or a controller then does is not listed: %s", c.secrets().Hide(plan.Names(names)))
	}
	return nil
}

// isJudgedKind reports whether the rules for pools and hosts read an object.
func isJudgedKind(o *unstructured.Unstructured) bool {
	group := o.GroupVersionKind().Group
	return !isHook(o) && (rollout.IsOwner(o) || judgedKind.MatchString(o.GetKind())) && (strings.HasSuffix(group, "cluster.x-k8s.io") || strings.HasSuffix(group, "metal3.io"))
}

// unjudgedObjects names those that come, go or change in a way that those rules do not judge.
func unjudgedObjects(was, will []*unstructured.Unstructured) (names []string) {
	sides := map[plan.Ref][2]*unstructured.Unstructured{}
	for i, objects := range [][]*unstructured.Unstructured{was, will} {
		for _, o := range objects {
			both := sides[plan.RefOf(o)]
			both[i] = o
			sides[plan.RefOf(o)] = both
		}
	}
	for ref, both := range sides {
		if !isJudgedChange(both[0], both[1]) {
			names = append(names, ref.String())
		}
	}
	slices.Sort(names)
	return names
}

// isJudgedChange reports whether those rules tell all that a change of one object does. Either side may be nil.
func isJudgedChange(was, will *unstructured.Unstructured) bool {
	o := cmp.Or(will, was)
	isSecret := !isHook(o) && o.GetAPIVersion() == "v1" && o.GetKind() == "Secret"
	if was == nil || will == nil {
		return isSecret || isJudgedKind(o) && (will == nil || !strings.HasSuffix(o.GetKind(), "Cluster"))
	}
	fields := writtenEdits(was, will)
	switch {
	case len(fields) == 0:
		return true
	case slices.ContainsFunc(fields, controllersKey.MatchString):
		return false
	case isSecret:
		return true
	case !isJudgedKind(o):
		return false
	case o.GetKind() == "BareMetalHost":
		return len(hostEdits(was, will)) == 0
	}
	// The rules read a template's name. Its controller may hand an edit in place to the machines that exist.
	return rollout.IsOwner(o) || !slices.ContainsFunc(fields, func(field string) bool { return !strings.HasPrefix(field, "metadata.") })
}
