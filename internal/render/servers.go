package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// checkServers warns of a server that two clusters describe, once for each cluster.
func (s *Site) checkServers(problems *values.Problems) {
	owners := map[string]*Cluster{}
	for _, c := range s.Clusters {
		if c.Release == nil {
			continue
		}
		unit, _ := c.Release.Unit(release.ClusterUnit)
		for _, o := range unit.Objects {
			address, _, _ := unstructured.NestedString(o.Object, "spec", "bmc", "address")
			if other := owners[address]; address != "" && other != nil && other != c {
				problems.Warnf(c.Values.Where("cluster", "baremetal_hosts", o.GetName(), "bmh_spec", "bmc", "address"), "Keep each server in one cluster.",
					"the host %s of %s has the BMC of a host of %s, and registering it would wipe that server", o.GetName(), c.Name, other.Name)
				break
			}
			owners[address] = c
		}
	}
}
