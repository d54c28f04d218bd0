package e2e

import "testing"

// TestLifecycle bootstraps once, then applies changes to that cluster in turn.
func TestLifecycle(t *testing.T) {
	l := newLab(t, "testdata/site")
	contains(t, l.run(t, "bootstrap"), "of 5 machines ready", "manages itself")
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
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
	l.api(t, clusterName).requireMarkersInSecretsOnly()
	l.requireNoMarkerInReleases(t)
	requireNoMarker(t, "the output", l.everything.String())
}

func TestSylvasOwnExample(t *testing.T) {
	l := newLab(t, sharedSite(t, "sylva-environments/kubeadm-capd"))
	l.run(t, "bootstrap", "--set", "cluster_virtual_ip=192.0.2.2", "--set", "proxies.https_proxy=http://proxy.example.net:3128")
	l.requirePivoted(t, 1)
}

func TestSharedDockerSite(t *testing.T) {
	l := newLab(t, sharedSite(t, "sites/docker"))
	l.run(t, "bootstrap")
	l.requirePivoted(t, 5)
}
