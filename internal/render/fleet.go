package render

import (
	"fmt"

	"coppice.dev/coppice/internal/values"
)

// checkFleet judges what only shows between clusters.
func (s *Site) checkFleet(problems *values.Problems) {
	management := s.Management()
	owners := map[string]*Cluster{}
	for _, c := range s.Clusters {
		if c.Release == nil || management.Release == nil {
			continue
		}
		where := func(path ...string) values.Position {
			if at := c.Values.Where(path...); !at.BuiltIn() {
				return at
			}
			return c.input.Home
		}
		for _, name := range []string{c.Name, c.Namespace} {
			if other := owners[name]; other != nil && other != c && name != "" {
				problems.Errorf(where("cluster", "name"), "Give each cluster a name of its own.", "%s also names the cluster in namespace %s", name, other.Namespace)
			}
			owners[name] = c
		}
		for key, provider := range map[string]string{"infra_provider": c.Providers.Infrastructure, "bootstrap_provider": c.Providers.Bootstrap} {
			_, runs := management.Release.Unit(provider)
			if exists := management.Values.At("units", provider, "providers") != nil; c.workload && exists && !runs {
				problems.Errorf(where("cluster", "capi_providers", key), fmt.Sprintf("Set units.%s.enabled to true in the management cluster's values.", provider),
					"cluster %s needs the provider %s, which the management cluster does not run", c.Name, provider)
			}
		}
	}
}
