// Package settings describes coppice.yaml: what coppice needs to know about a
// site beyond Sylva's values.
package settings

// The registry container that a Docker site gets when it names no registry.
const (
	// LocalRegistryHost is the container's name, which resolves on Docker's kind network.
	LocalRegistryHost = "coppice-registry"
	// LocalRegistryPull is its address for Flux.
	LocalRegistryPull = LocalRegistryHost + ":5000"
	// LocalRegistryPush is its address for coppice.
	LocalRegistryPush = "127.0.0.1:5001"
)

// Settings is the content of coppice.yaml.
type Settings struct {
	Format int `json:"format"`
	// ID tells this site from every other. An apply records it in the management cluster.
	ID       string   `json:"id"`
	Registry Registry `json:"registry"`
	Kind     Kind     `json:"kind"`
	// Locked lists what may never have a machine replaced or deleted: CLUSTER, or CLUSTER/POOL.
	Locked []string `json:"locked"`
	// Unlocked lists the locks to lift that the clusters have kept from an earlier apply.
	Unlocked []string `json:"unlocked"`
	// RetiredSecrets lists the secrets files that an earlier apply had, and that are gone on purpose.
	RetiredSecrets []string `json:"retired_secrets"`
	// WorkloadClusters has the names or globs of the directories beside one of Sylva's environments that a plan takes for its workload clusters.
	WorkloadClusters []string `json:"workload_clusters"`
	// AcceptIgnored names the values that ask for a protection or a component which the clusters may go without.
	AcceptIgnored []string `json:"accept_ignored"`
	// SeparateNetworks lists the clusters of each network. Clusters of two networks may have the same addresses.
	SeparateNetworks Networks `json:"separate_networks"`
}

// Networks holds, for each network that meets no other, the names or namespaces of its clusters.
type Networks map[string][]string

// ByCluster returns the network of each name or namespace. A cluster that has none may meet any other.
func (n Networks) ByCluster() map[string]string {
	networks := map[string]string{}
	for network, clusters := range n {
		for _, cluster := range clusters {
			networks[cluster] = network
		}
	}
	return networks
}

// Registry is where releases are kept.
type Registry struct {
	// Push is the host and optional path that coppice writes to.
	Push string `json:"push"`
	// Pull is the same place as the clusters reach it. It defaults to Push.
	Pull string `json:"pull"`
	// Username and Password serve both. Without them coppice pushes with
	// Docker's credentials, and Flux pulls with none.
	Username string `json:"username"`
	Password string `json:"password"`
	// CA is the PEM certificate of an authority to trust.
	CA        string `json:"ca"`
	PlainHTTP bool   `json:"plain_http"`
	// Direct makes Flux reach Pull without the proxy.
	Direct bool `json:"direct"`
	// Git holds the releases of the clusters whose release_source is git.
	Git Git `json:"git"`
	// Local is set when the site names no registry and uses the registry container.
	Local bool `json:"-"`
}

// Git is a repository that coppice pushes to, and that Flux reads.
type Git struct {
	URL string `json:"url"`
	// Prefix starts the name of each cluster's branch. Empty means DefaultGitPrefix.
	Prefix string `json:"branch_prefix"`
	// Username and Password serve both. Without them coppice pushes with Git's
	// own credentials, and Flux reads with none.
	Username string `json:"username"`
	Password string `json:"password"`
	// CA is the PEM certificate of an authority to trust.
	CA string `json:"ca"`
	// PlainHTTP allows an http:// URL.
	PlainHTTP bool `json:"plain_http"`
}

// DefaultGitPrefix starts the names of the branches, unless the site says otherwise.
const DefaultGitPrefix = "coppice"

// Kind describes the bootstrap cluster.
type Kind struct {
	Name          string `json:"name"`
	PodSubnet     string `json:"pod_subnet"`
	ServiceSubnet string `json:"service_subnet"`
	// Image is the node image. Empty means the one that kind was released with.
	Image string `json:"image"`
}

// Default returns the settings of a site without coppice.yaml.
func Default() Settings {
	return Settings{
		Format: 1,
		Kind:   Kind{Name: "coppice", PodSubnet: "100.100.0.0/16", ServiceSubnet: "100.96.0.0/16"},
	}
}
