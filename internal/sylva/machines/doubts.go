package machines

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Doubt is a difference between two feeds that the estimate cannot judge.
type Doubt struct {
	// Pools names those that it may reach.
	Pools  []string
	Reason string
	// Change is the value, if it is one.
	Change *values.Change
}

// harmless keys steer Sylva's jobs and hooks, or say how an image is served. The images themselves are judged apart.
var harmless = strings.Fields(`check_cluster_name freeze_first_node_files unset_cluster_paused prevent_deletion timeouts
	generateUnitTestData capm3_os_image_server_images os_images`)

// MovesAtPivot reports whether a value only says where the management cluster is, or where it serves images.
func MovesAtPivot(path values.Path) bool {
	return slices.Contains([]string{"mgmt_cluster_ip", "image_provisioning_host", "use_os_image_server_service_urls"}, path[len(path)-1])
}

// Doubts returns the changes that the compiler's objects say nothing of.
func (e *Estimate) Doubts() (doubts []Doubt) {
	var problems values.Problems
	was, will := e.compile(e.old, &problems), e.compile(e.new, &problems)
	kept := spared(was, will, rollout.Recipe.Same)
	for _, c := range values.Diff(e.old, e.new) {
		pools := e.poolsOf(c.Path)
		if e.judged(c, &problems) {
			// The compiler makes every pool on the cluster's own infrastructure.
			edited := e.editsInPlace(c)
			if slices.ContainsFunc(c.Path, isReworked) && !isForeign(c.Path, provider(e.new, "infra_provider"), provider(e.new, "bootstrap_provider")) {
				edited = append(edited, kept...)
			}
			pools = slices.DeleteFunc(slices.Clone(pools), func(pool string) bool {
				return poolProvider(e.new, pool) == provider(e.new, "infra_provider") && !slices.Contains(edited, pool) || e.inert(c) && c.Path[0] != "os_images"
			})
		}
		if len(pools) > 0 {
			reason := fmt.Sprintf("coppice does not know what sylva-capi-cluster makes of %s. --cluster-chart would tell", append(values.Path{"cluster"}, c.Path...))
			doubts = append(doubts, Doubt{Pools: pools, Reason: reason, Change: &c})
		}
	}
	for _, c := range e.cleared() {
		reason := fmt.Sprintf("%s is empty on one side and not set on the other, or has a key that is, and sylva-capi-cluster may have a default for it. --cluster-chart would tell", append(values.Path{"cluster"}, c.Path...))
		if pools := e.poolsOf(c.Path); len(pools) > 0 {
			doubts = append(doubts, Doubt{Pools: pools, Reason: reason})
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(e.blind)) {
		if !reflect.DeepEqual(chooseImage(e.old, pool), chooseImage(e.new, pool)) {
			doubts = append(doubts, Doubt{Pools: []string{pool}, Reason: "the OS image may change: no one image that is locked fits the pool. Run `coppice images lock` with --catalog, for each side"})
		}
	}
	if e.isOpaque() || !slices.ContainsFunc(was.Objects, rollout.IsOwner) || !slices.ContainsFunc(will.Objects, rollout.IsOwner) {
		doubts = append(doubts, e.opaqueDoubts()...)
	}
	return doubts
}

// isOpaque reports whether the compiler lacks one of the cluster's providers.
func (e *Estimate) isOpaque() bool {
	return flavors[provider(e.new, "bootstrap_provider")] == "" || !slices.Contains([]string{"capd", "capo", "capm3"}, provider(e.new, "infra_provider"))
}

// opaqueDoubts judges what the compiler's objects would otherwise show: each pool's image, and a size that is no number.
func (e *Estimate) opaqueDoubts() (doubts []Doubt) {
	for _, pool := range poolNames(e.new) {
		if !reflect.DeepEqual(chooseImage(e.old, pool), chooseImage(e.new, pool)) {
			doubts = append(doubts, Doubt{Pools: []string{pool}, Reason: "the OS image may change. --cluster-chart would tell"})
		}
		was, will := sizeOf(e.old, pool), sizeOf(e.new, pool)
		if !reflect.DeepEqual(was, will) && (!isNumber(was) || !isNumber(will)) {
			doubts = append(doubts, Doubt{Pools: []string{pool}, Reason: "its replicas change, and are no number on one side. --cluster-chart would tell"})
		}
	}
	return doubts
}

func isNumber(v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return false
}

// inert reports whether a change is harmless, or nothing to the compiler.
func (e *Estimate) inert(c values.Change) bool {
	return e.isHarmless(c.Path) || isEmpty(c.Before) && isEmpty(c.After)
}

// isHarmless reports whether no edit of a key replaces a machine, whatever the providers.
func (e *Estimate) isHarmless(path values.Path) bool {
	top, last := path[0], path[len(path)-1]
	switch {
	case MovesAtPivot(path):
		// The management cluster's own nodes stay through that. A workload cluster's may hold its address.
		return !e.feed.Workload || top != "mgmt_cluster_ip"
	case isForFirstNode(path):
		return e.frozen || provider(e.new, "bootstrap_provider") == "cabpk"
	}
	isSize := top == "control_plane_replicas" || last == "replicas" && (top == "machine_deployments" && len(path) == 3 || top == "machine_deployment_default" && len(path) == 2)
	return isSize || slices.Contains(harmless, top)
}

// judged reports whether the compiler's objects show all that a change does.
func (e *Estimate) judged(c values.Change, problems *values.Problems) bool {
	infra, bootstrap := provider(e.new, "infra_provider"), provider(e.new, "bootstrap_provider")
	top, last := c.Path[0], c.Path[len(c.Path)-1]
	switch {
	case e.inert(c):
		return true
	case strings.Contains(fmt.Sprint([]string(c.Path), c.Before.Plain(), c.After.Plain()), "helm.sh/"):
		// Such an annotation decides whether Helm keeps an object.
		return false
	case e.isOpaque():
		return false
	case slices.Contains(firstNodeKeys, top):
		return bootstrap == "cabpr" && isForFirstNode(c.Path)
	case isForeign(c.Path, infra, bootstrap):
		return true
	case last == "image_name" || strings.HasPrefix(last, "machine_image_"):
		// Sylva may well use it beside a selector or a key.
		return e.reaches(c)
	case last == "image_key":
		return e.reaches(c) || !slices.ContainsFunc(e.poolsOf(c.Path), func(pool string) bool { return chooseImage(e.new, pool).query.Selector != nil })
	}
	for depth := 1; depth <= len(c.Path); depth++ {
		if problems.Rejected(e.old.At(c.Path[:depth]...)) || problems.Rejected(e.new.At(c.Path[:depth]...)) {
			return false
		}
	}
	if !declared(reflect.TypeFor[cluster.Spec](), c.Path) || rejectedInside(c.Before, problems) || rejectedInside(c.After, problems) {
		return false
	}
	if e.reaches(c) {
		return true
	}
	// The compiler sorts some lists, and leaves out what is switched off. Sylva's chart need do neither.
	if reordered(c) || slices.Contains(writtenWhole, top) || e.switchedOff(c) {
		return false
	}
	// That a value reaches no object only says something if the compiler had all that it needs, and did not pass it over.
	name := append(values.Path{"cluster"}, c.Path...)
	return slices.Contains(c.Path, "os_image_selector") ||
		!slices.ContainsFunc(problems.All(), func(p *values.Problem) bool { return !p.Warning || p.Concerns(name) })
}

// writtenWhole keys are for every node, so that no pool's own setting can be why one of them leaves a pool's machines alone.
var writtenWhole = strings.Fields("ntp proxies registry_mirrors enable_longhorn air_gapped cis_profile agent_config_format additional_ca default_node_class")

// isReworked reports whether the compiler fills in or sorts what is under a key, by other rules than Sylva's chart.
func isReworked(key string) bool {
	return slices.Contains([]string{"network_interfaces", "default_network_settings", "additional_files", "additionalUserData"}, key)
}

// spared names the pools that both sides have, and whose recipes are alike.
func spared(was, will *cluster.Compiled, alike func(was, will rollout.Recipe) bool) (pools []string) {
	before := rollout.Pools(was.Objects)
	for _, pool := range rollout.Pools(will.Objects) {
		if old := rollout.Find(before, pool.Name); old != nil && alike(old.Recipe(), pool.Recipe()) {
			pools = append(pools, pool.Name)
		}
	}
	return pools
}

// switchedOff reports whether a change would reach an object if a switch beside it, or above it, were on.
func (e *Estimate) switchedOff(c values.Change) bool {
	on := values.From(true, values.Position{}, false)
	for depth := range c.Path {
		parent := c.Path[:depth]
		for _, key := range e.new.At(parent...).Keys() {
			if path := parent.Child(key); e.new.At(path...).Plain() == false && !slices.Equal(path, c.Path) {
				switched := *e
				switched.old, switched.new = e.old.With(path, on), e.new.With(path, on)
				if switched.reaches(c) {
					return true
				}
			}
		}
	}
	return false
}

// reaches reports whether a change alters any object or Secret that the compiler makes.
func (e *Estimate) reaches(c values.Change) bool {
	with, without := e.compileBoth(c)
	return !reflect.DeepEqual(with.Objects, without.Objects) || !reflect.DeepEqual(with.Secrets, without.Secrets)
}

func (e *Estimate) compileBoth(c values.Change) (with, without *cluster.Compiled) {
	undone := values.Patch(e.new, e.old, []values.Change{{Path: c.Path, After: c.Before}})
	return e.compile(e.new, &values.Problems{}), e.compile(undone, &values.Problems{})
}

// editsInPlace names the pools in whose templates a change is made under the same name, or that a key for every
// node does not reach. That is the compiler's own care to spare machines, which Sylva's chart need not take.
func (e *Estimate) editsInPlace(c values.Change) []string {
	if e.inert(c) && c.Path[0] != "os_images" {
		return nil
	}
	with, without := e.compileBoth(c)
	return spared(without, with, func(was, will rollout.Recipe) bool {
		return was.Same(will) && (!was.SameContent(will) || slices.Contains(writtenWhole, c.Path[0]))
	})
}

// reordered reports whether a list keeps its items, in another order or number.
func reordered(c values.Change) bool {
	items := func(n *values.Node) (all []string) {
		list, _ := n.Plain().([]any)
		for _, item := range list {
			all = append(all, fmt.Sprint(item))
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	before := items(c.Before)
	return len(before) > 0 && slices.Equal(before, items(c.After))
}

func isEmpty(n *values.Node) bool {
	return n.Absent() || n.Kind != values.Scalar && len(n.Items)+len(n.Fields) == 0
}

// isForeign reports whether a value is only for providers that the cluster does not use.
func isForeign(path values.Path, infra, bootstrap string) bool {
	key := path[0]
	if len(path) > 1 && (key == "control_plane" || key == "machine_deployment_default") {
		key = path[1]
	} else if len(path) > 2 && key == "machine_deployments" {
		key = path[2]
	}
	return cluster.IsForeign(key, infra, bootstrap)
}

func rejectedInside(n *values.Node, problems *values.Problems) bool {
	if n == nil {
		return false
	}
	return problems.Rejected(n) || slices.ContainsFunc(slices.AppendSeq(slices.Clone(n.Items), maps.Values(n.Fields)), func(inner *values.Node) bool {
		return rejectedInside(inner, problems)
	})
}

// declared reports whether the compiler has a field for a path.
func declared(t reflect.Type, path values.Path) bool {
	for _, key := range path {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch {
		case t == reflect.TypeFor[values.Node]():
			return true
		case t.Kind() == reflect.Map:
			t = t.Elem()
		case t.Kind() != reflect.Struct:
			return false
		default:
			field, ok := values.Fields(t)[key]
			if t = field.Type; !ok {
				return false
			}
		}
	}
	return true
}

func (e *Estimate) poolsOf(path values.Path) []string {
	switch {
	case path[0] == "control_plane":
		return []string{rollout.ControlPlane}
	case path[0] == "machine_deployment_default":
		return poolNames(e.new)[1:]
	case path[0] == "machine_deployments" && len(path) > 1:
		return path[1:2]
	}
	return poolNames(e.new)
}
