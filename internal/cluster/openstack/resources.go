package openstack

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
)

// resourceSpec is the spec of any object of the OpenStack resource controller.
type resourceSpec struct {
	Credentials struct {
		Secret string `json:"secretName"`
		Cloud  string `json:"cloudName"`
	} `json:"cloudCredentialsRef"`
	Policy  string `json:"managementPolicy"`
	Options struct {
		OnDelete string `json:"onDelete"`
	} `json:"managedOptions,omitzero"`
	Import   existing `json:"import,omitzero"`
	Resource resource `json:"resource,omitzero"`
}

// existing finds a resource that is only referred to.
type existing struct {
	ID     string `json:"id,omitempty"`
	Filter struct {
		Network   string `json:"networkRef"`
		IPVersion int    `json:"ipVersion"`
	} `json:"filter,omitzero"`
}

// resource is a port, a floating address or a server group to create.
type resource struct {
	Tags      []string      `json:"tags,omitempty"`
	Network   string        `json:"networkRef,omitempty"`
	Addresses []portAddress `json:"addresses,omitempty"`

	FloatingNetwork string `json:"floatingNetworkRef,omitempty"`
	FloatingIP      string `json:"floatingIP,omitempty"`
	Port            string `json:"portRef,omitempty"`

	Policy string `json:"policy,omitempty"`
}

type portAddress struct {
	Subnet string `json:"subnetRef"`
	IP     string `json:"ip"`
}

// addResource adds an object of the resource controller, and returns its name.
// Most of its spec cannot change, and the controller adopts whatever has its
// name in the project, so the name hashes the spec and this cluster's address.
func addResource(b *cluster.Build, kind, role string, spec resourceSpec) string {
	name := b.Spec.Name + "-" + role + "-" + release.Hash([]any{b.Fields(&spec), b.Spec.OpenStack.NetworkID, b.Spec.VirtualIP})
	spec.Credentials.Secret, spec.Credentials.Cloud = secretName(b), cloudName
	spec.Policy = "unmanaged"
	if spec.Import == (existing{}) {
		spec.Policy, spec.Options.OnDelete = "managed", "delete"
		// The controller cannot be paused, and could take the pivot for a deletion.
		// A floating address is the user's, who chose it.
		if !b.Workload || kind == "FloatingIP" {
			spec.Options.OnDelete = "detach"
		}
	}
	o := b.Object(schema.GroupVersionKind{Group: "openstack.k-orc.cloud", Version: "v1alpha1", Kind: kind}, name, &spec)
	cluster.Describe(o, map[string]string{cluster.MoveLabel: ""}, nil)
	b.AddOnce(o)
	return name
}

// addAPIAddress reserves the virtual address with a port that no machine has,
// and returns the address at which the API is reached.
func addAPIAddress(b *cluster.Build) string {
	network := addResource(b, "Network", "nodes", resourceSpec{Import: existing{ID: b.Spec.OpenStack.NetworkID}})
	subnet := existing{ID: b.Spec.OpenStack.SubnetID}
	if subnet.ID == "" {
		subnet.Filter.Network, subnet.Filter.IPVersion = network, 4
		if strings.Contains(b.Spec.VirtualIP, ":") {
			subnet.Filter.IPVersion = 6
		}
	}
	port := addResource(b, "Port", "api", resourceSpec{Resource: resource{
		Network: network, Tags: []string{tag(b)},
		Addresses: []portAddress{{Subnet: addResource(b, "Subnet", "nodes", resourceSpec{Import: subnet}), IP: b.Spec.VirtualIP}},
	}})

	floating, external := b.Cloud.FloatingIP, b.Cloud.ExternalNetworkID
	switch at := b.CloudPlace(); {
	case floating == "" && external == "":
		b.Root().At("cluster_virtual_ip").ClaimAddress(b.Spec.VirtualIP)
		return b.Spec.VirtualIP
	case !cluster.IsAddress(floating):
		at.At("floating_ip").Rejectf("Choose an address of the external network: it goes in the API's certificate, so it must be known beforehand.", "must be an IP address")
	case strings.Contains(floating+b.Spec.VirtualIP, ":"):
		at.At("floating_ip").Rejectf("Remove it: an IPv6 address is reached as it is.", "only works between IPv4 addresses")
	case floating == b.Spec.VirtualIP:
		at.At("floating_ip").Rejectf("Choose an address of the external network.", "is also cluster_virtual_ip")
	case !uuid.MatchString(external):
		at.At("external_network_id").Rejectf("Give the ID of the network that floating_ip belongs to.", "must be a network's ID")
	}
	// Behind floating addresses, clusters on different networks may well have the same virtual one.
	b.CloudPlace().At("floating_ip").ClaimAddress(floating)
	b.Root().At("cluster_virtual_ip").Claim(cluster.Claim{ID: b.Spec.OpenStack.NetworkID + " " + b.Spec.VirtualIP})
	// With tags, the controller would not adopt an address that was allocated beforehand.
	addResource(b, "FloatingIP", "api", resourceSpec{Resource: resource{
		FloatingIP: floating, Port: port, FloatingNetwork: addResource(b, "Network", "external", resourceSpec{Import: existing{ID: external}}),
	}})
	return floating
}

// serverGroup returns the name of the group of the control plane, or of all workers.
func serverGroup(b *cluster.Build, p *cluster.Pool) string {
	role, key, policy := "workers", "worker_affinity_policy", b.Cloud.WorkerAffinity
	if p.IsControlPlane() {
		role, key, policy = p.Name, "control_plane_affinity_policy", b.Cloud.ControlPlaneAffinity
	}
	policy = cmp.Or(policy, "soft-anti-affinity")
	b.CloudPlace().At(key).Choose(policy, "affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
	return addResource(b, "ServerGroup", role, resourceSpec{Resource: resource{Policy: policy}})
}
