package forecast

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
)

// controllersKey matches an object's owners, its pause, and a label or an annotation on which Cluster API, Metal3, Helm, Flux or Kyverno may act.
var controllersKey = regexp.MustCompile(`metadata\.ownerReferences|^spec\.paused|\.(labels|annotations)\..*(x-k8s\.io|metal3\.io|k8sd\.io|helm\.sh/(hook|resource-policy)|fluxcd\.io|kyverno\.io)`)

// poolPart matches the kinds that pools are made from.
var poolPart = regexp.MustCompile(`(Cluster|(Machine|Config|Data)Template)$|^IPPool$`)

// limitClusterChart names what the cluster chart makes otherwise for the unit cluster, and what the pools do not account for.
func (c *comparison) limitClusterChart() error {
	if !c.exact || c.pivot || c.oldFeed == nil || c.newFeed == nil {
		return nil
	}
	if c.OldClusterChart == nil && codec.Equal(c.oldFeed.Values, c.newFeed.Values) && codec.Equal(c.oldFeed.PostRenderers, c.newFeed.PostRenderers) {
		return nil
	}
	if c.OldClusterChart != nil {
		c.unseen("checkout-changed", "the cluster chart changes. This plan shows what it sees that chart make, and a cluster may make more")
	}
	was, will, err := c.compareRelease(c.oldFeed, c.newFeed, poolsTell)
	c.poolEdits = poolEdits(c.newFeed.Values, was, will)
	return err
}

// rule reports whether the plan tells all that a change of one object does. Either side may be nil.
type rule func(was, will *unstructured.Unstructured) bool

// compareRelease returns both sides of one release of the cluster chart, and records all that its rule does not cover.
func (c *comparison) compareRelease(old, next *deployment.Feed, tells rule) (was, will []*unstructured.Unstructured, err error) {
	fresh, freshErr := machines.WithHooks(c.oldChart(), old, false)
	missed := map[string]bool{}
	was, oldErr := machines.WithHooks(c.oldChart(), notingMisses(old, missed), true)
	will, err = machines.WithHooks(c.ClusterChart, notingMisses(next, missed), true)
	if err := cmp.Or(freshErr, oldErr, err); err != nil || c.pivot {
		return was, will, err
	}
	c.limitChartLookups(missed)
	kept := func(objects []*unstructured.Unstructured) string {
		return codec.ToJSON(slices.DeleteFunc(slices.Clone(objects), isHook))
	}
	if kept(fresh) != kept(was) {
		c.unseen("upgrade-assumed", "the cluster chart makes other objects at an upgrade than at its installation, or by the order of a map's keys. The old side is taken to have had the same as the new")
	}
	if names := unjudgedObjects(was, will, tells); len(names) > 0 {
		c.unseen("foreign-content", "the cluster chart changes these, and what a job or a controller then does is not listed: %s", c.secrets().Hide(plan.Names(names)))
	}
	c.judgeUpgradeHooks(will)
	return was, will, nil
}

// upgradeHook matches the steps of Helm's that an upgrade may come to.
var upgradeHook = regexp.MustCompile(`(?i)upgrade|rollback|test`)

// judgeUpgradeHooks judges the objects that Helm deletes and makes again at each upgrade, changed or not.
func (c *comparison) judgeUpgradeHooks(objects []*unstructured.Unstructured) {
	var names []string
	for _, o := range objects {
		if !upgradeHook.MatchString(o.GetAnnotations()[plan.HookAnnotation]) {
			continue
		}
		name := c.secrets().Hide(plan.RefOf(o).String())
		if names = append(names, name); isOfMachines(o) || plan.MayHoldData(o) {
			c.doubt("the %s is a hook of the cluster chart, so its upgrade deletes it with all that it has made", name)
		}
	}
	if len(names) > 0 {
		c.unseen("job-deletes", "at each upgrade of the cluster chart, Helm deletes these hooks and makes them again, and a job may delete objects or edit machines: %s", plan.Names(names))
	}
}

func isOfMachines(o *unstructured.Unstructured) bool {
	group := o.GroupVersionKind().Group
	return strings.HasSuffix(group, "cluster.x-k8s.io") || strings.HasSuffix(group, "metal3.io")
}

// unjudgedObjects names those that come, go or change in a way that a rule does not cover.
func unjudgedObjects(was, will []*unstructured.Unstructured, tells rule) (names []string) {
	sides := map[plan.Ref][2]*unstructured.Unstructured{}
	for i, objects := range [][]*unstructured.Unstructured{was, will} {
		for _, o := range objects {
			both := sides[plan.RefOf(o)]
			both[i] = o
			sides[plan.RefOf(o)] = both
		}
	}
	for ref, both := range sides {
		var fields []string
		if both[0] != nil && both[1] != nil {
			if fields = writtenEdits(both[0], both[1]); len(fields) == 0 {
				continue
			}
		}
		if isHook(cmp.Or(both[1], both[0])) || slices.ContainsFunc(fields, controllersKey.MatchString) || !tells(both[0], both[1]) {
			names = append(names, ref.String())
		}
	}
	slices.Sort(names)
	return names
}

// poolsTell is the rule for the release of the unit cluster.
func poolsTell(was, will *unstructured.Unstructured) bool {
	o := cmp.Or(will, was)
	switch {
	case !isOfMachines(o):
		return false
	case rollout.IsOwner(o):
		return true
	case !poolPart.MatchString(o.GetKind()):
		return false
	case was == nil:
		return !strings.HasSuffix(o.GetKind(), "Cluster")
	}
	// The rules read a template's name. Its controller may hand an edit in place to the machines that exist.
	return will == nil || !slices.ContainsFunc(writtenEdits(was, will), func(field string) bool { return !strings.HasPrefix(field, "metadata.") })
}

// hostsTell is the rule for the release of the unit cluster-bmh. It covers the hosts, and new credentials for a BMC.
func hostsTell(was, will *unstructured.Unstructured) bool {
	isLogin := func(o *unstructured.Unstructured) bool {
		return o != nil && o.GetKind() == "Secret" && slices.Equal(slices.Sorted(maps.Keys(deployment.Data(o))), []string{"password", "username"})
	}
	return cmp.Or(will, was).GetKind() == "BareMetalHost" || isLogin(will) && (was == nil || isLogin(was))
}
