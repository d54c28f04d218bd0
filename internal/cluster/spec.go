package cluster

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"coppice.dev/coppice/internal/values"
)

// Spec is the values under cluster:, in Sylva's vocabulary.
type Spec struct {
	Name                 string        `json:"name" doc:"The cluster's name. It cannot change."`
	KubernetesVersion    string        `json:"k8s_version" doc:"The Kubernetes version, such as v1.34.3."`
	Providers            ProviderNames `json:"capi_providers"`
	ControlPlaneReplicas int32         `json:"control_plane_replicas" doc:"How many control-plane machines there are."`

	VirtualIP     string   `json:"cluster_virtual_ip" doc:"The API's address. It follows the top-level cluster_virtual_ip."`
	PodRanges     []string `json:"cluster_pods_cidrs" doc:"The pods' address ranges. They cannot change."`
	ServiceRanges []string `json:"cluster_services_cidrs" doc:"The services' address ranges. They cannot change."`
	ExtraSANs     []string `json:"cluster_api_cert_extra_SANs" doc:"More names and addresses for the API server's certificate."`

	Proxies Proxies           `json:"proxies" doc:"The nodes' proxy. It follows the top-level proxies."`
	NTP     NTP               `json:"ntp" doc:"It follows the top-level ntp."`
	Mirrors Mirrors           `json:"registry_mirrors" doc:"It follows the top-level registry_mirrors."`
	Etcd    map[string]string `json:"etcd" doc:"Arguments for etcd, without their dashes."`

	PublicIP          string          `json:"cluster_public_ip" doc:"An address in front of cluster_virtual_ip, for the API server's certificate."`
	PrimaryInterfaces []string        `json:"cluster_primary_interfaces" doc:"The interface that gets cluster_virtual_ip. By default that of the primary network."`
	KubeVIP           KubeVIPSpec     `json:"kube_vip"`
	Images            ContainerImages `json:"images"`

	CA           values.Text `json:"additional_ca" doc:"Certificates for the nodes to trust, as PEM or as PEM in base64."`
	Audit        AuditPolicy `json:"audit_policies" doc:"What the API server logs."`
	CISProfile   string      `json:"cis_profile" doc:"RKE2's hardening: cis, or empty for none."`
	AirGapped    bool        `json:"air_gapped" doc:"The OS image holds RKE2 or the k8s snap already, so nodes download neither."`
	ConfigFormat string      `json:"agent_config_format" doc:"Only cloud-config works."`

	NodeSpec
	Classes      map[string]NodeClass `json:"node_classes" doc:"Settings that pools share, by name."`
	DefaultClass string               `json:"default_node_class" doc:"The class of a pool that names none."`

	Docker    DockerSpec    `json:"capd"`
	OpenStack OpenStackSpec `json:"capo"`
	Metal3    Metal3Spec    `json:"capm3"`
	HostBase  Host          `json:"baremetal_host_default" doc:"What each host starts from."`
	// Hosts have HostBase under them by the time that a provider sees them.
	Hosts    map[string]Host `json:"baremetal_hosts" doc:"The servers, by name. Adding one replaces no machine."`
	Longhorn *bool           `json:"enable_longhorn" doc:"false leaves the hosts' longhorn_disk_config unused."`

	ControlPlane ControlPlaneSpec      `json:"control_plane" doc:"What applies to control-plane machines only."`
	WorkerBase   WorkerSpec            `json:"machine_deployment_default" doc:"What each machine deployment starts from."`
	Workers      map[string]WorkerSpec `json:"machine_deployments" doc:"The pools of workers, by name."`
}

// ProviderNames chooses the Cluster API providers.
type ProviderNames struct {
	Infrastructure string `json:"infra_provider" doc:"What the machines are. It cannot change."`
	Bootstrap      string `json:"bootstrap_provider" doc:"What installs Kubernetes on them. It cannot change."`
}

// Proxies is a proxy as programs read it from their environment.
type Proxies struct {
	HTTP    values.Text `json:"http_proxy" doc:"The proxy's URL for HTTP."`
	HTTPS   values.Text `json:"https_proxy" doc:"The proxy's URL for HTTPS."`
	NoProxy values.Text `json:"no_proxy" doc:"What to reach without the proxy, separated by commas."`
}

// Variable is an environment variable.
type Variable struct {
	Name string
	values.Text
}

// Environment returns the variables that are set, or none if there is no proxy.
func (p Proxies) Environment() []Variable {
	if p.HTTP.Value == "" && p.HTTPS.Value == "" {
		return nil
	}
	var set []Variable
	for _, v := range []Variable{{"HTTP_PROXY", p.HTTP}, {"HTTPS_PROXY", p.HTTPS}, {"NO_PROXY", p.NoProxy}} {
		if v.Value != "" {
			set = append(set, v)
		}
	}
	return set
}

// NTP is the nodes' time source.
type NTP struct {
	Enabled bool     `json:"enabled" doc:"When false, nothing of NTP reaches a machine."`
	Servers []string `json:"servers" doc:"Host names or addresses."`
}

// Mirrors is containerd's registry configuration.
type Mirrors struct {
	Defaults *values.Node        `json:"default_settings" doc:"hosts.toml settings for every mirror."`
	Hosts    map[string][]Mirror `json:"hosts_config" doc:"The mirrors of each registry, in the order to try them. _default covers all others."`
}

// Mirror is one mirror of a registry.
type Mirror struct {
	URL       values.Text  `json:"mirror_url" doc:"The mirror's URL."`
	Settings  *values.Node `json:"registry_settings" doc:"hosts.toml settings for this mirror."`
	IsDefault bool         `json:"is_default_mirror" doc:"Never fall back to the registry itself."`
}

// NodeSpec can be set for the cluster and for each pool. A pool's maps merge
// over the cluster's, and its commands run after the cluster's.
type NodeSpec struct {
	Timeouts
	KubeletArgs map[string]string   `json:"kubelet_extra_args" doc:"Arguments for the kubelet, without their dashes."`
	Files       map[string]FileSpec `json:"additional_files" doc:"Files to write, by path or by a name of your choice."`
	Commands    Commands            `json:"additional_commands"`
	Kubeadm     KubeadmSpec         `json:"kubeadm"`
	RKE2        RKE2Spec            `json:"rke2"`
	CK8s        CK8sSpec            `json:"ck8s"`
}

// FileSpec is a file to write on a node.
type FileSpec struct {
	Path        string      `json:"path" doc:"Where to write it, if the key is not the path."`
	Content     values.Text `json:"content" doc:"Its content."`
	FromSecret  *SecretKey  `json:"content_k8s_secret" doc:"A Secret of your own that holds its content. Editing that Secret replaces no machine."`
	Encoding    string      `json:"encoding" doc:"How the content is encoded: base64 or gzip+base64."`
	Owner       string      `json:"owner" doc:"Such as root:root."`
	Permissions string      `json:"permissions" doc:"Such as 0644."`
}

// SecretKey is one key of a Secret in the cluster's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Commands are shell commands that run once, when a machine is made.
type Commands struct {
	Pre  []string `json:"pre_bootstrap_commands" doc:"Shell commands to run before Kubernetes is installed."`
	Post []string `json:"post_bootstrap_commands" doc:"Shell commands to run after."`
}

// KubeadmSpec is what only kubeadm takes.
type KubeadmSpec struct {
	Users            []User `json:"users" doc:"Accounts to create."`
	NodeRegistration struct {
		Taints []Taint `json:"taints" doc:"The Node's taints. A control plane has none by default."`
	} `json:"nodeRegistration"`
}

// User is an account on a node.
type User struct {
	Name              string      `json:"name"`
	Gecos             string      `json:"gecos"`
	Groups            string      `json:"groups"`
	HomeDir           string      `json:"homeDir"`
	Inactive          *bool       `json:"inactive"`
	Shell             string      `json:"shell"`
	Password          values.Text `json:"passwd" doc:"A password hash."`
	PrimaryGroup      string      `json:"primaryGroup"`
	LockPassword      *bool       `json:"lockPassword"`
	Sudo              string      `json:"sudo"`
	SSHAuthorizedKeys []string    `json:"sshAuthorizedKeys"`
}

// Taint is a Node's taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

// PoolSpec is what the control plane and machine deployments have in common.
type PoolSpec struct {
	NodeSpec
	Class      string               `json:"node_class" doc:"A key of node_classes."`
	Docker     DockerMachineSpec    `json:"capd"`
	OpenStack  OpenStackPoolSpec    `json:"capo"`
	Metal3     Metal3PoolSpec       `json:"capm3"`
	Interfaces map[string]Interface `json:"network_interfaces" doc:"On Metal3, the hosts' cards and bonds. On OpenStack, more ports."`
	// Metadata goes on the Machines, in place.
	Metadata Metadata `json:"metadata" doc:"Labels and annotations for the Machines. Changing them replaces none."`
}

// Metadata is labels and annotations.
type Metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// ControlPlaneSpec is cluster.control_plane.
type ControlPlaneSpec struct {
	PoolSpec
	Strategy struct {
		Type          string `json:"type" doc:"Only RollingUpdate works."`
		RollingUpdate struct {
			MaxSurge *intstr.IntOrString `json:"maxSurge" doc:"1 adds a machine before it removes one. 0 removes first, and needs three machines."`
		} `json:"rollingUpdate"`
	} `json:"rolloutStrategy"`
}

// WorkerSpec is one machine deployment.
type WorkerSpec struct {
	PoolSpec
	Replicas       *int32 `json:"replicas" doc:"How many machines there are."`
	Infrastructure string `json:"infra_provider" doc:"It must be the cluster's."`
	Deployment     struct {
		MinReadySeconds *int32 `json:"minReadySeconds" doc:"How long a new machine must be ready before the next is replaced."`
		Strategy        struct {
			Type          string `json:"type" doc:"RollingUpdate, or OnDelete to replace a machine only when you delete it."`
			RollingUpdate struct {
				MaxSurge       *intstr.IntOrString `json:"maxSurge" doc:"How many extra machines there may be: a number or a percentage."`
				MaxUnavailable *intstr.IntOrString `json:"maxUnavailable" doc:"How many may be down at once: a number or a percentage."`
			} `json:"rollingUpdate"`
		} `json:"strategy"`
	} `json:"machine_deployment_spec"`
}

// DockerSpec is cluster.capd.
type DockerSpec struct {
	DockerMachineSpec
	HostSocket string `json:"docker_host_socket" doc:"The path of Docker's socket, to mount in each node. A management cluster needs it."`
}

// DockerMachineSpec is capd in a pool.
type DockerMachineSpec struct {
	Image string `json:"image_name" doc:"The node image. By default the provider picks kindest/node for the version."`
}
