package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
)

// group is the pools that lose machines for the same causes.
type group struct {
	causes   []plan.Cause
	reasons  []string
	clusters []string
	pools    []plan.Pool
}

func disruptions(p *plan.Plan) []section {
	var groups []*group
	byKey := map[string]*group{}
	for _, c := range p.Clusters {
		for _, pool := range c.Pools {
			if !pool.Disrupts() {
				continue
			}
			key := fmt.Sprint(pool.Reasons)
			for _, cause := range pool.Causes {
				key += fmt.Sprintln(cause.Value, cause.Before, cause.After, cause.Source)
			}
			g := byKey[key]
			if g == nil {
				g = &group{causes: slices.Clone(pool.Causes), reasons: pool.Reasons}
				byKey[key], groups = g, append(groups, g)
			}
			for i, cause := range pool.Causes {
				known := g.causes[i].Fields
				g.causes[i].Fields = slices.Concat(known, slices.DeleteFunc(slices.Clone(cause.Fields), func(f string) bool { return slices.Contains(known, f) }))
			}
			g.clusters, g.pools = append(g.clusters, c.Name), append(g.pools, pool)
		}
	}
	var all []section
	for _, g := range groups {
		all = append(all, g.sections()...)
	}
	return all
}

func (g *group) sections() []section {
	var all []section
	word := "Because"
	for _, c := range g.causes {
		facts := [][2]string{{"set at", c.Source}, {"reaches", some(c.Fields, 2)}}
		all = append(all, section{
			lead:  []string{fmt.Sprintf("%s %s changed: %s", word, c.Value, change(c.Before, c.After))},
			facts: slices.DeleteFunc(facts, func(fact [2]string) bool { return fact[1] == "" }),
		})
		word = "and because"
	}
	for _, reason := range g.reasons {
		all = append(all, section{lead: []string{word + " " + reason + "."}})
		word = "and because"
	}
	return append(all, g.table())
}

func (g *group) table() section {
	columns := []struct {
		heading string
		cell    func(plan.Pool) string
	}{
		{"Replaced", func(p plan.Pool) string {
			return cellIf(p.Replace > 0, "%d of %d", p.Replace, max(p.Replace, p.Size+p.Delete-p.Create))
		}},
		{"Deleted", func(p plan.Pool) string { return cellIf(p.Delete > 0, "%d of %d", p.Delete, p.Size+p.Delete) }},
		{"Unknown", func(p plan.Pool) string { return cellIf(p.Unknown > 0, "%d", p.Unknown) }},
		{"Down at once", func(p plan.Pool) string { return cellIf(p.Replace > 0, "%d", p.DownAtOnce) }},
		{"Spare hosts", spareHosts},
	}
	shown := g.pools[:min(len(g.pools), maxRows)]
	s := section{table: [][]string{{"Cluster", "Pool"}}}
	for i, pool := range shown {
		s.table = append(s.table, []string{g.clusters[i], pool.Name})
		if len(pool.Machines) > 0 {
			s.items = append(s.items, fmt.Sprintf("%s of %s: %s", pool.Name, g.clusters[i], some(pool.Machines, maxRows)))
		}
		if len(pool.Rolling) > 0 {
			s.items = append(s.items, fmt.Sprintf("%s of %s, if the rollout under way gets there first: %s", pool.Name, g.clusters[i], some(pool.Rolling, maxRows)))
		}
	}
	for _, column := range columns {
		if slices.ContainsFunc(shown, func(p plan.Pool) bool { return column.cell(p) != "" }) {
			s.table[0] = append(s.table[0], column.heading)
			for i, pool := range shown {
				s.table[i+1] = append(s.table[i+1], column.cell(pool))
			}
		}
	}
	if more := len(g.pools) - len(shown); more > 0 {
		s.items = []string{fmt.Sprintf("and %s more: -o json lists them all, with their machines", count(more, "pool"))}
	}
	return s
}

func cellIf(applies bool, format string, args ...any) string {
	if !applies {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func spareHosts(p plan.Pool) string {
	switch {
	case p.Hosts == nil:
		return ""
	case p.Hosts.Needed == 0:
		return "none needed"
	}
	return fmt.Sprintf("%d needed, %d free", p.Hosts.Needed, p.Hosts.Free)
}

// change shows two values on one line. Long ones are cut around where they first differ.
func change(before, after any) string {
	const widest = 60
	from, to := []rune(value(before)), []rune(value(after))
	start := 0
	for start < min(len(from), len(to)) && from[start] == to[start] {
		start++
	}
	cut := func(text []rune) string {
		if len(text) <= widest {
			return string(text)
		}
		first := max(0, start-widest/3)
		last := min(len(text), first+widest)
		return cellIf(first > 0, "…") + string(text[first:last]) + cellIf(last < len(text), "…")
	}
	return cut(from) + " -> " + cut(to)
}

func value(v any) string {
	switch v := v.(type) {
	case nil:
		return "(not set)"
	case string:
		if v != "" && !strings.ContainsAny(v, " \n\t") {
			return v
		}
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = value(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it is part of a plan's JSON
	return strings.TrimSpace(text.String())
}
