package render

import (
	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/values"
)

// workloadAddresses returns those of the workload clusters' APIs. Each cluster's own rendering reports its mistakes.
func (s *Site) workloadAddresses() (addresses []string) {
	for _, input := range s.workloads {
		addresses = append(addresses, s.newCluster(input, true).APIAddresses()...)
	}
	return addresses
}

// APIAddresses returns those at which the cluster's API will answer, as far as the values say.
func (c *Cluster) APIAddresses() []string {
	return catalog.APIAddresses(c.catalogInput(c.Values, &values.Problems{}))
}
