package cluster

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

var versionPattern = regexp.MustCompile(`^v1\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})([-+][0-9A-Za-z][0-9A-Za-z.-]*)?$`)

// check judges the values that do not depend on a provider or a pool.
func (b *Build) check() {
	root, s := b.Root(), &b.Spec
	// The control plane's name must fit in a label.
	longest := validation.DNS1123LabelMaxLength - len("-"+release.ControlPlanePool)
	if len(validation.IsDNS1123Label(s.Name)) > 0 || len(s.Name) > longest {
		root.At("name").Rejectf("Use lower-case letters, digits and dashes, at most 49.", "cannot name a cluster")
	}
	if versionPattern.MatchString("v" + s.KubernetesVersion) {
		s.KubernetesVersion = "v" + s.KubernetesVersion
	}
	if at := root.At("k8s_version"); s.KubernetesVersion == "" {
		at.Rejectf("Pin a full version, such as v1.34.3. It has no default, since a new default would replace machines.", "is missing")
	} else if !versionPattern.MatchString(s.KubernetesVersion) {
		at.Rejectf("Write a full version, such as v1.34.3.", "cannot be %s", at.Node.Describe())
	}
	if s.ControlPlaneReplicas < 1 {
		root.At("control_plane_replicas").Rejectf("Use 1, 3 or 5.", "must be at least 1")
	}
	if s.VirtualIP != "" {
		root.At("cluster_virtual_ip").CheckAddress(s.VirtualIP)
	}
	b.checkRanges()
	for i, name := range s.ExtraSANs {
		if !IsHost(strings.TrimPrefix(name, "*.")) {
			root.At("cluster_api_cert_extra_SANs").Item(i).Rejectf("Write a host name or an address.", "is neither a host name nor an address")
		}
		// kubeadm refuses capitals and a final dot, and only does so on the node.
		s.ExtraSANs[i] = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	for key, address := range map[string]values.Text{"http_proxy": s.Proxies.HTTP, "https_proxy": s.Proxies.HTTPS} {
		if address.Value != "" && !IsURL(address.Value, "http", "https", "socks5") {
			root.At("proxies", key).Rejectf("Write it as http://host:port, and percent-encode a password's special characters.", "is no proxy URL")
		}
	}
	if strings.ContainsFunc(s.Proxies.NoProxy.Value, isOdd) {
		root.At("proxies", "no_proxy").Rejectf("Write its entries on one line.", "holds a line break or a control character")
	}
	if s.NTP.Enabled && len(s.NTP.Servers) == 0 {
		root.At("ntp", "servers").Rejectf("List the servers, or set ntp.enabled to false.", "is empty while NTP is enabled")
	}
	for i, server := range s.NTP.Servers {
		if !IsHost(server) {
			root.At("ntp", "servers").Item(i).Rejectf("Write a host name or an address.", "is neither a host name nor an address")
		}
	}
	CheckArguments(root.At("etcd"), s.Etcd)
	if s.PublicIP != "" {
		root.At("cluster_public_ip").CheckAddress(s.PublicIP)
	}
	if s.ConfigFormat != "" {
		root.At("agent_config_format").Choose(s.ConfigFormat, "cloud-config")
	}
	for name, class := range s.Classes {
		checkCommands(root.At("node_classes", name), class.Commands)
		CheckArguments(root.At("node_classes", name, "kubelet_extra_args"), class.KubeletArgs)
	}
	b.warnOfForeignKeys()
	if hasPlaceholder(root.Node) {
		rejectPlaceholders(root)
	}
}

var argumentName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// CheckArguments judges a map of command-line arguments. They reach the program
// through cloud-init's Jinja and then a line that is split into words, and no
// quoting survives both on every provider.
func CheckArguments(at Place, arguments map[string]string) {
	for name, value := range arguments {
		if !argumentName.MatchString(name) {
			at.At(name).Rejectf("Write the name without its leading dashes.", "is no argument's name")
		} else if hasJinja(value) || strings.ContainsAny(value, ` "'\`+"`$") || strings.ContainsFunc(value, isOdd) {
			at.At(name).Rejectf("Write it as one word, without quotes, backslashes, $ or {{.", "would not reach the program as it is written")
		}
	}
}
