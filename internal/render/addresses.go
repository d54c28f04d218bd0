package render

import (
	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/values"
)

// workloadAddresses returns those of the workload clusters' APIs. Each cluster's own rendering reports its mistakes.
func (s *Site) workloadAddresses() (addresses []string) {
	for _, input := range s.workloads {
		c := s.newCluster(input, true)
		addresses = append(addresses, catalog.APIAddresses(c.catalogInput(c.Values, &values.Problems{}))...)
	}
	return addresses
}
