package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coppice.dev/coppice/internal/values"
)

// Metal3Spec is cluster.capm3.
type Metal3Spec struct {
	Metal3MachineSpec
	Networks     map[string]Network `json:"networks" doc:"The hosts' networks, each with a pool of addresses. The one named primary has the default route."`
	DNS          []string           `json:"dns_servers"`
	LinkDefaults LinkSettings       `json:"default_network_settings" doc:"What each of network_interfaces starts from."`
	LabelSync    string             `json:"label_sync_prefixes" doc:"Prefixes of the labels to copy from a host to its Node, separated by commas."`
}

// Metal3MachineSpec is what capm3 has for the cluster and for each pool.
type Metal3MachineSpec struct {
	ImageChoice
	ImageURL          string               `json:"machine_image_url" doc:"An image on a server of your own, in place of one from os_images."`
	ImageChecksum     string               `json:"machine_image_checksum" doc:"Its checksum, or the URL of that. With a URL, moving either file replaces machines."`
	ImageChecksumType string               `json:"machine_image_checksum_type" doc:"md5, sha256 or sha512."`
	ImageFormat       string               `json:"machine_image_format" doc:"Its format, such as raw or qcow2."`
	ImageHost         string               `json:"image_provisioning_host" doc:"Where hosts reach the image server, as HOST or HOST:PORT. By default the management cluster's address. Changing it replaces no machine."`
	ImageScheme       string               `json:"image_provisioning_scheme" doc:"https, the default, or http. Changing it replaces no machine."`
	NodeReuse         bool                 `json:"nodeReuse" doc:"Give a replaced machine's host back to the same pool."`
	HostSelector      metav1.LabelSelector `json:"hostSelector" doc:"The labels of the hosts to use. By default any host."`
}

// Metal3PoolSpec is capm3 in a pool.
type Metal3PoolSpec struct {
	Metal3MachineSpec
	Networks map[string]Attachment `json:"networks" doc:"How this pool reaches the cluster's networks."`
}

// Network is a network of bare-metal hosts.
type Network struct {
	Attachment
	Subnet  string `json:"subnet" doc:"Such as 192.0.2.0/24. It is part of no_proxy."`
	Start   string `json:"start" doc:"The first address to hand out."`
	End     string `json:"end" doc:"The last one. Widening the range replaces no machine."`
	Gateway string `json:"gateway" doc:"The default route, on the primary network."`
	MTU     int    `json:"mtu" doc:"The MTU of its interface, unless that has its own."`
}

// Attachment is how a host is connected to a network.
type Attachment struct {
	Interface string  `json:"interface" doc:"A key of network_interfaces, or KEY.VLAN."`
	Routes    []Route `json:"routes"`
}

// Route is a static route.
type Route struct {
	Network  string        `json:"network" doc:"The destination, without its prefix length."`
	Prefix   int           `json:"prefix"`
	Gateway  string        `json:"gateway"`
	Services RouteServices `json:"services"`
}

// RouteServices are the name servers behind a route.
type RouteServices struct {
	DNS     []string `json:"dns,omitempty"`
	DNSPool string   `json:"dnsFromIPPool,omitempty" doc:"An IPPool of your own that lists them."`
}

// LinkSettings are an interface's settings that have a default.
type LinkSettings struct {
	MTU        int    `json:"mtu" doc:"From 1280 to 9000, which is all that Metal3 takes. An interface with none of its own grows to carry its VLANs."`
	BondMode   string `json:"bond_mode" doc:"By default 802.3ad."`
	HashPolicy string `json:"bondXmitHashPolicy" doc:"By default layer2."`
}

// Interface is one of a machine's network interfaces.
type Interface struct {
	LinkSettings
	Type    string   `json:"type" doc:"On Metal3: phy or bond."`
	Members []string `json:"interfaces" doc:"The members of a bond."`
	VLANs   []struct {
		ID  int `json:"id"`
		MTU int `json:"mtu"`
	} `json:"vlans" doc:"Each gives an interface named KEY.ID."`

	Network  NetworkFilter `json:"network" doc:"On OpenStack: the network of one more port."`
	VNICType string        `json:"vnicType" doc:"That port's type, such as direct."`
}

// Host is a bare-metal server.
type Host struct {
	Metadata    Metadata `json:"bmh_metadata"`
	Spec        HostSpec `json:"bmh_spec"`
	Credentials struct {
		Username values.Text `json:"username"`
		Password values.Text `json:"password"`
	} `json:"credentials" doc:"The BMC's account. Keep it in secrets.yaml. Changing it replaces no machine."`
	Mappings  map[string]InterfaceMapping `json:"interface_mappings" doc:"Which of the host's cards each of network_interfaces is."`
	Addresses map[string]string           `json:"ip_preallocations" doc:"The host's fixed address on a network, by the network's name."`
	Disks     []LonghornDisk              `json:"longhorn_disk_config" doc:"Disks for Longhorn. They are read when the host is provisioned."`
}

// HostSpec is the spec of a BareMetalHost.
type HostSpec struct {
	Online      *bool  `json:"online" doc:"Ignored: a host is on while it has a machine, and off while it has none."`
	Description string `json:"description,omitempty"`
	BMC         struct {
		Address     string `json:"address" doc:"Such as redfish-virtualmedia://192.0.2.10/redfish/v1/Systems/1. It cannot change."`
		Credentials string `json:"credentialsName" doc:"A Secret of your own, in place of credentials."`
		Insecure    bool   `json:"disableCertificateVerification,omitempty"`
	} `json:"bmc"`
	BootMAC               string `json:"bootMACAddress,omitempty" doc:"Every host needs it. It cannot change."`
	BootMode              string `json:"bootMode,omitempty" doc:"UEFI, UEFISecureBoot or legacy."`
	Architecture          string `json:"architecture,omitempty"`
	Cleaning              string `json:"automatedCleaningMode,omitempty" doc:"metadata, the default, wipes every disk's partition table before the host's first machine, and when its cluster is deleted. disabled never does."`
	ExternallyProvisioned bool   `json:"externallyProvisioned,omitempty"`
	InspectionNetwork     string `json:"preprovisioningNetworkDataName,omitempty" doc:"A Secret of your own with the network settings for inspection, where there is no DHCP."`
	RootDevice            struct {
		Name            string `json:"deviceName,omitempty"`
		HCTL            string `json:"hctl,omitempty"`
		MinSize         int    `json:"minSizeGigabytes,omitempty"`
		Model           string `json:"model,omitempty"`
		Rotational      *bool  `json:"rotational,omitempty"`
		Serial          string `json:"serialNumber,omitempty"`
		Vendor          string `json:"vendor,omitempty"`
		WWN             string `json:"wwn,omitempty"`
		WWNExtension    string `json:"wwnVendorExtension,omitempty"`
		WWNAndExtension string `json:"wwnWithExtension,omitempty"`
	} `json:"rootDeviceHints,omitzero" doc:"Which disk gets the OS."`
}

// InterfaceMapping finds one of a host's network cards.
type InterfaceMapping struct {
	MAC  string `json:"mac_address"`
	Name string `json:"inspection_name" doc:"Its name during inspection."`
}

// LonghornDisk is a disk as Longhorn takes it.
type LonghornDisk struct {
	Path            string   `json:"path" doc:"/var/longhorn/disks/sdb mounts /dev/sdb, and /var/longhorn/disks/disk_by-path_X mounts /dev/disk/by-path/X."`
	ForcePath       bool     `json:"forcePath,omitempty" doc:"Use the path as it is, and mount nothing."`
	Type            string   `json:"diskType,omitempty" doc:"filesystem or block."`
	Driver          string   `json:"diskDriver,omitempty"`
	Reserved        int64    `json:"storageReserved" doc:"In bytes."`
	AllowScheduling *bool    `json:"allowScheduling" doc:"By default true."`
	Evict           bool     `json:"evictionRequested,omitempty"`
	Tags            []string `json:"tags,omitempty"`
}
