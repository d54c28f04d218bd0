package fleet

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/render"
)

// metalEdge is a bare-metal cluster that shares nothing with metalValues, or with another n.
func metalEdge(n int) string {
	return strings.NewReplacer("203.0.113.", fmt.Sprintf("10.0.%d.", n), "52:54:00:00:00", fmt.Sprintf("52:54:00:00:a%d", n), "192.0.2.", fmt.Sprintf("10.1.%d.", n)).Replace(metalValues())
}

func spareHost(bmc, mac string) string {
	return fmt.Sprintf("    spare: {bmh_spec: {bootMACAddress: %q, bmc: {address: %q}}}\n", mac, bmc)
}

func (f files) with(more files) files {
	joined := maps.Clone(f)
	maps.Copy(joined, more)
	return joined
}

func (f files) site(t *testing.T) *render.Site {
	t.Helper()
	return load(t, f.write(t), "")
}

const edgeA, edgeB = "workload-clusters/a/values.yaml", "workload-clusters/b/values.yaml"

func TestAServerOfAnotherClusterIsABlockerHoweverItIsSpelt(t *testing.T) {
	const bmc, mac, free = "redfish://bmc.example.net/redfish/v1/Systems/1", "02:00:00:00:00:aa", "02:00:00:00:00:bb"
	old := files{"values.yaml": metalValues(), edgeA: metalEdge(1) + spareHost(bmc, mac), edgeB: metalEdge(2)}
	before := old.site(t)
	for _, tc := range []struct{ bmc, mac, settings, want string }{
		{bmc, free, "", "host-in-use"},
		{"idrac-virtualmedia+https://BMC.example.net:443/redfish/v1/systems/1/", free, "", "host-in-use"},
		{"ipmi://bmc.example.net:623", free, "", "host-in-use"},
		{"bmc.example.net", free, "", "host-in-use"},
		{"redfish://other.example.net/1", strings.ToUpper(mac), "", "host-in-use"},
		{"redfish://bmc.example.net/redfish/v1/Systems/10", free, "", ""},
		{"ipmi://bmc.example.net:6230", free, "", ""},
		{bmc, mac, "separate_networks: {north: [a], south: [b]}", ""},
		{bmc, mac, "separate_networks: {north: [a, b]}", "host-in-use"},
		{bmc, mac, "separate_networks: {north: [a]}", "host-in-use"},
		{bmc, mac, "separate_networks: {south: [b]}", "host-in-use"},
	} {
		// The site has moved the server, so only the old side knows that a has it.
		after := old.with(files{edgeA: metalEdge(1), edgeB: metalEdge(2) + spareHost(tc.bmc, tc.mac), "coppice.yaml": tc.settings}).site(t)
		for _, only := range []string{"", "b"} {
			if r := offline(t, before, after, only); codes(*r.Cluster("b")) != tc.want || r.Summary.Blockers > 1 {
				t.Errorf("%+v, --cluster %q: got %+v", tc, only, r.Cluster("b").Blockers)
			}
		}
	}
}

// onOpenStack is a cluster that lacks only its address.
const onOpenStack = `
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capo}
  capo:
    image_name: disk
    ssh_key_name: operators
    network_id: 00000000-0000-4000-8000-000000000001
    clouds_yaml: {clouds: {capo_cloud: {auth: {auth_url: "https://cloud.example.net/v3", application_credential_id: id, application_credential_secret: made-up}}}}
`

func TestARenamedOrCopiedDirectoryIsABlockerWithEveryProvider(t *testing.T) {
	const cloud = "\ncluster_virtual_ip: 192.0.2.%d" + onOpenStack
	const named = "  name: brest\n"
	hostless, _, _ := strings.Cut(metalEdge(1), "  baremetal_hosts:")
	for _, tc := range []struct{ name, management, edge, renamed, copied string }{
		{"OpenStack", fmt.Sprintf(cloud, 2), fmt.Sprintf(cloud, 3), "address-in-use", "address-in-use"},
		{"OpenStack, named", fmt.Sprintf(cloud, 2), fmt.Sprintf(cloud, 3) + named, "address-in-use", ""},
		{"bare metal", metalValues(), metalEdge(1), "host-in-use", "host-in-use"},
		{"bare metal with someone else's hosts", metalValues(), hostless, "address-in-use", "address-in-use"},
		{"Docker, named", dockerValues, dockerValues + named, "address-in-use", ""},
		{"Docker, which gives each name its own address", dockerValues, dockerValues, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			old := files{"values.yaml": tc.management, edgeA: tc.edge}
			before := old.site(t)
			if r := offline(t, before, files{"values.yaml": tc.management, edgeB: tc.edge}.site(t), "b"); codes(*r.Cluster("b")) != tc.renamed {
				t.Errorf("renamed: got %v", r.Cluster("b").Blockers)
			}
			if strings.HasSuffix(tc.edge, named) {
				return // a site with one name twice does not render
			}
			if r := offline(t, before, old.with(files{edgeB: tc.edge}).site(t), ""); codes(*r.Cluster("b")) != tc.copied || codes(*r.Cluster("a")) != "" {
				t.Errorf("copied: got %v, and for the original %v", r.Cluster("b").Blockers, r.Cluster("a").Blockers)
			}
		})
	}
}

func TestTwoNewClustersCannotShareAServer(t *testing.T) {
	old := files{"values.yaml": metalValues()}
	r := offline(t, old.site(t), old.with(files{edgeA: metalEdge(1), edgeB: metalEdge(1)}).site(t), "")
	if codes(*r.Cluster("a")) != "host-in-use" || codes(*r.Cluster("b")) != "host-in-use" {
		t.Errorf("got %+v", r.Summary)
	}
}
