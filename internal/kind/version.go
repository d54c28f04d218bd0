package kind

import "k8s.io/apimachinery/pkg/util/version"

// SupportedBy reports whether a version of Cluster API supports Kubernetes 1.37, which kind's own image has.
func SupportedBy(clusterAPI *version.Version) bool {
	if clusterAPI.Major() == 1 && clusterAPI.Minor() == 13 {
		return clusterAPI.Patch() >= 6
	}
	return clusterAPI.AtLeast(version.MustParseSemantic("v1.14.1"))
}
