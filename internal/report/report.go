// Package report writes a plan for people: as text, or as Markdown for a merge
// request. Both tell the same story, from the plan's JSON value alone.
package report

import (
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// maxRows keeps a fleet's plan on a screen. The JSON has everything.
const maxRows = 12

// section is a part of a report. All its text is plain, and each writer escapes it.
type section struct {
	// lead is one or more sentences, a line each.
	lead  []string
	facts [][2]string
	// table's first row is its heading.
	table [][]string
	items []string
	diff  string
	// keep is set on what Markdown has in full, however long the rest is.
	keep bool
}

func sections(p *plan.Plan) []section {
	all := []section{{lead: verdict(p), keep: true}}
	all = append(all, blockers(p)...)
	all = append(all, disruptions(p)...)
	all = append(all, volumes(p)...)
	all = append(all, holds(p)...)
	all = append(all, spared(p)...)
	all = append(all, units(p)...)
	all = append(all, sources(p)...)
	all = append(all, secrets(p)...)
	all = append(all, notes(p)...)
	all = append(all, certificates(p)...)
	return append(all, limits(p)...)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some joins the first of a list, and counts the rest.
func some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func clipped(items []string) []string {
	if len(items) > maxRows {
		return append(slices.Clip(items[:maxRows]), fmt.Sprintf("and %d more", len(items)-maxRows))
	}
	return items
}

func verdict(p *plan.Plan) []string {
	var lines []string
	say := func(fate string, machines func(plan.Pool) int) {
		total, clusters := 0, 0
		for _, c := range p.Clusters {
			before := total
			for _, pool := range c.Pools {
				total += machines(pool)
			}
			if total > before {
				clusters++
			}
		}
		if total > 0 {
			lines = append(lines, fmt.Sprintf("%s %s in %d of %s.", count(total, "machine"), fate, clusters, count(len(p.Clusters), "cluster")))
		}
	}
	say("will be replaced", func(pool plan.Pool) int { return pool.Replace })
	say("will be deleted", func(pool plan.Pool) int { return pool.Delete })
	say("may be replaced (unknown)", func(pool plan.Pool) int { return pool.Unknown })
	switch {
	case p.Incomplete() && p.Disrupts():
		lines = append(lines, "There may be more: this plan could not see everything.")
	case p.HasUnjudgedEdit():
		lines = append(lines, "Incomplete: machines may be replaced or deleted, by an edit that this plan could not judge.")
	case p.Incomplete():
		lines = append(lines, "Incomplete: this plan shows no replacement, but it could not see everything.")
	case !p.Changes() && p.Summary.Blockers == 0:
		lines = append(lines, "No changes.")
	case !p.Disrupts():
		lines = append(lines, "No machine will be replaced.")
	}
	lines = append(lines, volumeVerdict(p)...)
	if grave := len(p.Grave()); grave == 1 {
		lines = append(lines, "1 removal needs consent.")
	} else if grave > 1 {
		lines = append(lines, fmt.Sprintf("%d removals need consent.", grave))
	}
	say("will be created", func(pool plan.Pool) int { return pool.Create })
	if p.Summary.Blockers > 0 {
		lines = slices.Insert(lines, 0, fmt.Sprintf("Blocked: this plan cannot be applied, for %s.", count(p.Summary.Blockers, "reason")))
	}
	if p.Estimate {
		lines = append(lines, "This is an estimate.")
	}
	return lines
}

// byText gathers the clusters of which the same is said, in the order it is first said.
type byText struct {
	order    []string
	clusters map[string][]string
}

func (g *byText) add(text, cluster string) {
	if g.clusters == nil {
		g.clusters = map[string][]string{}
	}
	if g.clusters[text] == nil {
		g.order = append(g.order, text)
	}
	g.clusters[text] = append(g.clusters[text], cluster)
}

func (g *byText) section(lead string) []section {
	if len(g.order) == 0 {
		return nil
	}
	s := section{lead: []string{lead}}
	for _, text := range g.order {
		s.items = append(s.items, some(g.clusters[text], 3)+": "+text)
	}
	s.items = clipped(s.items)
	return []section{s}
}

func blockers(p *plan.Plan) []section {
	var g byText
	for _, c := range p.Clusters {
		for _, b := range c.Blockers {
			g.add(fmt.Sprintf("%s (%s)", b.Message, strings.TrimPrefix(b.Source+", "+b.Code, ", ")), c.Name)
		}
	}
	return g.section("Blockers:")
}

func notes(p *plan.Plan) []section {
	var g byText
	for _, c := range p.Clusters {
		for _, note := range c.Notes {
			g.add(note, c.Name)
		}
		// The control plane has finished before a worker goes.
		down, pools := 0, 0
		for _, pool := range c.Pools {
			if pool.DownAtOnce > 0 && pool.Name != rollout.ControlPlane {
				down, pools = down+pool.DownAtOnce, pools+1
			}
		}
		if pools > 1 {
			g.add(fmt.Sprintf("its workers' pools roll at the same time, so up to %d machines are down together", down), c.Name)
		}
	}
	return g.section("Notes:")
}

// spared lists the pools that change and lose no machine.
func spared(p *plan.Plan) []section {
	var g byText
	for _, c := range p.Clusters {
		for _, pool := range c.Pools {
			switch {
			case pool.Action == plan.Create:
				g.add(fmt.Sprintf("%s is created with %s", pool.Name, count(pool.Create, "machine")), c.Name)
			case pool.Create > 0:
				g.add(fmt.Sprintf("%s grows by %d to %s", pool.Name, pool.Create, count(pool.Size, "machine")), c.Name)
			case pool.Action == plan.Update:
				g.add(pool.Name+" is updated in place", c.Name)
			case pool.Action == plan.Delete && !pool.Disrupts():
				g.add(pool.Name+", which has no machine, is deleted", c.Name)
			}
		}
	}
	return g.section("Pools:")
}

// details gives a unit's versions and its place in a rollout.
func details(u plan.Unit) string {
	var parts []string
	for _, v := range u.Versions {
		parts = append(parts, v.String())
	}
	switch u.Order {
	case release.BeforeMachines:
		parts = append(parts, "before the machines")
	case release.AfterMachines:
		parts = append(parts, "after the machines")
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func units(p *plan.Plan) []section {
	verbs := map[plan.Action]string{plan.Create: "is added", plan.Update: "changes", plan.Delete: "is removed"}
	var changed byText
	var removed removals
	var diffs []section
	for _, c := range p.Clusters {
		for _, u := range c.Units {
			changed.add(u.Name+" "+verbs[u.Action]+details(u), c.Name)
			removed.add(c, u)
			for _, o := range u.Objects {
				if o.Diff != "" {
					diffs = append(diffs, section{lead: []string{fmt.Sprintf("%s, unit %s: %s %s:", c.Name, u.Name, o.Ref, verbs[o.Action])}, diff: o.Diff})
				}
			}
		}
	}
	if len(changed.order) == 0 {
		return nil
	}
	s := section{lead: []string{"Units:"}}
	for _, text := range changed.order {
		where := count(len(changed.clusters[text]), "cluster")
		if len(changed.clusters[text]) <= 3 {
			where = strings.Join(changed.clusters[text], ", ")
		}
		s.items = append(s.items, text+" in "+where)
	}
	return slices.Concat([]section{s}, removed.sections(), diffs)
}
