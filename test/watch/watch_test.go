package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/watch"
)

// TestAgainstFlux shares one control plane. The tests that stop one of its programs run alone.
func TestAgainstFlux(t *testing.T) {
	c := newCluster(t)
	c.startFlux(t)
	var together sync.WaitGroup
	for name, test := range map[string]func(*testing.T, *cluster){
		"twenty units waiting for one are one line":   testOneLine,
		"a rollout keeps the eye while a unit flaps":  testRollout,
		"a suspension is said, and lifted when asked": testSuspended,
		"a failed release gets its retries back":      testFailedRelease,
		"a release is judged at its new generation":   testNewGeneration,
		"a recording cut by SIGKILL plays to the cut": testKilledRecording,
		"an expired watch loses no change":            testExpiredWatch,
		"a revision that Flux fails to record":        testUnrecorded,
	} {
		together.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	together.Wait()
	t.Run("earlier status never counts", func(t *testing.T) { testEarlierStatus(t, c) })
	t.Run("an API server restart is outlasted", func(t *testing.T) { testRestart(t, c) })
}

// testEarlierStatus freezes kustomize-controller, so that every status is that of what came before.
func testEarlierStatus(t *testing.T, c *cluster) {
	s, same := c.space(t, "earlier"), c.space(t, "same-revision")
	s.publish(map[string]string{"app": configMap("app", "one"), "mended": configMap("mended", "not a key")})
	s.put(unit("app", "app", ""))
	s.put(unit("mended", "mended", ""))
	same.publish(map[string]string{"bad": configMap("bad", "not a key"), "child": unit("child", "bad", ""), "good-child": unit("child", "empty", "")})
	same.put(unit("moved", "bad", ""))
	same.put(unit("parent", "child", ""))
	s.reaches("app", watch.Ready)
	s.reaches("mended", watch.Failed)
	same.reaches("moved", watch.Failed)
	same.reaches("parent", watch.Ready)
	same.reaches("child", watch.Failed)
	// While they are current, those statuses do end a watch.
	s.watch("Kustomization/app").exits(0)
	same.watch("Kustomization/child").exits(1, "Kustomization/same-revision/child failed", "not a key")

	c.signal(t, "kustomize-controller", syscall.SIGSTOP)
	defer c.signal(t, "kustomize-controller", syscall.SIGCONT)
	s.publish(map[string]string{"app": configMap("app", "two"), "mended": configMap("mended", "key")})
	same.put(unit("moved", "empty", ""))
	same.put(unit("parent", "good-child", ""))
	const exit = "--exit-condition=reason=ReconciliationFailed"
	runs := map[*run]string{
		s.watch("Kustomization/app"):            "earlier/app",
		s.watch("Kustomization/mended", exit):   "earlier/mended",
		same.watch("Kustomization/moved", exit): "same-revision/moved",
		same.watch("Kustomization/child"):       "same-revision/parent",
	}
	for r, awaited := range runs {
		r.says("waiting for Kustomization/" + awaited + ": Flux has not reconciled it yet")
	}
	s.watch("Kustomization/app", "--timeout", "3s").exits(1, "timed out after 3s")
	if ready := watch.Condition(s.get(unit("app", "app", "")), "Ready"); ready.Status != "True" {
		t.Fatalf("the old status has gone: %v", ready)
	}
	for r, awaited := range runs {
		if !r.running() {
			t.Errorf("the watch did not wait for %s", awaited)
		}
	}
	c.signal(t, "kustomize-controller", syscall.SIGCONT)
	for r := range runs {
		r.exits(0)
	}
	if watch.Text(s.get(configMap("app", "any")), "data", "two") == "" {
		t.Error("the watch ended before the new revision was applied")
	}
}

// testUnrecorded simulates the write that Flux at times loses at a revert, once the watch's own request is answered.
func testUnrecorded(t *testing.T, c *cluster) {
	s, app := c.space(t, "unrecorded"), unit("app", "empty", "")
	s.publish(nil)
	s.put(app)
	s.put(unit("last", "empty", after("app")+", "+gatedBy("gate")))
	asking := s.watch("Kustomization/last", "--reconcile")
	eventually(t, "the watch has gone past app", func() bool {
		return s.get(unit("last", "empty", "")).GetAnnotations()[fluxmeta.ReconcileRequestAnnotation] != ""
	})
	lose := func() {
		check(t, s.api.Status().Patch(t.Context(), s.object(app), client.RawPatch(types.MergePatchType, []byte(`{"status": {"lastAppliedRevision": "sha256:reverted"}}`))))
	}
	lose()
	s.put(configMap("gate", "key"))
	asking.exits(0)

	lose()
	s.watch("Kustomization/app").says("Kustomization/unrecorded/app: Flux has applied the revision and not recorded it")
}

func testOneLine(t *testing.T, c *cluster) {
	s := c.space(t, "chain")
	s.publish(map[string]string{"base": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NS},
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`})
	s.put(`{apiVersion: v1, kind: Pod, metadata: {name: web-1, labels: {app: web}}, spec: {containers: [{name: web, image: web}]},
  status: {containerStatuses: [{name: web, state: {waiting: {reason: ImagePullBackOff, message: "no answer from https://user:marker-password@registry.example.net"}}}]}}`)
	s.put(unit("base", "base", "wait: true, timeout: 10m"))
	for i := range 20 {
		s.put(unit(fmt.Sprint("u", i), "empty", after("base")))
	}
	defer func() {
		for i := range 20 {
			s.remove(unit(fmt.Sprint("u", i), "empty", ""))
		}
	}()
	for i := range 20 {
		s.reaches(fmt.Sprint("u", i), watch.Blocked)
	}
	dir := t.TempDir()
	record, page := filepath.Join(dir, "events"), filepath.Join(dir, "timeline.html")
	r := s.watch("--record", record, "--save", page)
	r.says("20 units are waiting for Pod/chain/web-1 of unit base: ImagePullBackOff")
	if output := r.output(); strings.Contains(output, "chain/u") {
		t.Error("a unit that only waits has a line")
	}
	check(t, r.cmd.Process.Signal(os.Interrupt))
	output := r.exits(1, "NOT READY", "─ Kustomization/chain/base", "└─ Deployment/chain/web", "└─ Pod/chain/web-1", "19 more waiting", "interrupted, waiting for Pod/chain/web-1")
	for _, text := range []string{output, read(t, record), read(t, page)} {
		if strings.Contains(text, "marker-password") || !strings.Contains(text, "(secret)@registry.example.net") {
			t.Errorf("the password is there, or the message is not:\n%s", text)
		}
	}

	shallow := s.watch("Kustomization/u0", "--skip-inventory")
	shallow.says("1 unit is waiting for Kustomization/chain/base: running health checks")
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func testSuspended(t *testing.T, c *cluster) {
	s := c.space(t, "suspended")
	s.publish(map[string]string{"top": configMap("top", "key")})
	s.put(unit("base", "empty", ""))
	s.put(unit("top", "top", after("base")))
	s.patch(unit("top", "top", ""), `{"metadata": {"annotations": {"sylvactl/readyMessage": "The UI is at https://ui.example.net"}}}`)
	s.reaches("top", watch.Ready)
	s.patch(unit("base", "empty", ""), `{"spec": {"suspend": true}}`)
	s.remove(configMap("top", "key"))

	patient := s.watch("Kustomization/top", "--reconcile")
	patient.says("1 unit is waiting for Kustomization/suspended/base, which is suspended")
	if request := s.get(unit("top", "top", "")).GetAnnotations()["reconcile.fluxcd.io/requestedAt"]; request != "" {
		t.Error("a unit was asked to reconcile before its dependency was ready")
	}
	s.watch("Kustomization/base", "--resume-suspended").exits(0, "resuming Kustomization/suspended/base")
	patient.exits(0, "base is no longer suspended", "top: The UI is at https://ui.example.net")
	// Nothing but the request makes Flux look at top again.
	if s.get(configMap("top", "key")).GetUID() == "" {
		t.Error("the watch ended before its reconcile request was answered")
	}
}

func testFailedRelease(t *testing.T, c *cluster) {
	s := c.space(t, "helm")
	s.publish(nil)
	release := func(status string) string {
		return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: app}, spec: {chartRef: {kind: OCIRepository, name: source}}, status: " + status + "}"
	}
	s.put(release(`{observedGeneration: 1, conditions: [
  {type: Stalled, status: 'True', observedGeneration: 1, reason: RetriesExceeded},
  {type: Ready, status: 'False', observedGeneration: 1, reason: InstallFailed, message: 'execution error at (app/templates/a.yaml:1:2): no'}]}`))
	s.watch("HelmRelease/helm/app").exits(1, "HelmRelease/helm/app failed: InstallFailed - execution error")

	r := s.watch("HelmRelease/helm/app", "--reconcile", "--exit-condition", "reason=InstallFailed")
	var request string
	eventually(t, "the retries are reset", func() bool {
		annotations := s.get(release("{}")).GetAnnotations()
		request = annotations["reconcile.fluxcd.io/requestedAt"]
		return !r.running() || request != "" && annotations["reconcile.fluxcd.io/resetAt"] == request
	})
	r.says("HelmRelease/helm/app: Flux has not reconciled it yet")
	s.put(release("{observedGeneration: 1, lastHandledReconcileAt: '" + request + "', conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}"))
	r.exits(0)
}

// testNewGeneration plays a helm-controller that is slow to look at a release's second generation.
func testNewGeneration(t *testing.T, c *cluster) {
	s := c.space(t, "generation")
	s.publish(nil)
	release := func(name string, generation int, status string) string {
		return fmt.Sprintf("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s}, "+
			"spec: {chartRef: {kind: OCIRepository, name: source}, values: {edit: %d}}, status: %s}", name, generation, status)
	}
	const (
		ready  = "{observedGeneration: %d, conditions: [{type: Ready, status: 'True', observedGeneration: %[1]d}]}"
		failed = "{observedGeneration: %d, conditions: [{type: Stalled, status: 'True', observedGeneration: %[1]d, reason: RetriesExceeded}, " +
			"{type: Ready, status: 'False', observedGeneration: %[1]d, reason: UpgradeFailed, message: 'execution error in generation %[1]d'}]}"
	)
	for _, tc := range []struct {
		name, first, second string
		status              int
		says                string
	}{
		{"repaired", failed, ready, 0, "is ready"},
		{"failing", failed, failed, 1, "execution error in generation 2"},
		{"broken", ready, failed, 1, "execution error in generation 2"},
	} {
		s.put(release(tc.name, 1, fmt.Sprintf(tc.first, 1)))
		s.put(release(tc.name, 2, fmt.Sprintf(tc.first, 1)))
		r := s.watch("HelmRelease/"+tc.name, "--exit-condition", "reason=UpgradeFailed")
		r.says("HelmRelease/generation/" + tc.name + ": Flux has not reconciled it yet")
		s.put(release(tc.name, 2, fmt.Sprintf(tc.second, 2)))
		r.exits(tc.status, tc.says)
	}
}

func testKilledRecording(t *testing.T, c *cluster) {
	s := c.space(t, "killed")
	s.publish(nil)
	s.put(unit("first", "empty", gatedBy("gate")))
	s.put(unit("second", "empty", gatedBy("never")+", "+after("first")))
	defer s.remove(unit("second", "empty", ""))
	record, page := filepath.Join(t.TempDir(), "events"), filepath.Join(t.TempDir(), "timeline.html")
	r := s.watch("--record", record)
	r.says("ConfigMap/killed/gate of unit first: does not exist")
	s.put(configMap("gate", "key"))
	r.says("ConfigMap/killed/never of unit second")
	check(t, r.cmd.Process.Kill())
	<-r.ended

	if played := start(t, "replay", record).exits(0, "cut off", "NOT READY", "Kustomization/killed/second"); !strings.HasPrefix(played, r.output()) {
		t.Error("the replay does not begin with all that the watch had printed")
	}
	start(t, "replay", record, "--save", page).exits(0, "cut off")
	if html := read(t, page); !strings.Contains(html, "Cut off after") || !strings.Contains(html, "Kustomization/killed/first") {
		t.Errorf("the timeline is:\n%s", html)
	}
}
