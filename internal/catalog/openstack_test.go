package catalog_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestOctaviaIsOnlyUsedWhenAskedFor(t *testing.T) {
	const own = "units.openstack-cloud-controller.helmrelease_spec.values.enabledControllers={cloud-node,service}"
	for sets, want := range map[string]bool{"": false, "openstack.octavia=true": true, own: true} {
		content := newSite(t, "capo", "cabpk", "")
		delete(content, "workload-clusters/w/values.yaml")
		delete(content, "workload-clusters/w/secrets.yaml")
		s := mustLoad(t, content, strings.Fields(sets)...)
		controllers := field(t, unit(t, s.Management().Bootstrap, "openstack-cloud-controller"), "HelmRelease", "spec.values.enabledControllers")
		if strings.Contains(controllers, `"service"`) != want || !strings.Contains(checkSecrets(t, s), fmt.Sprintf("[LoadBalancer]\nenabled = %t", want)) {
			t.Errorf("%q: the controllers are %s, or cloud.conf disagrees with %t", sets, controllers, want)
		}
	}
}

func TestOpenStackOpensOnlyThePortsThatAreAskedFor(t *testing.T) {
	const web = "80 IPv4 any, 443 IPv4 any"
	var machines string
	for line, want := range map[string]string{
		"": web,
		"ssh_allowed_cidrs: ['2001:db8::/32', '198.51.100.0/24', '198.51.100.0/24']": "22 IPv4 198.51.100.0/24, 22 IPv6 2001:db8::/32, " + web,
		"ssh_allowed_cidrs: ['0.0.0.0/0', '::/0']":                                   "22 IPv4 any, 22 IPv6 any, " + web,
		"http_allowed_cidrs: ['203.0.113.0/24']":                                     "80 IPv4 203.0.113.0/24, 443 IPv4 203.0.113.0/24",
		"http_allowed_cidrs: []":                                                     "",
	} {
		content := newSite(t, "capo", "cabpk", "")
		content["values.yaml"] = strings.Replace(content["values.yaml"], "  capo:\n", "  capo:\n    "+line+"\n", 1)
		u := unit(t, mustLoad(t, content).Management().Release, "cluster")
		var rules []struct {
			Name, EtherType, RemoteIPPrefix string
			PortRangeMin                    int
		}
		if err := json.Unmarshal([]byte(field(t, u, "OpenStackCluster", "spec.managedSecurityGroups.allNodesSecurityGroupRules")), &rules); err != nil {
			t.Fatal(err)
		}
		var open []string
		names := map[string]bool{}
		for _, r := range rules {
			names[r.Name] = true
			if r.PortRangeMin > 0 {
				open = append(open, fmt.Sprint(r.PortRangeMin, " ", r.EtherType, " ", map[bool]string{true: "any"}[r.RemoteIPPrefix == ""], r.RemoteIPPrefix))
			}
		}
		if got := strings.Join(open, ", "); got != want || len(names) != len(rules) {
			t.Errorf("%q: got %s under %d names, want %s", line, got, len(names), want)
		}
		recipe := field(t, u, "KubeadmControlPlane", "spec") + field(t, u, "MachineDeployment", "spec")
		if machines != "" && recipe != machines {
			t.Errorf("%q changes the machines", line)
		}
		machines = recipe
	}
	for value, want := range map[string]string{"198.51.100.7": "is no range", "198.51.100.7/24": "198.51.100.7/32 for that address alone"} {
		if _, got := load(t, newSite(t, "capo", "cabpk", ""), "cluster.capo.ssh_allowed_cidrs={"+value+"}"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q", value, got)
		}
	}
}
