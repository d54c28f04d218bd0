package matrix

import (
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// checker finds the mistakes that only show once all files are read.
type checker struct {
	*Library
	problems *values.Problems
}

func (lib *Library) check(problems *values.Problems) {
	c := checker{lib, problems}
	for name, o := range lib.options {
		tree := lib.trees[[2]string{"options", name}]
		c.layer(o.Layer, tree, len(o.Implies) == 0)
		c.optionNames(tree.At("implies"))
		c.optionNames(tree.At("conflicts"))
	}
	for name, l := range lib.layers {
		c.layer(l, lib.trees[[2]string{"layers", name}], true)
	}
	for name, s := range lib.scenarios {
		tree := lib.trees[[2]string{"scenarios", name}]
		c.optionNames(tree.At("options"))
		if len(s.Steps) == 0 {
			problems.Errorf(tree.Pos, "List them under steps.", "the scenario %s has no step", name)
		}
		order := sequence{checker: c, open: strings.HasSuffix(name, wildcard), deployed: map[Role]bool{}, added: map[Role][]string{}}
		for i, step := range s.Steps {
			order.step(step, tree.At("steps").Items[i])
		}
	}
	for section, entries := range map[string]map[string]string{"aliases": lib.aliases, "defaults": lib.defaults} {
		for name, target := range entries {
			at := lib.trees[[2]string{section, name}].Pos
			if _, ok := lib.scenario(target); !ok {
				problems.Errorf(at, lib.suggestScenario(target), "%s.%s names no scenario", section, name)
			}
			if infra, _ := fieldOf(infraIcon); section == "defaults" && !slices.Contains(infra.choices(), name) {
				problems.Errorf(at, suggest(name, infra.choices()), "%s is no infrastructure provider", name)
			}
		}
	}
}

func (c checker) layer(l Layer, tree *values.Node, needsValues bool) {
	nodes := slices.Concat(l.For(Management, true), l.For(Workload, false))
	for _, n := range nodes {
		if n.Kind != values.Map {
			c.problems.Errorf(n.Pos, "Write its keys on the lines below it, indented.", "values must be a map, not %s", n.Describe())
		}
	}
	if needsValues && len(nodes) == 0 {
		c.problems.Errorf(tree.Pos, "Give it values, management or workload.", "this sets no value")
	}
}

func (c checker) optionNames(list *values.Node) {
	if list.Absent() {
		return
	}
	for _, item := range list.Items {
		if _, ok := c.options[item.Text]; !ok {
			c.problems.Errorf(item.Pos, suggest(item.Text, c.Options()), "unknown option %s", item.Describe())
		}
	}
}

// sequence follows the steps of one scenario.
type sequence struct {
	checker
	// open is set when the scenario's name ends in the wildcard.
	open     bool
	deployed map[Role]bool
	added    map[Role][]string
}

func (q sequence) step(s step, tree *values.Node) {
	fail := func(key, hint, format string, args ...any) { q.problems.Errorf(tree.Where(key), hint, format, args...) }
	actions, roles := []string{string(Preview), string(Deploy), string(Update), string(Delete)}, []string{string(Management), string(Workload)}
	if !slices.Contains(actions, string(s.Do)) {
		fail("do", suggest(string(s.Do), actions), "a step needs do, with one of the actions")
		return
	}
	if !slices.Contains(roles, string(s.Cluster)) {
		fail("cluster", suggest(string(s.Cluster), roles), "a step needs cluster, with one of the two clusters")
		return
	}
	switch {
	case s.Do == Deploy && q.deployed[s.Cluster]:
		fail("do", "Use update.", "the %s cluster is deployed already", s.Cluster)
	case s.Cluster == Management && s.Do == Delete:
		fail("do", "Remove the step.", "only a workload cluster can be deleted")
	case s.Do == Deploy && s.Cluster == Workload && !q.deployed[Management]:
		fail("do", "Deploy that first.", "a workload cluster needs the management cluster")
	case (s.Do == Update || s.Do == Delete) && !q.deployed[s.Cluster]:
		fail("do", "Deploy it first.", "there is no %s cluster to %s", s.Cluster, s.Do)
	case s.Do == Preview && q.deployed[Management]:
		fail("do", "Put it first.", "a preview comes before anything is deployed")
	}
	if s.Do == Deploy || s.Do == Delete {
		q.deployed[s.Cluster] = s.Do == Deploy
	}

	switch _, ok := readReplaces(s.Replaces); {
	case s.Do == Update && !ok:
		fail("replaces", "Write replaces: none, replaces: all, or a list of pools such as [control-plane].", "an update must say which machines it replaces")
	case s.Do != Update && s.Replaces != nil:
		fail("replaces", "Remove it.", "only an update replaces machines")
	}
	q.layer(s.Layer, tree, s.Do == Update && len(s.Add)+len(s.Remove) == 0)
	for _, name := range s.Remove {
		if !slices.Contains(q.added[s.Cluster], name) {
			fail("remove", "Remove only what an earlier step added to the same cluster.", "the %s cluster has no layer %s", s.Cluster, shown(name))
		}
		q.added[s.Cluster] = slices.DeleteFunc(q.added[s.Cluster], func(added string) bool { return added == name })
	}
	for _, name := range s.Add {
		if _, ok := q.layers[name]; !ok && (!q.open || !strings.HasSuffix(name, wildcard)) {
			fail("add", suggest(name, slices.Sorted(maps.Keys(q.layers))), "unknown layer %s", shown(name))
		}
		q.added[s.Cluster] = append(q.added[s.Cluster], name)
	}
}
