package fleet

import (
	"testing"

	"coppice.dev/coppice/internal/osimage/imagetest"
)

func TestANewClusterBehindTheProxyNeedsTheManagementClusterApplied(t *testing.T) {
	cloud := func(address string) string { return "cluster_virtual_ip: " + address + onOpenStack }
	const proxy = `proxies: {https_proxy: "http://proxy.example.net:3128", no_proxy: .example.net}`
	for _, c := range []struct {
		name, secrets, values, address, selected, want string
	}{
		{"a public address", "{}", proxy, "192.0.2.2", "edge", "behind-proxy"},
		{"a secret no_proxy", proxy, "", "192.0.2.2", "edge", "behind-proxy"},
		{"both clusters", "{}", proxy, "192.0.2.2", "edge management-cluster", ""},
		{"a private address", "{}", proxy, "10.0.0.2", "edge", ""},
		{"no proxy", "{}", "", "192.0.2.2", "edge", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			site := files{"values.yaml": cloud("192.0.2.20") + c.values, "secrets.yaml": c.secrets}
			old := load(t, site.write(t), "")
			site["workload-clusters/edge/values.yaml"] = cloud(c.address)
			if got := codes(*offline(t, old, load(t, site.write(t), ""), c.selected).Cluster("edge")); got != c.want {
				t.Errorf("got the blockers %q, want %q", got, c.want)
			}
		})
	}
}

func TestPreflightRefusesNewDockerMachinesThatCannotBoot(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	dir := files{
		"coppice.yaml": "registry: {plain_http: true, push: '" + imagetest.NewRegistry(t).Host + "'}",
		"values.yaml":  "ntp: {enabled: true, servers: [ntp.example.net]}\ncluster: {k8s_version: v1.34.3, machine_deployments: {md0: {replicas: 2}}}",
	}.write(t)
	site := load(t, dir, "")
	for edit, want := range map[string]string{
		"cluster.machine_deployments.md0.replicas=3": "keeps a real Docker machine from booting",
		"cluster.kubelet_extra_args.v=2":             "keeps a real Docker machine from booting",
		"cluster.machine_deployments.md0.replicas=1": "",
		"ntp.enabled=false":                          "",
	} {
		edited := load(t, dir, edit)
		expectPreflight(t, edit, Preflight(t.Context(), edited, &offline(t, site, edited, "").Plan, nil), want)
	}
}
