package e2e

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/test/faultproxy"
)

// faultSite has three machines, a Secret that must move with them, and one that bootstrap puts on the new cluster.
const faultSite = `
proxies: {https_proxy: "http://operator:Zq7marker4Xk-proxy@proxy.example.net:3128"}
cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 1
  machine_deployments:
    workers: {replicas: 1}
    extra: {replicas: 1}
units:
  old:
    enabled: true
    depends_on: {cluster: true}
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: sylva-system}}
`

// editedFaultSite replaces the control plane and one pool, deletes another, and removes a unit.
const editedFaultSite = `
proxies: {https_proxy: "http://operator:Zq7marker4Xk-proxy@proxy.example.net:3128"}
cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 1
  control_plane: {kubelet_extra_args: {v: 2}}
  machine_deployments:
    workers: {replicas: 1, kubelet_extra_args: {v: 2}}
`

// droppedUnit is in the values of the first run of bootstrap, and of no later one.
const droppedUnit = `
units:
  dropped:
    bootstrap: local
    enabled: true
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped, namespace: sylva-system}}
`

// workloadName is the workload cluster that the edit also brings.
const workloadName = "edge"

// chooser says which writes to cut. Nil is all of them.
type chooser = func(n int, r *faultproxy.Request) bool

func everyNth(every int) chooser {
	return func(n int, _ *faultproxy.Request) bool { return n%every == 0 }
}

func newFaultSite(t *testing.T) *faultLab {
	t.Helper()
	f := newFaultLab(t, t.TempDir())
	writeFile(t, filepath.Join(f.site, "values.yaml"), faultSite)
	return f
}

// TestFaults cuts each command at a sample of its writes, while other requests
// fail at random. COPPICE_SEED says which.
func TestFaults(t *testing.T) {
	f, noise := newFaultSite(t), faultproxy.NewNoise(uint64(setting(t, "COPPICE_SEED", 1)))
	f.background = noise.Judge

	f.cutAt(t, "/kustomizations/dropped", f.bootstrap(t, valuesFile(t, droppedUnit)))
	other := &lab{site: t.TempDir(), home: f.home}
	check(t, os.CopyFS(other.site, os.DirFS(f.site)))
	contains(t, other.fail(t, "bootstrap"), "belongs to another site")

	f.cutBootstrap(t, 3, func(n int, r *faultproxy.Request) bool {
		// Each phase of the move is always among them.
		return n%30 == 0 || r.Method == http.MethodPut && strings.HasSuffix(r.Path, "/coppice-pivot")
	})
	f.requirePivoted(t, 3)
	if !slices.ContainsFunc(f.writes(t, "bootstrap", "kustomizations"), func(w write) bool { return w.verb == "delete" && w.name == "dropped" }) {
		t.Error("no rerun removed the unit that only the first run had")
	}
	f.cutApply(t, everyNth(12), false)
	f.cutDelete(t, func(n int, r *faultproxy.Request) bool {
		return n%5 == 0 || strings.HasSuffix(r.Path, "/namespaces/"+workloadName)
	})
	t.Logf("faults by status, where 0 is a slow reply: %v", noise.Injected)

	f.background = nil
	t.Run("what an interrupted apply left is not applied behind the next plan", f.testLeftRelease)
	t.Run("apply outlasts a restart of the API server", f.testRestart)
}

func skipUnlessEveryWrite(t *testing.T) {
	t.Helper()
	if os.Getenv("COPPICE_FAULTS") != "all" {
		t.Skip("set COPPICE_FAULTS=all to run it")
	}
}

// TestFaultAtEveryWriteOfBootstrap cuts the command at every write in turn.
func TestFaultAtEveryWriteOfBootstrap(t *testing.T) {
	skipUnlessEveryWrite(t)
	f := newFaultSite(t)
	f.cutBootstrap(t, 3, nil)
	f.requirePivoted(t, 3)
}

// TestFaultAtEveryWriteOfApply does the same to apply, and then to delete.
func TestFaultAtEveryWriteOfApply(t *testing.T) {
	skipUnlessEveryWrite(t)
	f := newFaultSite(t)
	f.run(t, "bootstrap")
	f.cutApply(t, nil, true)
	f.cutDelete(t, nil)
}

// TestFaultAtEveryWriteOnMetal cuts a bare-metal bootstrap at every write of the move, where a host's state is at stake.
func TestFaultAtEveryWriteOnMetal(t *testing.T) {
	skipUnlessEveryWrite(t)
	site := filepath.Join(t.TempDir(), "site")
	if out, err := exec.Command(binary, "init", site, "--infra", "capm3", "--bootstrap", "cabpr").CombinedOutput(); err != nil {
		t.Fatalf("coppice init: %v\n%s", err, out)
	}
	f, small, moving := newFaultLab(t, site), valuesFile(t, smallSite), false
	f.cutBootstrap(t, 2, func(_ int, r *faultproxy.Request) bool {
		moving = (moving || bytes.Contains(r.Body, []byte("held-for-pivot"))) && !bytes.Contains(r.Body, []byte(`"phase":"moved"`))
		return moving
	}, small)
	f.requireNothingRemade(t, 2, []string{"-f", small})
	f.requireSparesAndAddresses(t)
}

// cutBootstrap checks after each cut that no machine is lost or made twice, and that one cluster at most is in charge of them.
func (f *faultLab) cutBootstrap(t *testing.T, machineCount int, choose chooser, files ...string) {
	t.Helper()
	apis, ever, phase := map[string]api{}, map[string]bool{}, pivot.Phase("")
	f.ratchet(t, "bootstrap", &faultproxy.Ratchet{Choose: choose}, f.bootstrap(t, files...), func() {
		// Nothing but the command removes a machine, so what was seen before must be there now.
		known, running, whole := slices.Collect(maps.Keys(ever)), 0, false
		for _, cluster := range []string{"bootstrap", clusterName} {
			if _, err := f.box.Kubeconfig(t.Context(), cluster); err != nil {
				continue
			}
			if _, connected := apis[cluster]; !connected {
				apis[cluster] = f.api(t, cluster)
			}
			if c := apis[cluster].get(clusters, clusterName); c != nil && field(c, "spec.paused") != true {
				running++
			}
			names := apis[cluster].names(machines)
			whole = whole || len(less(known, names)) == 0
			for _, name := range names {
				ever[name] = true
			}
		}
		if running > 1 || len(ever) > machineCount || len(known) > 0 && !whole {
			t.Errorf("%d clusters run the Cluster, and there have been the machines %v. One cluster holds them all: %t", running, slices.Sorted(maps.Keys(ever)), whole)
		}
		if target, exists := apis[clusterName]; exists {
			record, err := pivot.ReadRecord(t.Context(), target)
			if check(t, err); record != nil && record.Phase != phase && record.Phase != pivot.Finished {
				phase = record.Phase
				contains(t, f.fail(t, "apply"), "coppice bootstrap")
				// The rerun must find the new cluster without it.
				check(t, os.Remove(f.box.ManagementKubeconfigPath()))
			}
		}
	})
}

// everMade returns the machines that the management cluster has ever stored, whose names start with a prefix.
func (f *faultLab) everMade(t *testing.T, prefix string) []string {
	t.Helper()
	var names []string
	for _, w := range f.writes(t, clusterName, "machines") {
		if strings.HasPrefix(w.name, prefix) {
			names = append(names, w.name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// cutApply applies the edit. With lapse, the first rerun finds the dead run's Lease, and must take it over.
func (f *faultLab) cutApply(t *testing.T, choose chooser, lapse bool) {
	t.Helper()
	management := f.api(t, clusterName)
	before, oldPlane, oldWorker := management.names(machines), management.poolMachines("control-plane")[0], management.poolMachines("workers")[0]
	writeFile(t, filepath.Join(f.site, "values.yaml"), editedFaultSite)
	writeFile(t, filepath.Join(f.site, "workload-clusters", workloadName, "values.yaml"), smallCluster+addOn)

	f.ratchet(t, "apply", &faultproxy.Ratchet{Choose: choose}, f.binary(t, "apply", "--allow-replace"), func() {
		if !lapse {
			management.dropLease()
		}
		lapse = false
		planes, workers, made := management.poolMachines("control-plane"), management.poolMachines("workers"), less(management.names(machines), before)
		if len(planes) == 0 || len(workers) == 0 || len(made) > 2 {
			t.Errorf("the control plane is %v, the workers are %v, and the new machines %v", planes, workers, made)
		}
		if !slices.Contains(workers, oldWorker) && management.get(machines, oldPlane) != nil {
			t.Error("a worker has gone before the control plane has rolled")
		}
	})

	workers := management.poolMachines("workers")
	now := slices.Concat(management.poolMachines("control-plane"), workers)
	equal(t, "the machines", management.names(machines), now)
	equal(t, "the machines ever made for the edit", less(f.everMade(t, clusterName), before), now)
	f.requireNoConsent(t)
	if made := f.everMade(t, workloadName); len(made) != 1 || len(now) != 2 {
		t.Errorf("%s has had the machines %v, and the workers are %v", workloadName, made, workers)
	}
	if management.get(kustomizations, "old") != nil || management.get(configMaps, "old") != nil {
		t.Error("the removed unit is left")
	}
	if sources, templates := management.names(ociRepositories, client.HasLabels{release.ClusterLabel}), management.names(configTemplates); len(sources) != 1 || len(templates) != 1 {
		t.Errorf("the sources %v and the templates %v are left, want one of each", sources, templates)
	}
	check(t, f.api(t, workloadName).Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "add-on"}, &corev1.ConfigMap{}))
	f.requireEmptyPlan(t)
}

func (f *faultLab) cutDelete(t *testing.T, choose chooser) {
	t.Helper()
	management := f.api(t, clusterName)
	own, doomed := management.names(machines), f.everMade(t, workloadName)
	f.ratchet(t, "delete", &faultproxy.Ratchet{Choose: choose}, f.binary(t, "delete", "--cluster", workloadName, "--yes"), func() {
		management.dropLease()
		equal(t, "the management cluster's machines", management.names(machines), own)
	})
	equal(t, "the machines ever made for "+workloadName, f.everMade(t, workloadName), doomed)
	if err := management.Get(t.Context(), client.ObjectKey{Name: workloadName}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Errorf("the namespace is still there: %v", err)
	}
	if _, err := f.box.Kubeconfig(t.Context(), workloadName); err == nil {
		t.Error("the cluster still runs: its objects went without its machines")
	}
	f.requireNoConsent(t)
	check(t, os.RemoveAll(filepath.Join(f.site, "workload-clusters")))
}

// blockedEdit replaces the workers, once there is a ConfigMap named gate.
const blockedEdit = `
cluster: {machine_deployments: {workers: {kubelet_extra_args: {v: 3}}}}
units:
  cluster: {depends_on: {gate: true}}
  gate:
    bootstrap: local
    enabled: true
    kustomization_spec:
      wait: false
      healthChecks: [{apiVersion: v1, kind: ConfigMap, namespace: sylva-system, name: gate}]
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: before-gate, namespace: sylva-system}}
`

// testLeftRelease takes back an edit that Flux is still waiting to apply, and ends that wait after the plan.
func (f *faultLab) testLeftRelease(t *testing.T) {
	management := f.api(t, clusterName)
	before := f.everMade(t, clusterName)
	template := func() any {
		return field(management.get(machineDeployments, clusterName+"-workers"), "spec.template.spec.bootstrap.configRef.name")
	}
	original := template()
	f.cutAt(t, "/kustomizations/cluster", f.binary(t, "apply", "--allow-replace", "-f", valuesFile(t, blockedEdit)))
	management.dropLease()

	// By its new source, this run has announced that it replaces nothing.
	revert := f.binary(t, "apply")
	f.cutAt(t, "/ocirepositories/", revert)
	management.dropLease()
	check(t, management.Create(t.Context(), configMaps.named("gate")))
	eventually(t, "the gate is open", func() bool { return watch.Flux(management.get(kustomizations, "gate")).Phase == watch.Ready })
	management.patch(kustomizations, "cluster", `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "meanwhile"}}}`)
	eventually(t, "Flux has looked at the unit cluster", func() bool { return watch.Answered(management.get(kustomizations, "cluster")) })
	if now := template(); now != original {
		t.Fatalf("Flux has applied the edit that was taken back: the workers' template is %v", now)
	}

	f.once(t, faultproxy.First(), revert)
	equal(t, "the machines ever made", f.everMade(t, clusterName), before)
	if field(management.get(kustomizations, "cluster"), "spec.suspend") == true {
		t.Error("the unit cluster is still suspended")
	}
}

func (f *faultLab) testRestart(t *testing.T) {
	before, killed := f.everMade(t, clusterName), false
	_, output := f.once(t, killAt(f.apiServer(t), "/kustomizations/cluster", &killed), f.binary(t, "apply", "--set", "units.calico.labels.new=label"))
	if !killed {
		t.Fatal("the API server was not killed")
	}
	contains(t, output, "No machine was replaced")
	equal(t, "the machines ever made", f.everMade(t, clusterName), before)
	if label := f.api(t, clusterName).get(kustomizations, "calico").GetLabels()["new"]; label != "label" {
		t.Errorf("the unit after the restart has the label %q", label)
	}
}
