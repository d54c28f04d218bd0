package fleet

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
)

// metalValues has three control-plane hosts and three workers' hosts, of which one is spare.
func metalValues() string {
	text := `
cluster_virtual_ip: 192.0.2.2
os_images:
  image: {uri: "https://images.example.net/a.raw", filename: a.raw, image-format: raw, sha256: ` + strings.Repeat("a", 64) + `}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3}
  capm3:
    image_key: image
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.19, interface: eth0}
  control_plane:
    rolloutStrategy: {rollingUpdate: {maxSurge: 0}}
    capm3: {hostSelector: {matchLabels: {role: control-plane}}}
    network_interfaces: {eth0: {type: phy}}
  machine_deployment_default:
    capm3: {hostSelector: {matchLabels: {role: worker}}}
    network_interfaces: {eth0: {type: phy}}
  machine_deployments:
    md0: {replicas: 1}
    md1: {replicas: 1}
  baremetal_host_default:
    credentials: {username: admin, password: first}
  baremetal_hosts:
`
	for i := range 6 {
		text += fmt.Sprintf("    host%d: {bmh_metadata: {labels: {role: %s}}, bmh_spec: {bootMACAddress: \"52:54:00:00:00:0%[1]d\", bmc: {address: \"redfish-virtualmedia://203.0.113.%[1]d/1\"}}}\n",
			i, []string{"control-plane", "worker"}[i/3])
	}
	return text
}

var bootstrapProviders = map[string]string{
	"cabpk":  "",
	"cabpr":  "cluster.capi_providers.bootstrap_provider=cabpr cluster.k8s_version=v1.34.3+rke2r1 ",
	"cabpck": "cluster.capi_providers.bootstrap_provider=cabpck ",
}

func TestBareMetal(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const (
		surging = "cluster.machine_deployment_default.machine_deployment_spec.strategy.rollingUpdate.maxSurge=1 " +
			"cluster.machine_deployment_default.machine_deployment_spec.strategy.rollingUpdate.maxUnavailable=0 "
		rollOne = "cluster.machine_deployments.md0.kubelet_extra_args.v=2"
		host    = "cluster.baremetal_hosts.host"
	)
	all := func(cause string) string {
		return fmt.Sprintf("control-plane replace 3/0/0 %[1]s; md0 replace 1/0/0 %[1]s; md1 replace 1/0/0 %[1]s", cause)
	}
	for provider, base := range bootstrapProviders {
		for _, tc := range []struct{ name, both, edit, want, blockers string }{
			{"a new server", "", host + "6.bmh_spec.bootMACAddress=52:54:00:00:00:06 " + host + "6.bmh_spec.bmc.address=redfish-virtualmedia://203.0.113.6/1", "", ""},
			{"a new BMC password", "", "cluster.baremetal_host_default.credentials.password=second", "", ""},
			{"another image server", "", "cluster.capm3.image_provisioning_host=192.0.2.99", "control-plane update 0/0/0; md0 update 0/0/0; md1 update 0/0/0", ""},
			{"an ingress controller, which moves the image server to another port", "", "units.ingress-nginx.enabled=true", "control-plane update 0/0/0; md0 update 0/0/0; md1 update 0/0/0", ""},
			{"another build of the image", "", "os_images.image.sha256=" + strings.Repeat("b", 64), all("os_images.image.sha256"), ""},
			{"a name server", "", "cluster.capm3.dns_servers={192.0.2.53}", all("cluster.capm3.dns_servers"), ""},
			{"a command", "", "cluster.additional_commands.pre_bootstrap_commands={date}", all("cluster.additional_commands.pre_bootstrap_commands"), ""},
			{"a surge onto the spare", surging, rollOne, "md0 replace 1/0/0 cluster.machine_deployments.md0.kubelet_extra_args.v", ""},
			{"two surges and one spare", surging, "cluster.machine_deployment_default.kubelet_extra_args.v=2", "*", "no-free-host"},
			{"a surge with no spare", "cluster.control_plane.rolloutStrategy=null ", "cluster.control_plane.kubelet_extra_args.v=2", "*", "no-free-host"},
			{"a surge with no address", surging + "cluster.capm3.networks.primary.end=192.0.2.14 ", rollOne, "*", "no-free-address"},
			{"growing onto the spare", "", "cluster.machine_deployments.md0.replicas=2", "md0 scale 0/1/0", ""},
			{"growing past the spare", "", "cluster.machine_deployments.md0.replicas=3", "md0 scale 0/2/0", "no-free-host"},
			{"removing the spare", "", host + "5=null", "", ""},
			{"removing a host in use", "", host + "0=null", "", "host-in-use"},
			{"another MAC address", "", host + "0.bmh_spec.bootMACAddress=52:54:00:00:00:99", "", "immutable"},
			{"another API address", "", "cluster_virtual_ip=192.0.2.3", "*", "immutable"},
			{"surge 0 with one machine", "", "cluster.control_plane_replicas=1", "*", "rollout-strategy"},
		} {
			t.Run(provider+"/"+tc.name, func(t *testing.T) {
				c := offline(t, load(t, dir, base+tc.both), load(t, dir, base+tc.both+tc.edit), "").Clusters[0]
				if got := brief(c); got != tc.want && tc.want != "*" || codes(c) != tc.blockers || !c.Changes() {
					t.Errorf("got  %s %v\nwant %s %s", got, c.Blockers, tc.want, tc.blockers)
				}
			})
		}
		t.Run(provider+"/the pivot moves the image server and replaces nothing", func(t *testing.T) {
			p, err := Pivot(Options{Site: load(t, dir, base+"metal3.bootstrap_ip=192.0.2.9")})
			if err != nil {
				t.Fatal(err)
			}
			if c := p.Clusters[0]; p.Disrupts() || len(c.Blockers) > 0 || c.Pools[0].Action != plan.Update || len(c.Units) != 1 {
				t.Errorf("got %+v", c)
			}
		})
	}
}

func TestSpareHostsAreCounted(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const strategy = "cluster.machine_deployments.md0.machine_deployment_spec.strategy.rollingUpdate."
	pools := offline(t, load(t, dir, ""), load(t, dir, strategy+"maxSurge=1 "+strategy+"maxUnavailable=0 cluster.kubelet_extra_args.v=2"), "").Clusters[0].Pools
	var got []string
	for _, p := range pools {
		got = append(got, fmt.Sprint(p.DownAtOnce, *p.Hosts))
	}
	if want := "[1 {0 0} 0 {1 1} 1 {0 1}]"; fmt.Sprint(got) != want {
		t.Errorf("down at once, and hosts needed and free: got %v, want %s", got, want)
	}
}

func TestOpenStack(t *testing.T) {
	dir := files{"values.yaml": `
cluster_virtual_ip: 192.0.2.2
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capo}
  capo:
    image_name: node
    flavor_name: large
    network_id: 00000000-0000-4000-8000-000000000001
    clouds_yaml:
      clouds:
        capo_cloud:
          region_name: one
          auth: {auth_url: "https://keystone.example.net/v3", username: user, password: first, project_name: project, user_domain_name: Default, project_domain_name: Default}
  machine_deployments:
    md0: {replicas: 2}
`}.write(t)
	const md0 = "cluster.machine_deployments.md0.capo."
	for provider, base := range bootstrapProviders {
		for _, tc := range []struct{ edit, want, blockers string }{
			{"cluster.capo.clouds_yaml.clouds.capo_cloud.auth.password=second", "", ""},
			{"cluster.capo.clouds_yaml.clouds.capo_cloud.auth.project_name=other", "control-plane unknown 0/0/0; md0 unknown 0/0/0", ""},
			{"cluster.capo.clouds_yaml.clouds.capo_cloud.region_name=two", "control-plane unknown 0/0/0; md0 unknown 0/0/0", ""},
			{"cluster.capo.control_plane_az={a,b}", "", ""},
			{md0 + "flavor_name=small", "md0 replace 2/0/0 " + md0 + "flavor_name", ""},
			{md0 + "failure_domain=b", "md0 replace 2/0/0 " + md0 + "failure_domain", ""},
			{"cluster.capo.resources_tag=other", "*", "immutable"},
			{"cluster.capo.network_id=00000000-0000-4000-8000-000000000002", "*", "immutable"},
		} {
			c := offline(t, load(t, dir, base), load(t, dir, base+tc.edit), "").Clusters[0]
			if got := brief(c); got != tc.want && tc.want != "*" || codes(c) != tc.blockers || !c.Changes() {
				t.Errorf("%s, %s:\ngot  %s %v\nwant %s %s", provider, tc.edit, got, c.Blockers, tc.want, tc.blockers)
			}
		}
	}
}

func TestAServerInTwoClustersIsReported(t *testing.T) {
	own := strings.ReplaceAll(metalValues(), "203.0.113.", "198.51.100.")
	for edge, want := range map[string]bool{own: false, strings.Replace(own, "198.51.100.4", "203.0.113.0", 1): true} {
		dir := files{"values.yaml": metalValues(), "workload-clusters/edge/values.yaml": edge}.write(t)
		_, warnings, err := render.Load(t.Context(), dir, render.Options{})
		if got := strings.Contains(fmt.Sprint(warnings), "host4 of edge has the BMC of a host of management-cluster"); got != want || err != nil {
			t.Errorf("got %v and %v, want a warning: %t", warnings, err, want)
		}
	}
}
