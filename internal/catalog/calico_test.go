package catalog_test

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestCalicoRunsOnEveryNewNodeAndOnNoneThatIsDrained(t *testing.T) {
	for bootstrap, taint := range map[string]string{
		"cabpk":  "cluster.control_plane.kubeadm.nodeRegistration.taints[0].key=example.net/own cluster.control_plane.kubeadm.nodeRegistration.taints[0].effect=NoSchedule",
		"cabpr":  `cluster.control_plane.rke2.nodeTaints.example\.net/own=NoExecute`,
		"cabpck": `cluster.node_classes.own.nodeTaints.example\.net/own=a:NoSchedule cluster.machine_deployments.md0.node_class=own`,
	} {
		c := mustLoad(t, newSite(t, "capo", bootstrap, ""), strings.Fields(taint)...).Management()
		for _, path := range []string{"tolerations", "installation.typhaDeployment.spec.template.spec.tolerations"} {
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(field(t, unit(t, c.Release, "calico"), "HelmRelease", "spec.values."+path)), &tolerations); err != nil {
				t.Fatal(err)
			}
			tolerated := map[string]bool{}
			for _, toleration := range tolerations {
				tolerated[toleration.Key] = true
			}
			// An empty key stands for every taint.
			for key, want := range map[string]bool{
				"": false, corev1.TaintNodeUnschedulable: false, corev1.TaintNodeNotReady: true, corev1.TaintNodeNetworkUnavailable: true,
				"node.cloudprovider.kubernetes.io/uninitialized": true, "node-role.kubernetes.io/control-plane": true, "example.net/own": true,
			} {
				if tolerated[key] != want {
					t.Errorf("%s, %s: %q is tolerated: %t", bootstrap, path, key, !want)
				}
			}
		}
	}
}

func TestYourOwnTolerationsForCalicoWin(t *testing.T) {
	r := mustLoad(t, files{"values.yaml": "calico_helm_values: {tolerations: [{key: own}]}"}).Management().Release
	if got := field(t, unit(t, r, "calico"), "HelmRelease", "spec.values"); !strings.Contains(got, `"tolerations":[{"key":"own"}]`) || strings.Contains(got, "null") {
		t.Errorf("got %s", got)
	}
}

func TestCalicosMTUFitsThePrimaryNetworkOfEveryPool(t *testing.T) {
	const (
		jumbo = "cluster.capm3.default_network_settings.mtu=9000 "
		vlan  = "cluster.control_plane.network_interfaces.eno1.vlans[0].id=13 cluster.control_plane.network_interfaces.eno1.vlans[0].mtu=1400 " +
			"cluster.control_plane.capm3.networks.primary.interface=eno1.13"
	)
	for _, c := range []struct{ infrastructure, sets, want string }{
		{"capm3", "", "1450"},
		{"capm3", jumbo, "8950"},
		{"capm3", jumbo + vlan, "1350"},
		{"capm3", jumbo + "cluster.machine_deployments.md0.network_interfaces.eno1.mtu=2000", "1950"},
		{"capm3", "cluster.cluster_pods_cidrs={100.72.0.0/16,fd00::/56} cluster.cluster_services_cidrs={100.73.0.0/16,fd01::/112}", "1430"},
		{"capm3", "calico_helm_values.defaultFelixConfiguration.wireguardEnabled=true", "1440"},
		{"capm3", "calico_helm_values.installation.calicoNetwork.mtu=1300", "1300"},
		{"capo", "", "null"},
	} {
		r := mustLoad(t, newSite(t, c.infrastructure, "cabpk", ""), strings.Fields(c.sets)...).Management().Release
		if got := field(t, unit(t, r, "calico"), "HelmRelease", "spec.values.installation.calicoNetwork.mtu"); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.infrastructure, c.sets, got, c.want)
		}
	}
}

func TestFluxLeavesWhatCalicosOperatorWritesAndWaitsForItsVersion(t *testing.T) {
	calico := func(path string, sets ...string) string {
		return field(t, unit(t, mustLoad(t, files{"values.yaml": ""}, sets...).Management().Release, "calico"), "HelmRelease", "spec."+path)
	}
	for _, path := range []string{"/spec/kubernetesProvider", "/spec/calicoNetwork/ipPools"} {
		if got := calico("driftDetection.ignore"); !strings.Contains(got, path) {
			t.Errorf("%s is not in %s", path, got)
		}
	}
	if got := calico("healthCheckExprs", "units.calico.version=3.32.1"); !strings.Contains(got, "calicoVersion == 'v3.32.1'") {
		t.Errorf("got %s", got)
	}
	// With these, the operator would report another version, and the wait would have no end.
	for _, set := range []string{"units.calico.version=3.x", "calico_helm_values.tigeraOperator.version=v1.41.0", "units.calico.helmrelease_spec.chart.spec.version=v3.32.1"} {
		if got := calico("healthCheckExprs", set); got != "null" {
			t.Errorf("%s: got %s", set, got)
		}
	}
}
