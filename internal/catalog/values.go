package catalog

import (
	"crypto/x509"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// Values is the top level of a cluster's values.
type Values struct {
	VirtualIP         string          `json:"cluster_virtual_ip" doc:"The address of the cluster's API. Docker clusters get one from their provider instead."`
	Domain            string          `json:"cluster_domain" doc:"The domain of the cluster's services. It is part of no_proxy."`
	KubernetesShort   string          `json:"k8s_version_short" doc:"Sylva's short form of cluster.k8s_version: 1.29, 1.30 or 1.31."`
	DockerHost        string          `json:"capd_docker_host" doc:"Where the Docker provider reaches Docker: unix://PATH or tcp://HOST:PORT."`
	ReleaseSource     string          `json:"release_source" doc:"Where Flux reads the cluster's releases: oci (the default) for the registry, or git."`
	SecretSalt        values.Text     `json:"secret_salt" doc:"A random text for secrets.yaml. It keys the hash in each Secret's name, so that the name gives no way to test guesses of a password. Without it, coppice keeps one in the cluster."`
	Proxies           cluster.Proxies `json:"proxies" doc:"The proxy of nodes and controllers."`
	NoProxyAdditional map[string]bool `json:"no_proxy_additional" doc:"true adds an entry to no_proxy. false removes it, wherever it came from."`
	NTP               cluster.NTP     `json:"ntp"`
	Mirrors           cluster.Mirrors `json:"registry_mirrors"`
	Flux              struct {
		Source    FluxController `json:"source"`
		Kustomize FluxController `json:"kustomize"`
		Helm      FluxController `json:"helm"`
	} `json:"flux" doc:"Settings of Flux's controllers."`
	Calico *values.Node `json:"calico_helm_values" doc:"Values for Calico's chart."`

	ExternalIP   string        `json:"display_external_ip" doc:"The address at which the cluster is reached from outside. By default the floating address, or else the virtual one."`
	Metal3       Metal3        `json:"metal3" doc:"Where bare-metal hosts reach the bootstrap cluster."`
	OpenStack    cluster.Cloud `json:"openstack" doc:"What the cluster has in OpenStack beside its machines."`
	MetalLB      MetalLB       `json:"metallb" doc:"Addresses for Services of type LoadBalancer."`
	MetalLBChart *values.Node  `json:"metallb_helm_values" doc:"Values for MetalLB's chart."`

	ImageValues
	ImageServerValues

	UnitsEnabledDefault  bool     `json:"units_enabled_default" doc:"Whether a unit that does not say so is enabled."`
	UnitsOverrideEnabled []string `json:"units_override_enabled" doc:"If set, the only units to enable."`
}

// FluxController is the settings of one of Flux's controllers.
type FluxController struct {
	Concurrent   int             `json:"concurrent"`
	LogLevel     string          `json:"log_level"`
	FeatureGates map[string]bool `json:"features_gates"`
}

// Metal3 is the top-level metal3.
type Metal3 struct {
	BootstrapIP         string `json:"bootstrap_ip" doc:"The address of the machine that runs bootstrap. A real bootstrap needs it."`
	ExternalBootstrapIP string `json:"external_bootstrap_ip" doc:"The address at which hosts reach that machine, if it is behind NAT."`
}

// MetalLB is the top-level metallb.
type MetalLB struct {
	L2 struct {
		Pools   map[string]AddressPool `json:"address_pools" doc:"Addresses to announce with ARP, by the pool's name."`
		Options struct {
			Advertisements map[string]Advertisement `json:"advertisements"`
		} `json:"l2_options"`
	} `json:"l2_lbs"`
	BGP struct {
		Pools   map[string]AddressPool `json:"address_pools" doc:"Addresses to announce with BGP, by the pool's name."`
		Options struct {
			Peers       map[string]BGPPeer    `json:"bgp_peers"`
			BFDProfiles map[string]BFDProfile `json:"bfd_profiles"`
		} `json:"l3_options"`
	} `json:"bgp_lbs"`
}

// AddressPool is addresses that MetalLB hands out.
type AddressPool struct {
	Addresses []string `json:"addresses" doc:"Ranges, as 192.0.2.0/28 or 192.0.2.10-192.0.2.20."`
}

// Advertisement says where MetalLB answers ARP for some pools.
type Advertisement struct {
	Interfaces    []string               `json:"interfaces"`
	NodeSelectors []metav1.LabelSelector `json:"node_selectors"`
	Pools         []string               `json:"advertised_pools"`
}

// BGPPeer is a router that MetalLB talks to.
type BGPPeer struct {
	LocalASN       int64                  `json:"local_asn"`
	PeerASN        int64                  `json:"peer_asn"`
	Address        string                 `json:"peer_address"`
	BFDProfile     string                 `json:"bfd_profile" doc:"A key of bfd_profiles."`
	Password       values.Text            `json:"password"`
	PasswordSecret string                 `json:"passwordSecret" doc:"A Secret of your own that holds the password."`
	Pools          []string               `json:"advertised_pools"`
	NodeSelectors  []metav1.LabelSelector `json:"node_selectors"`
	ReceiveRoutes  *values.Node           `json:"receive_routes" doc:"The routes to learn from it: mode all, or prefixes."`
}

// BFDProfile is how fast a dead peer is noticed.
type BFDProfile struct {
	ReceiveInterval  int `json:"receiveInterval" doc:"In milliseconds."`
	TransmitInterval int `json:"transmitInterval" doc:"In milliseconds."`
	DetectMultiplier int `json:"detectMultiplier"`
}

// Deferred is the rest of the top level. It is resolved only where it is used,
// since a unit's templates may need values that exist only when it is enabled.
type Deferred struct {
	Cluster         cluster.Spec          `json:"cluster" doc:"The machines, and the Kubernetes on them."`
	Units           map[string]Definition `json:"units" doc:"The software to install, by name."`
	UnitTemplates   map[string]Definition `json:"unit_templates" doc:"Parts of a unit that others can start from."`
	UnitDefaults    Definition            `json:"unit_definition_defaults" doc:"What every unit starts from."`
	Sources         map[string]Source     `json:"source_templates" doc:"Git and OCI sources, for a unit's repo."`
	Kustomization   *values.Node          `json:"unit_kustomization_spec_default" doc:"Defaults of each kustomization_spec."`
	HelmRelease     *values.Node          `json:"unit_helmrelease_spec_default" doc:"Defaults of each helmrelease_spec."`
	GitRepository   *values.Node          `json:"git_repo_spec_default" doc:"Defaults of each GitRepository's spec."`
	OCIRepository   *values.Node          `json:"oci_repo_spec_default" doc:"Defaults of each OCIRepository's spec."`
	HelmRepository  *values.Node          `json:"helm_repo_spec_default" doc:"Defaults of each HelmRepository's spec."`
	UserDefinedData *values.Node          `json:"_internal" doc:"Values of your own, for templates to read."`
	Inherited       *values.Node          `json:"_inherited" doc:"Set by coppice: what a workload cluster takes from the management cluster."`
	Lock            *values.Node          `json:"_os_images_lock" doc:"Set by coppice: the images of os-images.lock.yaml."`
}

// decodeValues checks the top level, and resolves what is not deferred.
func (c *Catalog) decodeValues() {
	eager, deferred := values.Fields(reflect.TypeFor[Values]()), values.Fields(reflect.TypeFor[Deferred]())
	root := c.resolver.Shallow()
	resolved := root.Pick()
	for _, key := range root.AllKeys() {
		_, isEager := eager[key]
		switch field, isDeferred := deferred[key]; {
		case isEager:
			resolved.Fields[key] = c.resolver.Value(key)
		case isDeferred && field.Type.Kind() == reflect.Map:
			if n := c.resolver.Shallow(key); !n.Absent() && n.Kind != values.Map {
				c.in.Problems.Reject(n, "Write its keys on the lines below it, indented.", "%s must be a map, not %s", key, n.Describe())
			}
		case !isDeferred:
			resolved.Fields[key] = root.Fields[key]
		}
	}
	values.Decoder{Problems: c.in.Problems, Unknown: func(path values.Path, n *values.Node) (bool, []string) {
		if len(path) > 1 && !isSecuritySetting(path) {
			return false, nil
		}
		if sylva.Knows(path...) {
			if !n.Absent() {
				sylva.Ignore(path, n, c.in.Problems)
			}
			return true, nil
		}
		if len(path) > 1 {
			return false, sylva.Keys(path[0])
		}
		others := slices.Clone(sylva.Keys())
		for key := range deferred {
			others = append(others, key)
		}
		return false, others
	}}.Decode(nil, resolved, &c.Values)
	c.checkValues(resolved)
}

// checkValues judges the top-level values that neither a unit nor the cluster's compiler does.
func (c *Catalog) checkValues(resolved *values.Node) {
	if at := resolved.At("cluster_domain"); !at.Absent() && (!cluster.IsHost(c.Values.Domain)) {
		c.in.Problems.Reject(at, "Write a domain such as sylva.example.net.", "cluster_domain is no domain")
	}
	if at := resolved.At("release_source"); !at.Absent() && !slices.Contains([]string{"oci", "git"}, c.Values.ReleaseSource) {
		c.in.Problems.Reject(at, "Choose from git and oci.", "release_source cannot be %s", at.Describe())
	}
	c.checkSalt()
	for _, key := range []string{"bootstrap_ip", "external_bootstrap_ip"} {
		if at := resolved.At("metal3", key); at.AsText() != "" && !cluster.IsAddress(at.Text) {
			c.in.Problems.Reject(at, "Write an address such as 192.0.2.9.", "metal3.%s is no IP address", key)
		} else if at.AsText() != "" && at.Text == c.Values.VirtualIP {
			c.in.Problems.Reject(at, "Give the API a free address.", "metal3.%s is also cluster_virtual_ip", key)
		}
	}
	if at := resolved.At("display_external_ip"); at.AsText() != "" && !at.Pos.BuiltIn() && !cluster.IsHost(at.Text) {
		c.in.Problems.Reject(at, "Write an address such as 192.0.2.2.", "display_external_ip is no address")
	}
	for _, path := range []values.Path{{"openstack", "storageClass", "name"}, {"os_image_server", "storage_class"}, {"os_image_server", "tls_secret"}} {
		if at := resolved.At(path...); at.AsText() != "" && !isName(at.Text) {
			c.in.Problems.Reject(at, "Use lower-case letters, digits, dots and dashes.", "%s cannot name an object", path)
		}
	}
	if at := resolved.At("os_image_server", "image"); at.AsText() != "" && !cluster.IsImage(at.Text) {
		c.in.Problems.Reject(at, "Write it as REGISTRY/NAME:TAG.", "os_image_server.image names no container image")
	}
	if at := resolved.At("oci_registry_extra_ca_certs"); at.AsText() != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(at.Text)) {
		c.in.Problems.Warnf(at.Pos, "Paste the PEM text.", "oci_registry_extra_ca_certs holds no certificate")
	}
	if at := resolved.At("capd_docker_host"); !at.Absent() && !strings.HasPrefix(c.Values.DockerHost, "unix:///") && !cluster.IsURL(c.Values.DockerHost, "tcp") {
		c.in.Problems.Reject(at, "Write unix:///var/run/docker.sock or tcp://HOST:PORT.", "capd_docker_host is no address of Docker")
	}
}
