package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestLifecycle bootstraps once, then applies changes to that cluster in turn.
func TestLifecycle(t *testing.T) {
	l := newLab(t, "testdata/site")
	record, page := filepath.Join(t.TempDir(), "events"), filepath.Join(t.TempDir(), "timeline.html")
	contains(t, l.run(t, "bootstrap", "--record", record, "--save", page), "of 5 machines ready", "manages itself")
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
		{"the bootstrap is recorded and drawn", func(t *testing.T, l *lab) { testRecording(t, l, record, page) }},
		{"the pivot and a further apply replace nothing", testNothingIsReplaced},
		{"a second bootstrap does nothing", testSecondBootstrap},
		{"a pause or a suspension is reported and kept", testHalted},
		{"units go in order, and old status never counts", testOrder},
		{"a failure ends the wait, but not that of its repair", testRepair},
		{"secrets reach Secrets only", testSecrets},
		{"a rollout is awaited, and what it leaves is removed", testRollout},
		{"a pool is deleted only when named", testPoolDeletion},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, l) }) {
			return
		}
	}
}

func testRecording(t *testing.T, l *lab, record, page string) {
	played, err := exec.CommandContext(t.Context(), binary, "replay", record).CombinedOutput()
	check(t, err)
	contains(t, l.everything.String(), string(played))
	contains(t, string(played), "Moving the Cluster API objects", " of 5, Machine/sylva-system/", "units and 5 of 5 machines ready")
	events, err := os.ReadFile(record)
	check(t, err)
	html, err := os.ReadFile(page)
	check(t, err)
	contains(t, string(html), append(l.api(t, clusterName).names(machines), "Finished in", "Critical path", "Kustomization/sylva-system/calico")...)
	requireNoSecret(t, "the recording or the timeline", string(events)+string(html))
	contains(t, l.run(t, "status"), "sylva-system/management-cluster", "v1.34.3", "5/5")
}

func testNothingIsReplaced(t *testing.T, l *lab) {
	l.run(t, "apply")
	l.requirePivoted(t, 5)
}

func testSecondBootstrap(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	const request = "status.lastHandledReconcileAt"
	before := field(management.get(kustomizations, "cluster"), request)
	contains(t, l.run(t, "bootstrap"), "already bootstrapped", "coppice apply")
	if l.hasBootstrapCluster(t) || field(management.get(kustomizations, "cluster"), request) != before {
		t.Error("something was changed")
	}
}

func testSecrets(t *testing.T, l *lab) {
	l.api(t, clusterName).requireSecretsInSecretsOnly("coppice-proxy-", "-node-")
	l.requireNoSecretInRegistry(t)
	requireNoSecret(t, "the output", l.everything.String())
}

func TestSylvasOwnExample(t *testing.T) {
	skipUnlessLong(t)
	l := newLab(t, sharedSite(t, "sylva-environments/kubeadm-capd"))
	args := []string{"--set", "cluster_virtual_ip=192.0.2.2", "--set", "proxies.https_proxy=http://proxy.example.net:3128"}
	l.run(t, "bootstrap", args...)
	l.requirePivoted(t, 1)
	l.guard(t, 0, "status")
	l.requireRollAsPlanned(t, args)
}

func TestSharedDockerSite(t *testing.T) {
	skipUnlessLong(t)
	l := newLab(t, sharedSite(t, "sites/docker"))
	l.run(t, "bootstrap")
	l.requirePivoted(t, 5)
}
