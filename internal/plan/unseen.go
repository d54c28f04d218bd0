package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Absent is the ignored files that a cluster was read without.
type Absent struct {
	Files []string
	// Swapped is set when the change makes the cluster gain or lose such a file.
	Swapped bool
}

// EveryCluster is the key in Options.Absent of the files whose values every cluster may inherit.
const EveryCluster = ""

// nodeSettings are the top-level keys that can reach a machine, beside cluster and those that start with cluster_.
var nodeSettings = []string{"proxies", "no_proxy_additional", "ntp", "registry_mirrors", "openstack", "vsphere", "metal3", "_internal", saltKey}

// saltKey renames every Secret, so what it does to those that are here says nothing of the others.
const saltKey = "secret_salt"

// judgeUnseen judges the edits of a cluster that was read without some of its files. An edit of a node's
// setting that changes no object, as no_proxy does without a proxy, may be switched on by those files.
func (p *planner) judgeUnseen() {
	own, inherited := p.opts.Absent[p.after.Namespace], p.opts.Absent[EveryCluster]
	files := strings.Join(slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.Files, inherited.Files)))), " or ")
	last := len(p.before.History) - 1
	if files == "" || last < 0 || p.before.History[last].Values == nil {
		return
	}
	if own.Swapped || inherited.Swapped {
		reason := "the cluster gains or loses " + files + ", whose values are not here"
		for i := range p.out.Pools {
			p.out.Pools[i].uncertain(p.out.Pools[i].Staying(), reason)
		}
		p.out.AddLimits(Limit{Code: "secrets-absent", MayHideChange: true, Message: reason})
	}
	e, _ := p.experiment(last, nil)
	var whole []*unstructured.Unstructured
	for i, change := range e.changes {
		pools := slices.DeleteFunc(p.poolsReached(change.Path), func(pool *Pool) bool { return pool.Staying() <= pool.Unknown })
		if len(pools) == 0 {
			continue
		}
		if whole == nil {
			whole = p.after.Variant(p.after.Values)
		}
		others := slices.Delete(slices.Clone(e.changes), i, i+1)
		// A template in those files may read _internal.
		if root := ownPath(change.Path)[0]; root != saltKey && root != "_internal" && !sameObjects(whole, p.after.Variant(values.Patch(e.from, p.after.Values, others))) {
			continue
		}
		for _, pool := range pools {
			pool.uncertain(pool.Staying(), fmt.Sprintf("%s changes, and what that does may depend on %s, which is not here", ownPath(change.Path), files))
		}
	}
	p.doubtProxy(e, files)
}

// doubtProxy tries the edits behind a proxy, whose URL is often among the secrets. Much of a
// cluster's network then reaches the machines through no_proxy, whatever else an edit of it does.
func (p *planner) doubtProxy(e experiment, files string) {
	staying := slices.ContainsFunc(p.out.Pools, func(pool Pool) bool { return pool.Staying() > pool.Unknown })
	if len(e.changes) == 0 || !staying {
		return
	}
	proxied := func(tree *values.Node) rendering {
		standIn := values.From("http://stand-in.invalid:3128", values.Position{}, false)
		for _, key := range []string{"http_proxy", "https_proxy"} {
			if path := (values.Path{"proxies", key}); tree.At(path...).AsText() == "" {
				tree = tree.With(path, standIn)
			}
		}
		objects := p.after.Variant(tree)
		return rendering{objects, rollout.Pools(objects)}
	}
	from, to := proxied(e.from), proxied(p.after.Values)
	for i := range p.out.Pools {
		pool := &p.out.Pools[i]
		onBoth := rollout.Find(from.pools, pool.Name) != nil && rollout.Find(to.pools, pool.Name) != nil
		if onBoth && pool.Staying() > pool.Unknown && pool.Outdated == 0 && len(replacement(pool.Name)(from, to)) > 0 {
			pool.uncertain(pool.Staying(), "behind a proxy, the change reaches the machines through no_proxy, and a proxy may be set in "+files+", which is not here")
		}
	}
}

// Staying counts the machines that are there now, and that the pool is planned to keep.
func (p *Pool) Staying() int { return p.Size - p.Create - p.Replace }

// ownPath drops the key under which Sylva's plans keep the management cluster's values, or the chart's.
func ownPath(path values.Path) values.Path {
	if len(path) > 1 && (path[0] == "_management" || path[0] == "_chart") {
		return path[1:]
	}
	return path
}

// poolsReached returns the pools whose machines a value can reach.
func (p *planner) poolsReached(path values.Path) (pools []*Pool) {
	inherited := len(path) > 0 && path[0] == "_management"
	path = slices.Concat(ownPath(path), values.Path{"", ""})
	reaches := func(string) bool { return true }
	switch root, key := path[0], path[1]; {
	case slices.Contains(nodeSettings, root):
	case inherited:
		return nil
	case strings.HasPrefix(root, "cluster_"), root == "units" && key == "cluster":
	case root != "cluster", strings.HasPrefix(key, "baremetal_host"), key == "control_plane_replicas":
		return nil
	case key == "control_plane":
		reaches = func(pool string) bool { return pool == rollout.ControlPlane }
	case key == "machine_deployments" && path[2] != "":
		reaches = func(pool string) bool { return pool == path[2] }
	case key == "machine_deployment_default":
		reaches = func(pool string) bool { return pool != rollout.ControlPlane }
	}
	for i, pool := range p.out.Pools {
		if reaches(pool.Name) {
			pools = append(pools, &p.out.Pools[i])
		}
	}
	return pools
}

func sameObjects(a, b []*unstructured.Unstructured) bool {
	return slices.EqualFunc(a, b, func(x, y *unstructured.Unstructured) bool { return rollout.Equal(x.Object, y.Object) })
}
