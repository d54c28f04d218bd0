package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// oneServer is a bare-metal cluster. N tells its addresses and its server from another's.
const oneServer = `
cluster_virtual_ip: 192.0.2.1N
os_images:
  disk: {uri: "https://images.example.net/a.raw", image-format: raw, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3}
  control_plane_replicas: 1
  capm3:
    image_key: disk
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.1N0, end: 192.0.2.1N9, interface: eth0}
  control_plane: {network_interfaces: {eth0: {type: phy}}}
  baremetal_host_default: {credentials: {username: admin, password: made-up}}
  baremetal_hosts:
    server-N: {bmh_spec: {bootMACAddress: "02:00:00:00:00:0N", bmc: {address: "redfish-virtualmedia://198.51.100.N/redfish/v1/Systems/1"}}}
`

func serverCluster(n string) string { return strings.ReplaceAll(oneServer, "N", n) }

const (
	edgeFile    = "workload-clusters/edge/values.yaml"
	edgeSecrets = "workload-clusters/edge/secrets.yaml"
	newFile     = "workload-clusters/new/values.yaml"
)

// clone returns a colleague's copy of the site, with some files written anew. One without content is removed.
func (l *lab) clone(t *testing.T, edits map[string]string) *lab {
	t.Helper()
	other := &lab{site: t.TempDir(), home: l.home, box: l.box}
	check(t, os.CopyFS(other.site, os.DirFS(l.site)))
	for name, content := range edits {
		if path := filepath.Join(other.site, name); content == "" {
			check(t, os.RemoveAll(path))
		} else {
			writeFile(t, path, content)
		}
	}
	return other
}

// TestOwnership has other sites, clones and tools meet one fleet.
func TestOwnership(t *testing.T) {
	l := newLab(t, t.TempDir())
	for name, content := range map[string]string{
		"values.yaml": serverCluster("1") + "os_image_server: {ephemeral: true}\n", "secrets.yaml": "_internal: {key: made-up-key}",
		edgeFile: serverCluster("2"), edgeSecrets: "_internal: {key: made-up-edge-key}", "coppice.yaml": "locked: [edge]",
	} {
		writeFile(t, filepath.Join(l.site, name), content)
	}
	l.run(t, "bootstrap")
	l.run(t, "apply")
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
		{"a clone at another path is the same site", func(t *testing.T, l *lab) { l.clone(t, nil).requireEmptyPlan(t) }},
		{"a second bootstrap touches no server", testBootstrapFromAClone},
		{"an unrelated site is refused by every command", testUnrelatedSite},
		{"a clone without a secrets file is refused", testCloneWithoutSecrets},
		{"a server or an address of a live cluster is a blocker", testTakenServer},
		{"what another tool owns is a blocker", testForeignOwners},
		{"a plan saved offline does not undo a colleague's apply", testColleaguesApply},
		{"a lock holds until a site lifts it", testKeptLock},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, l) }) {
			return
		}
	}
}

func testBootstrapFromAClone(t *testing.T, l *lab) {
	colleague, kubeconfig := l.clone(t, nil), filepath.Join(t.TempDir(), "kubeconfig")
	contains(t, colleague.fail(t, "bootstrap", "--kubeconfig", kubeconfig), "exists already", "No server was touched")
	contains(t, colleague.fail(t, "bootstrap", "--kubeconfig", kubeconfig, "--rebuild"), "exists already")
	if l.hasBootstrapCluster(t) {
		t.Error("a bootstrap cluster was created")
	}
	contains(t, colleague.run(t, "bootstrap"), "already bootstrapped")
}

func testUnrelatedSite(t *testing.T, l *lab) {
	const refusal = "does not belong to the site"
	// Each has the default names, and a workload cluster of the same name.
	for _, management := range []string{smallCluster, serverCluster("7") + "os_image_server: {ephemeral: true}\n"} {
		other := l.clone(t, map[string]string{"values.yaml": management, edgeFile: management, "coppice.yaml": ""})
		for _, args := range [][]string{{"delete", "--cluster", "edge", "--yes"}, {"plan", "--cluster", "edge"}, {"apply", "--cluster", "edge", "--allow-replace"}, {"bootstrap"}} {
			contains(t, other.fail(t, args[0], args[1:]...), refusal)
		}
		other.fail(t, "apply", "--allow-replace")
		prune := exec.CommandContext(t.Context(), binary, "images", "prune", other.site, "--sandbox")
		prune.Env = append(os.Environ(), "COPPICE_HOME="+l.home)
		output, _ := prune.CombinedOutput() // the output tells a refusal from any other failure
		contains(t, string(output), refusal, "Nothing was removed")
	}
}

func testCloneWithoutSecrets(t *testing.T, l *lab) {
	contains(t, l.clone(t, map[string]string{edgeSecrets: ""}).fail(t, "apply", "--allow-replace"), "secrets from "+edgeSecrets)
	lacking := l.clone(t, map[string]string{"secrets.yaml": ""})
	contains(t, lacking.fail(t, "plan", "--cluster", "edge"), "secrets from secrets.yaml")
	contains(t, lacking.fail(t, "bootstrap"), "secrets from secrets.yaml")
	l.clone(t, map[string]string{edgeSecrets: "", "coppice.yaml": "{locked: [edge], retired_secrets: [" + edgeSecrets + "]}"}).run(t, "plan")
}

func (a api) create(manifests ...string) {
	a.t.Helper()
	for _, manifest := range manifests {
		o := &unstructured.Unstructured{}
		check(a.t, yaml.Unmarshal([]byte(manifest), o))
		check(a.t, a.Create(a.t.Context(), o))
	}
}

func testTakenServer(t *testing.T, l *lab) {
	const bmc = "redfish-virtualmedia://198.51.100.3/redfish/v1/Systems/1"
	withBMC := func(address string) string { return strings.Replace(serverCluster("3"), bmc, address, 1) }
	// The site no longer says that edge has the server.
	moved := map[string]string{newFile: withBMC("idrac-virtualmedia://198.51.100.2"), edgeFile: strings.Replace(serverCluster("2"), "198.51.100.2", "198.51.100.9", 1)}
	contains(t, l.clone(t, moved).fail(t, "apply", "--cluster", "new"), "the BMC of the host server-2 in edge")
	moved["coppice.yaml"] = "{locked: [edge], separate_networks: {north: [edge], south: [new]}}"
	l.clone(t, moved).run(t, "plan", "--cluster", "new")

	renamed := map[string]string{"workload-clusters/edge": "", "coppice.yaml": "", newFile: strings.Replace(serverCluster("3"), "192.0.2.13\n", "192.0.2.12\n", 1)}
	contains(t, l.clone(t, renamed).fail(t, "apply"), "the cluster in edge has the address 192.0.2.12")

	l.api(t, clusterName).create(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: theirs, namespace: default},
  spec: {online: false, bootMACAddress: "02:00:00:00:00:03", bmc: {address: "ipmi://198.51.100.99", credentialsName: theirs}}}`)
	contains(t, l.clone(t, map[string]string{newFile: serverCluster("3")}).fail(t, "apply"), "the MAC address of the host theirs in default")
	beside := serverCluster("2") + `    spare: {bmh_spec: {bootMACAddress: "02:00:00:00:00:98", bmc: {address: "redfish-virtualmedia://198.51.100.98/1"}}}`
	l.api(t, clusterName).create(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: by-hand, namespace: edge},
  spec: {online: false, bmc: {address: "ipmi://198.51.100.98", credentialsName: theirs}}}`)
	contains(t, l.clone(t, map[string]string{edgeFile: beside}).fail(t, "apply"), "the BMC of the host by-hand in edge")
}

func testForeignOwners(t *testing.T, l *lab) {
	const (
		chart = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: NAME, namespace: HERE},
  spec: {suspend: true, interval: 1h, chart: {spec: {chart: any, sourceRef: {kind: GitRepository, name: any}}}}}`
		unit = `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: NAME, namespace: HERE},
  spec: {suspend: true, interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: any}}}`
		cluster = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: NAME, namespace: HERE},
  spec: {paused: true, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3Cluster, name: NAME}}}`
		pruned = "kustomize.toolkit.fluxcd.io/name: tenants, kustomize.toolkit.fluxcd.io/namespace: HERE"
	)
	management := l.api(t, clusterName)
	for _, tc := range []struct{ namespace, labels, object, name, want string }{
		{"sylvas", "", chart, "sylva-units", "belongs to Sylva's chart"},
		{"same-unit", "", unit, "cluster", "the Kustomization same-unit/cluster is not coppice's"},
		{"same-chart", "", chart, "calico", "the HelmRelease same-chart/calico belongs to someone else"},
		{"occupied", "", cluster, "theirs", "has the Cluster theirs"},
		{"tenant", pruned, unit, "tenants", "the namespace tenant belongs to the Kustomization tenant/tenants"},
	} {
		fill := strings.NewReplacer("NAME", tc.name, "HERE", tc.namespace).Replace
		management.create(fill("{apiVersion: v1, kind: Namespace, metadata: {name: HERE, labels: {"+tc.labels+"}}}"), fill(tc.object))
		contains(t, l.clone(t, map[string]string{"workload-clusters/" + tc.namespace + "/values.yaml": serverCluster("4")}).fail(t, "apply", "--allow-replace"), tc.want)
	}
}

func testColleaguesApply(t *testing.T, l *lab) {
	const mine, theirs = "units.cert-manager.labels.mine=a", "units.cert-manager.labels.theirs=b"
	saved := filepath.Join(t.TempDir(), "saved.plan")
	output, err := exec.CommandContext(t.Context(), binary, "plan", l.site, "--from", l.site, "--set", mine, "--cluster", clusterName, "--out", saved).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	l.run(t, "apply", "--set", mine, "--plan", saved)
	l.clone(t, nil).run(t, "apply", "--cluster", clusterName, "--set", mine+","+theirs)
	contains(t, l.fail(t, "apply", "--set", mine, "--plan", saved), "stale", "units.cert-manager.labels.theirs")
}

func testKeptLock(t *testing.T, l *lab) {
	without := l.clone(t, map[string]string{"coppice.yaml": ""})
	contains(t, without.run(t, "apply", "--cluster", "edge", "--allow-replace"), "keeps the lock edge")
	contains(t, without.fail(t, "apply", "--cluster", "edge", "--allow-replace", "--set", "cluster.kubelet_extra_args.v=2"), "is locked")
	contains(t, without.fail(t, "delete", "--cluster", "edge", "--yes"), "edge is locked", "under unlocked")

	contains(t, l.clone(t, map[string]string{"coppice.yaml": "unlocked: [edge]"}).run(t, "apply", "--cluster", "edge"), "lifts the lock edge")
	without.run(t, "delete", "--cluster", "edge", "--yes")
	if err := l.api(t, clusterName).Get(t.Context(), client.ObjectKey{Namespace: "edge", Name: "edge"}, clusters.named("edge")); err == nil {
		t.Error("the cluster is still there")
	}
}
