package cluster

// Cloud is the top-level openstack.
type Cloud struct {
	ExternalNetworkID string `json:"external_network_id" doc:"The network that floating_ip belongs to."`
	FloatingIP        string `json:"floating_ip" doc:"A floating address for the API, in front of cluster_virtual_ip. It cannot change."`
	StorageClass      struct {
		Name string `json:"name" doc:"The name of Cinder's storage class."`
		Type string `json:"type" doc:"Its volume type. By default the cloud's."`
	} `json:"storageClass"`
	ControlPlaneAffinity string `json:"control_plane_affinity_policy" doc:"The policy of the control plane's server group: affinity, anti-affinity, soft-affinity or soft-anti-affinity."`
	WorkerAffinity       string `json:"worker_affinity_policy" doc:"The same for workers."`
}
