package metal3

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"coppice.dev/coppice/internal/cluster"
)

type hostSelector struct {
	Labels      map[string]string `json:"matchLabels,omitempty"`
	Expressions []requirement     `json:"matchExpressions,omitempty"`
}

type requirement struct {
	Key      string             `json:"key"`
	Operator selection.Operator `json:"operator"`
	Values   []string           `json:"values"`
}

// selectHosts returns a pool's selector as the provider takes it, and the hosts that it matches.
func selectHosts(b *cluster.Build, p *cluster.Pool) (selector hostSelector, hosts *hostGroup) {
	at, wanted := p.Origin("capm3", "hostSelector"), p.Spec.Metal3.HostSelector
	for key, value := range wanted.MatchLabels {
		if !cluster.IsLabel(key, value) {
			at.At("matchLabels", key).Rejectf("Use letters, digits, dots, dashes and underscores.", "is no valid label")
		}
		selector.Labels = wanted.MatchLabels
	}
	matcher := labels.SelectorFromValidatedSet(wanted.MatchLabels)
	for i, e := range wanted.MatchExpressions {
		// The provider has the operators of kubectl's selectors.
		operator := selection.Operator(strings.ReplaceAll(strings.ToLower(string(e.Operator)), "doesnotexist", "!"))
		r, err := labels.NewRequirement(e.Key, operator, e.Values)
		if err != nil {
			at.At("matchExpressions").Item(i).Rejectf("Give a key, and In or NotIn with values, or Exists or DoesNotExist with none.", "is no valid requirement")
			continue
		}
		matcher = matcher.Add(*r)
		selector.Expressions = append(selector.Expressions, requirement{e.Key, operator, append([]string{}, e.Values...)})
	}
	type selected string
	return selector, cluster.Once(b, selected(matcher.String()), func() *hostGroup {
		var group hostGroup
		for _, name := range candidates(b, matcher) {
			if matcher.Matches(labels.Set(b.Spec.Hosts[name].Metadata.Labels)) {
				group.names = append(group.names, name)
				checkBoot(b, name)
			}
		}
		return &group
	})
}

// hostGroup is the hosts that a selector matches, by name. Pools with equal selectors share one.
type hostGroup struct{ names []string }

// hostIndex has the hosts' names, sorted: all of them, and those with each label.
type hostIndex struct {
	all     []string
	byKey   map[string][]string
	byLabel map[[2]string][]string
}

// candidates returns the hosts that meet the narrowest of a selector's requirements, so that no pool has to try them all.
func candidates(b *cluster.Build, selector labels.Selector) []string {
	type indexKey struct{}
	index := cluster.Once(b, indexKey{}, func() hostIndex {
		index := hostIndex{slices.Sorted(maps.Keys(b.Spec.Hosts)), map[string][]string{}, map[[2]string][]string{}}
		for _, name := range index.all {
			for key, value := range b.Spec.Hosts[name].Metadata.Labels {
				label := [2]string{key, value}
				index.byKey[key], index.byLabel[label] = append(index.byKey[key], name), append(index.byLabel[label], name)
			}
		}
		return index
	})
	fewest, count := [][]string{index.all}, len(index.all)
	requirements, _ := selector.Requirements() // only a selector of nothing has none
	for _, r := range requirements {
		var lists [][]string
		switch r.Operator() {
		case selection.Exists:
			lists = append(lists, index.byKey[r.Key()])
		case selection.Equals, selection.DoubleEquals, selection.In:
			for value := range r.Values() {
				lists = append(lists, index.byLabel[[2]string{r.Key(), value}])
			}
		default:
			continue
		}
		var n int
		for _, list := range lists {
			n += len(list)
		}
		if n < count {
			fewest, count = lists, n
		}
	}
	return slices.Sorted(slices.Values(slices.Concat(fewest...)))
}
