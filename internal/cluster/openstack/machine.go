package openstack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/osimage"
)

// maxUserData is what fits in the 65535 characters of base64 that Nova takes.
const maxUserData = 65535 / 4 * 3

// vnicTypes are those that Neutron has.
var vnicTypes = []string{
	"normal", "direct", "direct-physical", "macvtap", "baremetal", "virtio-forwarder", "smart-nic",
	"vdpa", "remote-managed", "accelerator-direct", "accelerator-direct-physical",
}

type machineSpec struct {
	Flavor         string      `json:"flavor"`
	Image          reference   `json:"image"`
	SSHKey         string      `json:"sshKeyName,omitempty"`
	ConfigDrive    bool        `json:"configDrive,omitempty"`
	Identity       *identity   `json:"identityRef,omitempty"`
	Ports          []port      `json:"ports"`
	SecurityGroups []reference `json:"securityGroups,omitempty"`
	ServerGroup    reference   `json:"serverGroup,omitzero"`
	RootVolume     struct {
		Size int    `json:"sizeGiB"`
		Type string `json:"type,omitempty"`
	} `json:"rootVolume,omitzero"`
}

type port struct {
	Network      reference     `json:"network,omitzero"`
	Suffix       string        `json:"nameSuffix,omitempty"`
	VNICType     string        `json:"vnicType,omitempty"`
	AddressPairs []addressPair `json:"allowedAddressPairs,omitempty"`
}

type addressPair struct {
	IP  string `json:"ipAddress"`
	MAC string `json:"macAddress,omitempty"`
}

// MachineTemplate returns an OpenStackMachineTemplate, and adds its server group.
func (Provider) MachineTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	m := p.Spec.OpenStack
	p.Node.Name, p.Node.ExternalCloud = "{{ ds.meta_data.name }}", true
	p.Node.MaxUserData = maxUserData
	p.SetKubeletArg("cloud-provider", "external")
	p.SetKubeletArg("provider-id", "openstack:///{{ ds.meta_data.uuid }}")
	// The interface is that of the default route, whatever the image calls it.
	b.UseVirtualIP(p, "")
	if p.FailureDomain = m.FailureDomain; p.IsControlPlane() {
		p.Place.At("capo").Ignore("the control plane's zones are in cluster.capo.control_plane_az", "failure_domain")
		if floating := b.Cloud.FloatingIP; floating != "" {
			p.Node.SANs = append(p.Node.SANs, floating)
		}
	}

	p.Origin("capo", "flavor_name").RejectBlank("Name a flavour, or remove the line.")
	p.Origin("capo", "ssh_key_name").RejectBlank(`Name a key pair in Nova, or write "" for none.`)
	flavor := "m1.xlarge"
	if b.Workload {
		flavor = "m1.large"
	}
	spec := &machineSpec{
		Flavor: cmp.Or(m.Flavor, flavor), Image: image(b, p), SSHKey: m.SSHKey, ConfigDrive: m.ConfigDrive,
		Identity: poolIdentity(b, p), Ports: ports(b, p), ServerGroup: reference{ID: m.ServerGroupID},
	}
	if m.ServerGroupID != "" {
		checkID(p.Origin("capo", "server_group_id"), m.ServerGroupID)
	} else if spec.Identity == nil {
		// With other credentials, the cluster's group may be in another project.
		spec.ServerGroup.Filter.Name = serverGroup(b, p)
	}
	for key, names := range map[string][]string{"security_group_names": m.SecurityGroups, "additional_security_group_names": m.MoreSecurityGroups} {
		if i := slices.Index(names, ""); i >= 0 {
			p.Origin("capo", key).Item(i).Rejectf("Name a group, or remove the item.", "is empty")
		}
	}
	for key, name := range map[string]string{"flavor_name": m.Flavor, "ssh_key_name": m.SSHKey, "image_name": m.ImageName, "failure_domain": m.FailureDomain} {
		if len(name) > maxName {
			p.Origin("capo", key).Rejectf("Check the name.", "is longer than any name in OpenStack")
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.SecurityGroups, m.MoreSecurityGroups)))) {
		spec.SecurityGroups = append(spec.SecurityGroups, reference{Filter: filter{Name: name}})
	}
	spec.RootVolume.Size, spec.RootVolume.Type = m.RootVolume.Size, m.RootVolume.Type
	if m.RootVolume.Size < 0 || m.RootVolume.Size == 0 && m.RootVolume.Type != "" {
		p.Origin("capo", "rootVolume").At("diskSize").Rejectf("Give the volume's size in GiB.", "must be at least 1")
	}
	return b.Template(p, kind("OpenStackMachineTemplate"), spec)
}

func image(b *cluster.Build, p *cluster.Pool) reference {
	chosen, isDirect := b.Image(p, "capo", "image_name", p.Spec.OpenStack.ImageChoice)
	switch {
	case isDirect:
		return reference{Filter: filter{Name: p.Spec.OpenStack.ImageName}}
	case chosen[osimage.GlanceID] != "":
		if !uuid.MatchString(chosen[osimage.GlanceID]) {
			b.Root().At("capo").Rejectf("Give the image's ID, or put its name in image_name.", "cannot use an image whose %s is no UUID", osimage.GlanceID)
		}
		return reference{ID: chosen[osimage.GlanceID]}
	}
	return reference{Filter: filter{Name: osimage.GlanceName(chosen[osimage.SHA256])}}
}

func ports(b *cluster.Build, p *cluster.Pool) []port {
	// Without a network, the provider takes the cluster's, and its subnet.
	var first port
	if own := p.Spec.OpenStack.NetworkID; own != b.Spec.OpenStack.NetworkID && own != "" {
		checkID(p.Origin("capo", "network_id"), own)
		if first.Network.ID = own; p.IsControlPlane() {
			p.Origin("capo", "network_id").Rejectf("Remove it.", "must be the cluster's, which has the API's address")
		}
	}
	if p.IsControlPlane() {
		first.AddressPairs = []addressPair{{IP: b.Spec.VirtualIP}}
	}
	for _, pair := range b.Spec.OpenStack.Extra.AddressPairs {
		first.AddressPairs = append(first.AddressPairs, addressPair(pair))
	}
	list := []port{first}
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Interfaces)) {
		at, i := p.Origin("network_interfaces", name), p.Spec.Interfaces[name]
		at.Ignore("it is for capm3", "type", "interfaces", "vlans", "mtu", "bond_mode", "bondXmitHashPolicy")
		network := reference{ID: i.Network.ID, Filter: filter{i.Network.Name, i.Network.Tags, i.Network.TagsAny}}
		if hasFilter := i.Network.Name != "" || len(i.Network.Tags)+len(i.Network.TagsAny) > 0; hasFilter == (network.ID != "") {
			at.At("network").Rejectf("Set id, or else name or tags.", "must name one network")
		} else if !hasFilter {
			checkID(at.At("network", "id"), network.ID)
		}
		if i.VNICType != "" {
			at.At("vnicType").Choose(i.VNICType, vnicTypes...)
		}
		for key, tags := range map[string][]string{"tags": i.Network.Tags, "tagsAny": i.Network.TagsAny} {
			checkNames(at.At("network", key), tags)
			if n := slices.IndexFunc(tags, func(tag string) bool { return strings.Contains(tag, ",") }); n >= 0 {
				at.At("network", key).Item(n).Rejectf("Write each tag as an item of its own.", "holds a comma, which no tag can")
			}
		}
		list = append(list, port{Network: network, Suffix: name, VNICType: i.VNICType})
	}
	return list
}
