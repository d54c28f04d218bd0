package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/render"
)

// metalSite takes the metadata of one place, on line 2.
const metalSite = `_internal:
  marks: &marks {%s: {%q: %q}}
cluster_virtual_ip: 192.0.2.10
os_image_server: {ephemeral: true}
os_images:
  ubuntu: {uri: "https://images.example.net/u.raw", sha256: %s, image-format: raw, os: ubuntu, k8s-flavor: kubeadm, k8s-version: 1.34.3}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpk}
  control_plane_replicas: 1
  capm3:
    os_image_selector: {os: ubuntu}
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.20, end: 192.0.2.29, interface: eno1}
  control_plane: {network_interfaces: {eno1: {type: phy}}, <control plane>}
  machine_deployment_default: {network_interfaces: {eno1: {type: phy}}, <every pool>}
  machine_deployments: {workers: {<a pool>replicas: 0}}
  baremetal_host_default: {<every host>}
  baremetal_hosts:
    server:
      {<a host>bmh_spec: {bootMACAddress: "02:00:00:00:00:10", bmc: {credentialsName: bmc, address: "redfish-virtualmedia://198.51.100.10/redfish/v1/Systems/1"}}}
`

var places = map[string]string{
	"control plane": "metadata: *marks", "every pool": "metadata: *marks", "a pool": "metadata: *marks, ",
	"every host": "bmh_metadata: *marks", "a host": "bmh_metadata: *marks, ",
}

// lint returns the mistakes of a site that has one label or annotation in one place.
func lint(t *testing.T, place, section, key, value string) error {
	t.Helper()
	text := strings.Replace(fmt.Sprintf(metalSite, section, key, value, strings.Repeat("ab", 32)), "<"+place+">", places[place], 1)
	for other := range places {
		text = strings.Replace(text, "<"+other+">", "", 1)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := render.Load(t.Context(), dir, render.Options{})
	return err
}

func requireRefused(t *testing.T, place, section, key, want string) {
	t.Helper()
	if got := fmt.Sprint(lint(t, place, section, key, "x")); !strings.HasPrefix(got, "values.yaml:2:") || !strings.Contains(got, want) || !strings.Contains(got, "Remove it") {
		t.Errorf("%s among the %s of %s: got %s\nwant %q, on line 2", key, section, place, got, want)
	}
}

func TestAControllersOwnKeysAreRefusedInEveryPlace(t *testing.T) {
	for place := range places {
		requireRefused(t, place, "annotations", "cluster.x-k8s.io/cloned-from-name", "replaced without end")
		requireRefused(t, place, "labels", "cluster.x-k8s.io/cluster-name", "belongs to Cluster API")
	}
}

func TestEachControllersKeysAreRefused(t *testing.T) {
	for key, want := range map[string]string{
		"cluster.x-k8s.io/cloned-from-groupkind":                         "replaced without end",
		"controlplane.cluster.x-k8s.io/rke2-server-configuration":        "replaced without end",
		"machine.cluster.x-k8s.io/certificates-expiry":                   "replaced without end",
		"cluster.x-k8s.io/remediate-machine":                             "a health check would replace",
		"cluster.x-k8s.io/delete-machine":                                "which machine goes first",
		"cluster.x-k8s.io/paused":                                        "Pause with kubectl",
		"baremetalhost.metal3.io/detached":                               "Pause with kubectl",
		"coppice.dev/consent":                                            "would give consent",
		"clusterctl.cluster.x-k8s.io/delete-for-move":                    "Cluster API",
		"machinedeployment.clusters.x-k8s.io/revision":                   "Cluster API",
		"pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup": "Cluster API",
		"in-place-updates.internal.cluster.x-k8s.io/update-in-progress":  "Cluster API",
		"v1beta2.k8sd.io/in-place-upgrade-to":                            "Canonical Kubernetes",
		"metal3.io/BareMetalHost":                                        "Metal3",
		"cluster-api.cattle.io/turtles-system-agent":                     "the RKE2 provider",
		"reboot.metal3.io":                                               "Metal3",
		"inspect.metal3.io":                                              "Metal3",
		"kustomize.toolkit.fluxcd.io/force":                              "Flux",
	} {
		requireRefused(t, "a pool", "annotations", key, want)
	}
	for key, want := range map[string]string{
		"machine-template-hash": "Cluster API", "cluster.x-k8s.io/set-name": "Cluster API", "infrastructure.cluster.x-k8s.io/node-reuse": "Cluster API",
		"kustomize.toolkit.fluxcd.io/force": "Flux", "coppice.dev/pool": "coppice", "cleanup.kyverno.io/ttl": "Kyverno",
	} {
		requireRefused(t, "a host", "labels", key, want)
	}
}

func TestKeysMeantForUsersAreAllowed(t *testing.T) {
	for section, keys := range map[string][]string{
		"labels": {"node-role.kubernetes.io/worker", "node.cluster.x-k8s.io/rack", "team.node.cluster.x-k8s.io/rack", "ci.coppice.dev/update"},
		"annotations": {
			"pre-drain.delete.hook.machine.cluster.x-k8s.io/mine", "pre-terminate.delete.hook.machine.cluster.x-k8s.io/mine",
			"machine.cluster.x-k8s.io/exclude-node-draining", "cluster.x-k8s.io/skip-remediation", "node.cluster.x-k8s.io/rack",
			"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", "inspect.metal3.io", "capm3.metal3.io/unhealthy",
		},
	} {
		for _, key := range keys {
			if err := lint(t, "a pool", section, key, "disabled"); err != nil {
				t.Errorf("%s: %v", key, err)
			}
		}
	}
}
