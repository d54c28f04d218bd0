// Package openstack compiles a cluster for Cluster API's OpenStack provider,
// capo, and for the resource controller that creates what the provider does not.
package openstack

import (
	"cmp"
	"crypto/x509"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

// Provider implements cluster.Infrastructure.
type Provider struct{}

func kind(name string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1", Kind: name}
}

var uuid = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// reference finds a resource by its ID or by a filter.
type reference struct {
	ID     string `json:"id,omitempty"`
	Filter filter `json:"filter,omitzero"`
}

type filter struct {
	Name    string   `json:"name,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	TagsAny []string `json:"tagsAny,omitempty"`
}

type clusterSpec struct {
	Identity          identity              `json:"identityRef"`
	Network           reference             `json:"network"`
	Subnets           []reference           `json:"subnets,omitempty"`
	Endpoint          clusterv1.APIEndpoint `json:"controlPlaneEndpoint"`
	FixedIP           string                `json:"apiServerFixedIP"`
	NoFloatingIP      bool                  `json:"disableAPIServerFloatingIP"`
	NoExternalNetwork bool                  `json:"disableExternalNetwork"`
	Zones             []string              `json:"controlPlaneAvailabilityZones,omitempty"`
	Tags              []string              `json:"tags"`
	SecurityGroups    struct {
		AllowInCluster bool   `json:"allowAllInClusterTraffic"`
		Rules          []rule `json:"allNodesSecurityGroupRules"`
	} `json:"managedSecurityGroups"`
}

// tag is not Sylva's default, which holds the user's name: that is a secret here.
func tag(b *cluster.Build) string { return cmp.Or(b.Spec.OpenStack.Tag, "sylva-"+b.Spec.Name) }

// Cluster returns an OpenStackCluster, and adds the credentials and the API's port.
func (Provider) Cluster(b *cluster.Build) *unstructured.Unstructured {
	at, s := b.Root().At("capo"), b.Spec.OpenStack
	b.RequireVirtualIP()
	checkID(at.At("network_id"), s.NetworkID)
	if strings.ContainsAny(s.Tag, ",/") || len(s.Tag) > 60 {
		at.At("resources_tag").Rejectf("Use at most 60 characters, without commas or slashes.", "is no tag that Nova takes")
	}
	for i, pair := range s.Extra.AddressPairs {
		if _, err := netip.ParsePrefix(pair.IP); err != nil && !cluster.IsAddress(pair.IP) {
			at.At("extra", "allowed_address_pairs").Item(i).At("ip").Rejectf("Write 192.0.2.10 or 192.0.2.0/28.", "is neither an address nor a range")
		}
		at.At("extra", "allowed_address_pairs").Item(i).At("mac").CheckMAC(pair.MAC)
		if pair.IP == b.Spec.VirtualIP && pair.MAC == "" || slices.Contains(s.Extra.AddressPairs[:i], pair) {
			at.At("extra", "allowed_address_pairs").Item(i).Rejectf("Remove it. The control plane's ports allow cluster_virtual_ip already.", "would be on a port twice, which Neutron refuses")
		}
	}
	checkNames(at.At("control_plane_az"), s.Zones)
	if s.CA.Value != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.CA.Value)) {
		at.At("cacert").Warnf("Paste the PEM text as it is, and not in base64.", "holds no certificate, so none of the cloud's would be trusted")
	}
	spec := &clusterSpec{
		Identity: addCredentials(b, at.At("clouds_yaml"), secretName(b)),
		Network:  reference{ID: s.NetworkID},
		Endpoint: clusterv1.APIEndpoint{Host: addAPIAddress(b), Port: cluster.APIPort},
		// The provider would tie a floating address to one machine, and not to the virtual address.
		FixedIP: b.Spec.VirtualIP, NoFloatingIP: true, NoExternalNetwork: true,
		Zones: s.Zones, Tags: []string{tag(b)},
	}
	if s.SubnetID != "" {
		checkID(at.At("subnet_id"), s.SubnetID)
		spec.Subnets = []reference{{ID: s.SubnetID}}
	}
	spec.SecurityGroups.AllowInCluster, spec.SecurityGroups.Rules = true, rules(b)
	return b.Object(kind("OpenStackCluster"), b.Spec.Name, spec)
}

func checkID(at cluster.Place, id string) {
	if id == "" {
		at.Rejectf("Give its ID, as `openstack network list` shows it.", "is missing")
	} else if !uuid.MatchString(id) {
		at.Rejectf("Give its ID, and not its name.", "is no UUID")
	}
}

// maxName is the longest name that OpenStack gives anything.
const maxName = 255

// checkNames judges a list that the provider's schema takes as a set.
func checkNames(at cluster.Place, names []string) {
	seen := map[string]bool{}
	for i, name := range names {
		if name == "" || len(name) > maxName {
			at.Item(i).Rejectf("Correct it, or remove the item.", "is no name in OpenStack")
		} else if seen[name] {
			at.Item(i).Rejectf("Keep one of them.", "is listed twice")
		}
		seen[name] = true
	}
}
