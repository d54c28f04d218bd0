package metal3

import (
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

// selectHosts returns a pool's selector as the provider takes it, and the names of the hosts that it matches.
func selectHosts(b *cluster.Build, p *cluster.Pool) (selector hostSelector, hosts []string) {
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
	for _, name := range b.Values.At("baremetal_hosts").Keys() {
		if matcher.Matches(labels.Set(b.Spec.Hosts[name].Metadata.Labels)) {
			hosts = append(hosts, name)
		}
	}
	return selector, hosts
}
