package catalog_test

import (
	"strings"
	"testing"
)

const proxyLine = "proxies: {https_proxy: 'http://proxy.example.net:3128', no_proxy: '192.0.2.0/24,192.0.3.0/24'}\n"

func TestControllersReachEveryAPIDirectlyAndNodesOnlyTheirOwn(t *testing.T) {
	const floating = "openstack: {external_network_id: 00000000-0000-4000-8000-000000000002, floating_ip: %s}\n"
	content := newSite(t, "capo", "cabpk", proxyLine)
	content["values.yaml"] += strings.Replace(floating, "%s", "203.0.113.50", 1)
	alone := asJSON(unit(t, mustLoad(t, content).Management().Release, "cluster"))
	content["workload-clusters/w/values.yaml"] += strings.Replace(floating, "%s", "203.0.113.60", 1)
	s := mustLoad(t, content)
	for _, name := range []string{"capi", "flux-system"} {
		got := asJSON(unit(t, s.Management().Release, name))
		if !strings.Contains(got, "203.0.113.50") || !strings.Contains(got, "203.0.113.60") || strings.Contains(got, "192.0.3.10") {
			t.Errorf("%s should list both floating addresses, and none that a range covers:\n%s", name, got)
		}
	}
	if asJSON(unit(t, s.Management().Release, "cluster")) != alone {
		t.Error("the management cluster's machines depend on a workload cluster's address")
	}
	for i, want := range []string{"203.0.113.50", "203.0.113.60"} {
		if got := s.Clusters[i].Value("cluster", "proxies", "no_proxy").AsText(); !strings.Contains(got, want) || strings.Count(got, "203.0.113.") != 1 {
			t.Errorf("the nodes of %s have %s", s.Clusters[i].Name, got)
		}
	}
}

func TestABareMetalWorkloadClustersAPIIsReachedDirectly(t *testing.T) {
	s := mustLoad(t, newSite(t, "capm3", "cabpk", "proxies: {https_proxy: 'http://proxy.example.net:3128'}\n"))
	if got := asJSON(unit(t, s.Management().Release, "capi")); !strings.Contains(got, "192.0.3.10") {
		t.Errorf("got %s", got)
	}
}

func TestASubnetThatOnlyTheCloudKnowsIsAskedFor(t *testing.T) {
	s, got := load(t, newSite(t, "capo", "cabpk", "proxies: {https_proxy: 'http://proxy.example.net:3128'}\n"))
	if !strings.Contains(got, "warning: no range in no_proxy covers cluster_virtual_ip") {
		t.Fatalf("got %q", got)
	}
	if got := s.Management().Value("cluster", "proxies", "no_proxy").AsText(); !strings.Contains(got, "192.0.2.10") {
		t.Errorf("the nodes have %s", got)
	}
}
