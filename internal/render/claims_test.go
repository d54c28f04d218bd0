package render_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

func TestWhatTwoClustersShareIsAWarning(t *testing.T) {
	metal := string(must(os.ReadFile("testdata/sites/capm3.yaml")))
	const rest = "  k8s_version: v1.34.3\n  machine_deployments:\n    md0:\n      replicas: 1\n"
	metal = strings.Replace(metal, "  machine_deployments:\n    md0:\n", rest, 1)
	// With all of these replaced, the two clusters share nothing.
	apart := map[string]string{"192.0.2.1": "192.0.2.2", "2001:db8:": "2001:db9:", "203.0.113.": "198.51.100.", "52:54:00": "52:54:01"}
	for _, c := range []struct{ shared, address, want string }{
		{"", "192.0.2.3", ""},
		{"", "192.0.2.2", "cluster.cluster_virtual_ip of edge gives an address that management-cluster has too, from values.yaml:1"},
		{"", "192.0.2.110", "cluster.cluster_virtual_ip of edge gives an address that management-cluster has too"},
		{"2001:db8:", "192.0.2.3", "cluster.capm3.networks.storage.start of edge gives an address"},
		{"203.0.113.", "192.0.2.3", "the host first of edge has the BMC of a host of management-cluster"},
		{"52:54:00", "192.0.2.3", "the host first of edge has the MAC address of a host of management-cluster"},
	} {
		edge := strings.Replace(metal, "os_image_server: {ephemeral: true}", "", 1)
		for old, other := range apart {
			if old != c.shared {
				edge = strings.ReplaceAll(edge, old, other)
			}
		}
		edge = strings.Replace(edge, "gateway: 192.0.2.2,", "gateway: 192.0.2.1,", 1)
		_, warnings, err := render.Load(t.Context(), writeFiles(t, map[string]string{
			"values.yaml":                        "cluster_virtual_ip: 192.0.2.2\n" + metal,
			"workload-clusters/edge/values.yaml": "cluster_virtual_ip: " + c.address + "\n" + edge,
		}), render.Options{})
		if got := values.Mistakes(warnings).Error(); err != nil || len(warnings) != min(len(c.want), 1) || !strings.Contains(got, c.want) {
			t.Errorf("got %s %v\nwant only %s", got, err, c.want)
		}
	}
}

// The Docker provider reads any other part of cloud-init's configuration as JSON, and fails.
func TestOnlyFilesAndCommandsBootOnDocker(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		err := management(t, infra, bootstrap, "").Unbootable
		if infra != "capd" {
			equal(t, "the reason", err, nil)
			return
		}
		users := map[string]string{"cabpk": "kubeadm.users", "cabpr": "rke2.additionalUserData.config", "cabpck": "ck8s.users"}[bootstrap]
		contains(t, fmt.Sprint(err), "cluster.ntp.enabled keeps a real Docker machine from booting", "cluster."+users+" keeps")
		section, _, _ := strings.Cut(users, ".")
		equal(t, "the reason, without them", management(t, infra, bootstrap, "ntp: {enabled: false}\ncluster: {"+section+": null}").Unbootable, nil)
	})
}
