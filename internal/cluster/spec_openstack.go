package cluster

import "coppice.dev/coppice/internal/values"

// Cloud is the top-level openstack.
type Cloud struct {
	ExternalNetworkID string `json:"external_network_id" doc:"The network that floating_ip belongs to."`
	FloatingIP        string `json:"floating_ip" doc:"A floating address for the API, in front of cluster_virtual_ip. It cannot change."`
	Octavia           bool   `json:"octavia" doc:"Give Services of type LoadBalancer a load balancer from Octavia. The cloud must have it."`
	StorageClass      struct {
		Name string `json:"name" doc:"The name of Cinder's storage class."`
		Type string `json:"type" doc:"Its volume type. By default the cloud's."`
	} `json:"storageClass"`
	ControlPlaneAffinity string `json:"control_plane_affinity_policy" doc:"The policy of the control plane's server group: affinity, anti-affinity, soft-affinity or soft-anti-affinity."`
	WorkerAffinity       string `json:"worker_affinity_policy" doc:"The same for workers."`
}

// OpenStackSpec is cluster.capo.
type OpenStackSpec struct {
	OpenStackMachineSpec
	Clouds   *CloudsFile `json:"clouds_yaml" doc:"The content of clouds.yaml, as a map. The cloud to use is named capo_cloud. Keep it in secrets.yaml."`
	CA       values.Text `json:"cacert" doc:"The certificate that signs the cloud's APIs, as PEM."`
	SubnetID string      `json:"subnet_id" doc:"The subnet of cluster_virtual_ip, if the network has several. It cannot change."`
	Zones    []string    `json:"control_plane_az" doc:"The availability zones of the control plane. By default all."`
	Tag      string      `json:"resources_tag" doc:"A tag for all that is created. By default sylva- and the cluster's name. It cannot change."`

	SSHSources []string `json:"ssh_allowed_cidrs" doc:"The ranges that can reach port 22 of the nodes. By default none."`
	WebSources []string `json:"http_allowed_cidrs" doc:"The ranges that can reach ports 80 and 443 of the nodes. By default all, and with [] none."`

	Extra struct {
		AddressPairs []AddressPair `json:"allowed_address_pairs" doc:"More addresses that every node may use, such as MetalLB's."`
	} `json:"extra"`
}

// OpenStackMachineSpec is what capo has for the cluster and for each pool.
type OpenStackMachineSpec struct {
	ImageChoice
	ImageName   string `json:"image_name" doc:"The name of an image in Glance, in place of one from os_images."`
	Flavor      string `json:"flavor_name" doc:"The flavour. By default m1.xlarge for the management cluster, and m1.large for others."`
	SSHKey      string `json:"ssh_key_name" doc:"The name of a key pair in Nova."`
	NetworkID   string `json:"network_id" doc:"The network of the nodes. The cluster's cannot change."`
	ConfigDrive bool   `json:"configDrive" doc:"Give metadata on a drive, and not through the metadata service."`
	RootVolume  struct {
		Size int    `json:"diskSize" doc:"In GiB. Without it, a machine boots from its flavour's disk."`
		Type string `json:"volumeType"`
	} `json:"rootVolume"`
}

// OpenStackPoolSpec is capo in a pool.
type OpenStackPoolSpec struct {
	OpenStackMachineSpec
	FailureDomain      string   `json:"failure_domain" doc:"The availability zone of a machine deployment."`
	ServerGroupID      string   `json:"server_group_id" doc:"A server group of your own, in place of the cluster's."`
	SecurityGroups     []string `json:"security_group_names" doc:"Security groups of your own, beside the cluster's."`
	MoreSecurityGroups []string `json:"additional_security_group_names" doc:"More of them."`
	Identity           struct {
		Name   string      `json:"name" doc:"The name of a Secret that holds clouds.yaml."`
		Clouds *CloudsFile `json:"clouds_yaml" doc:"Its content, if coppice is to create it."`
	} `json:"identity_ref_secret" doc:"Other credentials for this pool."`
}

// AddressPair is an address that a port may use beside its own.
type AddressPair struct {
	IP  string `json:"ip" doc:"An address or a range."`
	MAC string `json:"mac"`
}

// CloudsFile is OpenStack's clouds.yaml. All of it may be secret.
type CloudsFile struct {
	Clouds map[string]struct {
		Auth struct {
			URL              values.Text `json:"auth_url"`
			Username         values.Text `json:"username"`
			Password         values.Text `json:"password"`
			UserDomain       values.Text `json:"user_domain_name"`
			UserDomainID     values.Text `json:"user_domain_id"`
			Project          values.Text `json:"project_name"`
			ProjectID        values.Text `json:"project_id"`
			ProjectDomain    values.Text `json:"project_domain_name"`
			ProjectDomainID  values.Text `json:"project_domain_id"`
			CredentialID     values.Text `json:"application_credential_id"`
			CredentialSecret values.Text `json:"application_credential_secret"`
		} `json:"auth"`
		AuthType        values.Text `json:"auth_type"`
		Region          values.Text `json:"region_name"`
		Interface       values.Text `json:"interface"`
		IdentityVersion values.Text `json:"identity_api_version"`
		Verify          values.Text `json:"verify" doc:"false accepts any certificate."`
	} `json:"clouds"`
}

// NetworkFilter finds a Neutron network.
type NetworkFilter struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Tags    []string `json:"tags" doc:"It has all of these tags."`
	TagsAny []string `json:"tagsAny" doc:"It has one of these tags."`
}
