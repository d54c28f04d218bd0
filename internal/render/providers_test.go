package render_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

func TestThePivotChangesOnlyWhoServesImages(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		c := management(t, infra, bootstrap, "")
		before, after := asYAML(t, clusterObjects(c.Bootstrap)...), asYAML(t, clusterObjects(c.Release)...)
		equal(t, "a URL names the bootstrap machine", strings.Contains(before, "url: https://192.0.2.9/"), infra == "capm3")
		equal(t, "the cluster unit", strings.ReplaceAll(before, "url: https://192.0.2.9/", "url: https://192.0.2.2/"), after)
	})
	for more, want := range map[string]string{
		"metal3: {bootstrap_ip: ''}":                     "https://203.0.113.254/",
		"metal3: {external_bootstrap_ip: '2001:db8::9'}": "https://[2001:db8::9]/",
		"cluster: {capm3: {image_provisioning_host: 'images.example.net:8080', image_provisioning_scheme: http}}": "http://192.0.2.9:8080/",
	} {
		contains(t, asYAML(t, clusterObjects(management(t, "capm3", "cabpr", more).Bootstrap)...), "url: "+want)
	}
}

func TestWhatReplacesNoMachine(t *testing.T) {
	const host = "cluster: {baremetal_hosts: {third: {bmh_metadata: {labels: {role: %s}}, bmh_spec: {bootMACAddress: '52:54:00:00:00:03', bmc: {address: 'redfish-virtualmedia://203.0.113.3'}}, %s}}}"
	for _, c := range []struct {
		name, infra, edit string
		// inPlace is set when a template is edited under its name.
		inPlace bool
	}{
		{"a host", "capm3", fmt.Sprintf(host, "worker", "ip_preallocations: {primary: 192.0.2.102}"), false},
		{"a host with disks", "capm3", fmt.Sprintf(host, "worker", "longhorn_disk_config: [{path: /var/longhorn/disks/sdb}]"), false},
		{"a host with a MAC address", "capm3", fmt.Sprintf(host, "worker", "interface_mappings: {nic1: {mac_address: '52:54:00:00:00:03'}}"), false},
		{"one more such host", "capm3", fmt.Sprintf(host, "control-plane", "interface_mappings: {nic1: {mac_address: '52:54:00:00:00:03'}}"), false},
		{"a host without one among them", "capm3", fmt.Sprintf(host, "control-plane", "interface_mappings: {nic1: {inspection_name: ens4}}"), true},
		{"a BMC password", "capm3", "cluster: {baremetal_host_default: {credentials: {password: new}}}", false},
		{"a wider range", "capm3", "cluster: {capm3: {networks: {primary: {end: 192.0.2.200}}}}", false},
		{"the image server", "capm3", "cluster: {capm3: {image_provisioning_host: images.example.net, image_provisioning_scheme: http}}", true},
		{"an image's file name", "capm3", "os_images: {ubuntu-rke2: {filename: other.raw}}", true},
		{"node reuse", "capm3", "cluster: {capm3: {nodeReuse: true}}", true},
		{"a cloud's password", "capo", "cluster: {capo: {clouds_yaml: {clouds: {capo_cloud: {auth: {password: new}}}}}}", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, after := management(t, c.infra, "cabpr", "").Release, management(t, c.infra, "cabpr", c.edit).Release
			equal(t, "the edit has an effect", asYAML(t, clusterObjects(before)...) != asYAML(t, clusterObjects(after)...), true)
			equal(t, "the pools", pools(t, after), pools(t, before))
			templates := func(r *release.Release) string {
				return asYAML(t, slices.DeleteFunc(clusterObjects(r), func(o *unstructured.Unstructured) bool { return !strings.HasSuffix(o.GetKind(), "Template") })...)
			}
			equal(t, "a template changes", templates(before) != templates(after), c.inPlace)
		})
	}
}

func TestWhatReplacesMachines(t *testing.T) {
	for edit, infra := range map[string]string{
		"cluster: {capm3: {dns_servers: [192.0.2.54]}}":                         "capm3",
		"cluster: {capm3: {networks: {primary: {gateway: 192.0.2.254}}}}":       "capm3",
		"cluster: {capm3: {networks: {primary: {subnet: 192.0.2.0/23}}}}":       "capm3",
		"cluster: {capm3: {default_network_settings: {mtu: 9000}}}":             "capm3",
		"os_images: {ubuntu-rke2: {image-format: qcow2}}":                       "capm3",
		"os_images: {ubuntu-rke2: {sha256: " + strings.Repeat("a", 64) + "}}":   "capm3",
		"os_images: {opensuse-rke2: {sha256: " + strings.Repeat("a", 64) + "}}": "capo",
		"openstack: {worker_affinity_policy: anti-affinity}":                    "capo",
	} {
		// Without a proxy, the subnets are in no node's files.
		const direct = "proxies: {http_proxy: '', https_proxy: ''}\n"
		if pools(t, management(t, infra, "cabpr", direct).Release) == pools(t, management(t, infra, "cabpr", direct+edit).Release) {
			t.Errorf("%s replaces nothing", edit)
		}
	}
}

func TestSecretsReachOnlySecrets(t *testing.T) {
	const secrets = `
proxies: {https_proxy: "http://user:marker@proxy.example.net"}
cluster:
  kube_vip: {bgp_lbs: {bgp_peers: "192.0.2.1:64500:marker:false"}}
  baremetal_host_default: {credentials: {username: marker, password: marker}}
  capo:
    cacert: marker
    clouds_yaml:
      clouds:
        capo_cloud:
          auth: {auth_url: "https://marker.example.net", username: marker, password: marker, project_name: marker, user_domain_name: marker, project_domain_name: marker}
          region_name: marker
          verify: true
`
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		site, warnings, err := tryWithSecrets(t, infra, bootstrap, "cluster: {kube_vip: {bgp_lbs: {bgp_as: 64501, bgp_routerinterface: eth0}}}", secrets)
		if err != nil {
			t.Fatal(err)
		}
		public := fmt.Sprint(warnings)
		for _, u := range slices.Concat(site.Management().Release.Units, site.Management().Bootstrap.Units) {
			public += asYAML(t, u.Objects...)
		}
		equal(t, "a secret shows", strings.Contains(public, "marker"), false)
	})
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ infra, bootstrap, edit, want string }{
		{"capd", "cabpk", "cluster: {kubelet_extra_args: {v: 'a b'}}", "cluster.kubelet_extra_args.v would not reach the program"},
		{"capd", "cabpk", "cluster: {etcd: {name: " + raw("{{x}}") + "}}", "cluster.etcd.name would not reach the program"},
		{"capd", "cabpk", "cluster: {additional_files: {/a: {content: x, encoding: gzip}}}", "encoding cannot work"},
		{"capd", "cabpk", "cluster: {cluster_pods_cidrs: [10.1.0.0/16, 10.2.0.0/16]}", "second range of its family"},
		{"capd", "cabpk", "cluster: {nodeDeletionTimeout: 500ms}", "is out of range"},
		{"capd", "cabpk", "registry_mirrors: {default_settings: {skip_verify: maybe}}", `skip_verify cannot be "maybe"`},
		{"capd", "cabpk", "registry_mirrors: {hosts_config: {a.io: [{mirror_url: 'http://m'}, {mirror_url: 'http://m'}]}}", "is listed twice"},
		{"capd", "cabpk", "cluster: {control_plane: {node_class: big}}", "names none of cluster.node_classes"},
		{"capd", "cabpk", "cluster: {node_classes: {generic: {kernel_cmdline: {hugepages: {enabled: true}}}}}", "does not implement"},
		{"capd", "cabpr", "cluster: {k8s_version: v1.34.3}", "is no RKE2 version"},
		{"capd", "cabpr", "cluster: {rke2: {nodeLabels: {node-role.kubernetes.io/worker: ''}}}", "the kubelet refuses to start"},
		{"capd", "cabpr", "cluster: {rke2: {additionalUserData: {config: {runcmd: [a]}}}}", "is dropped by the RKE2 provider"},
		{"capd", "cabpck", "cluster: {etcd: {a: b}}", "takes no arguments for etcd"},
		{"capd", "cabpck", "cluster: {ck8s: {users: [{name: a, lock_password: false}]}}", "Did you mean lock_passwd?"},
		{"capm3", "cabpk", "cluster_virtual_ip: 192.0.2.110", "holds cluster_virtual_ip"},
		{"capm3", "cabpk", "cluster: {capm3: {networks: {primary: {interface: bond0.14}}}}", "Did you mean bond0.13?"},
		{"capm3", "cabpk", "cluster: {capm3: {networks: {primary: {gateway: 10.0.0.1}}}}", "must be an address in the subnet"},
		{"capm3", "cabpk", "cluster: {baremetal_hosts: {second: {ip_preallocations: {primary: 192.0.2.101}}}}", "also the address of host first"},
		{"capm3", "cabpk", "cluster: {baremetal_hosts: {second: {ip_preallocations: {primary: 192.0.2.7}}}}", "outside the network's range"},
		{"capm3", "cabpk", "cluster: {baremetal_hosts: {second: {bmh_spec: {bootMACAddress: '52:54:00:00:00:01'}}}}", "is also that of host first"},
		{"capm3", "cabpk", "cluster: {baremetal_hosts: {second: {longhorn_disk_config: [{path: '/var/longhorn/disks/a b'}]}}}", "names no disk"},
		{"capm3", "cabpk", "cluster: {baremetal_hosts: {second: {bmh_metadata: {labels: {role: control-plane}}, interface_mappings: {nic2: {inspection_name: eth1}}}}}", "must name the card ens5"},
		{"capm3", "cabpk", "cluster: {capm3: {machine_image_url: 'https://example.net/a.raw'}}", "is set beside image_key or os_image_selector"},
		{"capm3", "cabpk", "cluster: {control_plane: {network_interfaces: {bond1: {type: bond, interfaces: [eno1]}, bond2: {type: bond, interfaces: [eno1]}, eno1: {type: phy}}}}", "is a member of another bond too"},
		{"capo", "cabpk", "os_images: {own: {openstack_glance_uuid: noble}}\ncluster: {control_plane: {capo: {image_key: own}}}", "openstack_glance_uuid is no UUID"},
		{"capo", "cabpk", "cluster: {capo: {network_id: private}}", "network_id is no UUID"},
		{"capo", "cabpk", "openstack: {floating_ip: ''}", "openstack.floating_ip must be an IP address"},
		{"capo", "cabpk", "openstack: {worker_affinity_policy: anti-afinity}", "Did you mean anti-affinity?"},
	} {
		_, _, err := try(t, c.infra, c.bootstrap, c.edit)
		contains(t, fmt.Sprint(err), c.want)
	}
}

func TestTheCombinationsGiveNoWarning(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		if _, warnings, err := try(t, infra, bootstrap, ""); err != nil || len(warnings) > 0 {
			t.Error(warnings, err)
		}
	})
}

func TestSylvasExamples(t *testing.T) {
	const dir = "../../../shared/sylva-environments"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("Sylva's examples are not in ../shared, beside the repository")
	}
	cloud := []string{
		"auth.auth_url", "auth.user_domain_name", "auth.project_domain_name", "auth.project_name", "auth.username", "auth.password",
		"region_name", "ssh_key_name", "network_id", "cluster_virtual_ip",
	}
	for name, blanks := range map[string][]string{
		"rke2-capm3-virt": nil, "kubeadm-capm3-virt": nil, "ck8s-capm3-virt": nil,
		"rke2-capd": {"cluster_virtual_ip"}, "rke2-capo": cloud, "kubeadm-capo": cloud, "rke2-capo-capm3": append(cloud, "flavor_name"),
		"rke2-capm3": {"passwd", "ssh_authorized_keys[0]", "my-server.credentials.password", "my-dell-server.bmh_spec.bmc.address", "my-hpe-server.bmh_spec.bootMACAddress"},
	} {
		_, _, err := render.Load(t.Context(), filepath.Join(dir, name), render.Options{Files: []string{filepath.Join(dir, "fill-in.yaml")}})
		if (err == nil) != (blanks == nil) {
			t.Errorf("%s: %v", name, err)
		}
		for _, blank := range blanks {
			contains(t, fmt.Sprint(err), blank+" is ")
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, infra := range infrastructures {
		b.Run(infra, func(b *testing.B) {
			c := management(b, infra, "cabpr", "")
			b.ReportAllocs()
			for b.Loop() {
				c.Variant(c.Values)
			}
		})
	}
}
