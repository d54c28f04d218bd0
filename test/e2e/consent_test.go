package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/release"
)

// TestConsent checks that all that should remove a machine still does, at the right time.
func TestConsent(t *testing.T) {
	l := newGuardLab(t)
	// The pivot deletes the originals, so it has to pass a guard on their cluster too.
	bootstrap := l.start(t, "bootstrap")
	bootstrap.until(t, "the machines are being made", func() bool { return strings.Contains(bootstrap.String(), "machines ready") })
	source, err := l.box.Kubeconfig(t.Context(), "bootstrap")
	check(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	writeFile(t, kubeconfig, string(source))
	l.spawn(t, "guard", "on", "--kubeconfig", kubeconfig).wait(t, 0)
	bootstrap.wait(t, 0)
	l.requirePivoted(t, 7)

	for _, s := range []stage{
		{"the control plane rolls first, and a rollout stops at a safe point", testJustInTime},
		{"a person deletes a machine, with any strategy", testDeletedByPerson},
		{"a health check remediates, but not on the word of an annotation", testRemediation},
		{"pools shrink, under a service account", testScaleDown},
		{"consent runs out", testExpiry},
		{"consent by hand reaches all that a pool has", testConsentByHand},
		{"off lasts until on, and apply mends a guard that is not there", testSwitch},
	} {
		if !t.Run(s.name, func(t *testing.T) { s.run(t, l) }) {
			return
		}
	}
}

func testJustInTime(t *testing.T, l *lab) {
	s := l.standing(t)
	planes, tight, surge := s.api.poolMachines("control-plane"), s.api.poolMachines("tight"), s.api.poolMachines("surge")
	workers := slices.Concat(surge, tight)
	hooks := func(value string, names ...string) {
		for _, name := range names {
			s.api.patch(machines, name, fmt.Sprintf(hook, value))
		}
	}
	// rollUntil starts the apply, and returns it once some of the machines wait in their deletion.
	rollUntil := func(n int, names []string) *process {
		apply := l.start(t, "apply", "-f", valuesFile(t, everyTemplate), "--allow-replace")
		apply.until(t, "machines are being deleted", func() bool { return len(s.api.deleting(names)) == n })
		return apply
	}
	hooks(`"hold"`, s.names...)

	apply := rollUntil(1, planes)
	contains(t, l.run(t, "pause"), "finishes its rollout")
	contains(t, apply.wait(t, 1), "paused by `coppice pause`", "The control plane goes on")
	left := less(planes, s.api.deleting(planes))
	equal(t, "the machines with consent after a pause", s.api.consenting(s.names), left)

	contains(t, l.run(t, "pause", "--now"), append(left, "etcd")...)
	stopped := l.standing(t)
	stopped.names = left
	hooks("null", s.api.deleting(planes)...)
	stopped.requireHeld(t, "control-plane")
	s.requireWorkersUntouched(t, workers)

	// The management cluster rolls itself: its API server goes away with each of its machines.
	apply = rollUntil(1, left)
	for range left {
		apply.until(t, "a control-plane machine is being deleted", func() bool { return len(s.api.deleting(left)) == 1 })
		s.requireWorkersUntouched(t, workers)
		going := s.api.deleting(left)
		hooks("null", going...)
		check(t, syscall.Kill(l.apiServer(t), syscall.SIGKILL))
		l.awaitAPIServer(t)
		apply.until(t, "that machine has gone", func() bool { return s.api.get(machines, going[0]) == nil })
	}

	apply.until(t, "a worker of each pool is being deleted", func() bool { return len(s.api.deleting(surge)) == 1 && len(s.api.deleting(tight)) == 1 })
	equal(t, "the workers with consent before their turn", s.api.consenting(workers), nil)
	apply.kill()
	killed := l.standing(t)
	killed.names = less(workers, s.api.deleting(workers))
	hooks("null", workers...)
	killed.requireHeld(t, "surge", "tight")

	s.api.dropLease()
	contains(t, l.run(t, "apply", "-f", valuesFile(t, everyTemplate), "--allow-replace"), append(killed.names, "2 machines will be replaced")...)
	equal(t, "the old machines", s.api.remaining(s.names), nil)
	l.requireNoConsent(t)
	writeFile(t, filepath.Join(l.site, "values.yaml"), strings.Replace(guardSite, "cluster:", rolledValues, 1))
	l.requireEmptyPlan(t)
}

// rolledValues are those of everyTemplate, to start a site's file with.
const rolledValues = `ntp: {enabled: true, servers: [ntp.example.net]}
cluster:
  capd: {image_name: registry.example.net/node:2}`

func (s standing) requireWorkersUntouched(t *testing.T, workers []string) {
	t.Helper()
	_, accepted := s.deletions(t)
	if touched := slices.Concat(s.api.consenting(workers), less(workers, less(workers, accepted))); len(touched) > 0 {
		t.Fatalf("the workers %v have consent or have gone, before the control plane has finished", touched)
	}
}

// awaitSuccessor waits until a machine has gone, and its pool is whole again.
func (l *lab) awaitSuccessor(t *testing.T, name string) {
	t.Helper()
	management := l.api(t, clusterName)
	eventually(t, name+" has gone", func() bool { return management.get(machines, name) == nil })
	l.spawn(t, "watch", "--sandbox", "Cluster/"+namespace+"/"+clusterName).wait(t, 0)
}

func testDeletedByPerson(t *testing.T, l *lab) {
	s := l.standing(t)
	const pool = "cluster.machine_deployments.surge."
	onDelete := []string{"--set", pool + "machine_deployment_spec.strategy.type=OnDelete," + pool + "kubelet_extra_args.v=2"}
	l.run(t, "apply", onDelete...)
	equal(t, "the held machines", l.held(t), nil)
	doomed := []string{s.api.poolMachines("control-plane")[0], s.api.poolMachines("surge")[0]}
	for i, caller := range []api{s.api.as("system:admin"), s.api} {
		check(t, caller.Delete(t.Context(), machines.named(doomed[i])))
		l.awaitSuccessor(t, doomed[i])
	}
	equal(t, "gone", less(s.names, s.api.names(machines)), doomed)
	if outdated := poolOf(t, l.plan(t, 0, onDelete...).Clusters[0], "surge").Outdated; outdated != 1 {
		t.Errorf("%d machines are outdated, want the one that nobody has deleted", outdated)
	}
	l.run(t, "apply", "--allow-replace")
}

func testRemediation(t *testing.T, l *lab) {
	s := l.standing(t)
	healthCheck := kind("MachineHealthCheck.v1beta2.cluster.x-k8s.io").named("tight")
	healthCheck.Object["spec"] = map[string]any{
		"clusterName": clusterName,
		"selector":    map[string]any{"matchLabels": map[string]any{"cluster.x-k8s.io/deployment-name": tightPool}},
		"checks":      map[string]any{"unhealthyNodeConditions": []any{map[string]any{"type": "DiskFailure", "status": "True", "timeoutSeconds": int64(0)}}},
	}
	check(t, s.api.Create(t.Context(), healthCheck))
	tight := s.api.poolMachines("tight")

	const remediate = `{"metadata": {"annotations": {"cluster.x-k8s.io/remediate-machine": %s}}}`
	s.api.patch(machines, tight[0], fmt.Sprintf(remediate, `""`))
	s.requireHeld(t, "tight")
	contains(t, l.run(t, "status"), tight[0], "remediate-machine")
	check(t, s.api.Delete(t.Context(), machines.named(tight[0])))
	l.awaitSuccessor(t, tight[0])

	node := &corev1.Node{}
	node.Name = field(s.api.get(machines, tight[1]), "status.nodeRef.name").(string)
	failure := fmt.Sprintf(`{"status": {"conditions": [{"type": "DiskFailure", "status": "True", "lastTransitionTime": %q}]}}`, time.Now().Add(-time.Minute).UTC().Format(time.RFC3339))
	check(t, s.api.Status().Patch(t.Context(), node, client.RawPatch("application/strategic-merge-patch+json", []byte(failure))))
	l.awaitSuccessor(t, tight[1])
	equal(t, "gone", less(s.names, s.api.names(machines)), tight)
	check(t, s.api.Delete(t.Context(), healthCheck))
}

func testScaleDown(t *testing.T, l *lab) {
	s := l.standing(t)
	// Cluster API would take the first by name.
	chosen := s.api.poolMachines("surge")[1]
	s.api.patch(machines, chosen, `{"metadata": {"annotations": {"cluster.x-k8s.io/delete-machine": "yes"}}}`)
	smaller := strings.NewReplacer("cluster:", rolledValues, "replicas: 3", "replicas: 1", "surge: {replicas: 2}", "surge: {replicas: 1}").Replace(guardSite)
	writeFile(t, filepath.Join(l.site, "values.yaml"), smaller)
	contains(t, l.run(t, "apply", "--allow-replace", "--kubeconfig", l.kubeconfigAs(t, controller)), "3 machines will be deleted")
	if gone := less(s.names, s.api.names(machines)); len(gone) != 3 || !slices.Contains(gone, chosen) || len(s.api.poolMachines("control-plane")) != 1 {
		t.Errorf("%v went, want two of the control plane and %s", gone, chosen)
	}
	l.requireNoConsent(t)
}

func testExpiry(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	worker := management.get(machines, management.poolMachines("tight")[0])
	mark := func(to guard.Verb, lasts time.Duration) {
		m := guard.Mark{UID: worker.GetUID(), To: to, Until: time.Now().Add(lasts), By: "the test"}
		management.patch(machines, worker.GetName(), fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, release.ConsentAnnotation, m))
	}
	mayDelete := func(caller api) error { return caller.Delete(t.Context(), worker.DeepCopy(), client.DryRunAll) }
	mark(guard.Update, time.Hour)
	contains(t, fmt.Sprint(mayDelete(management.as(controller))), "without consent")
	mark(guard.Delete, time.Hour)
	check(t, mayDelete(management.as(controller)))
	contains(t, l.guard(t, 0, "status"), "to delete Machine/sylva-system/"+worker.GetName(), "by the test")
	mark(guard.Delete, 0)
	eventually(t, "the API server's clock has passed the end", func() bool { return mayDelete(management.as(controller)) != nil })
	contains(t, fmt.Sprint(mayDelete(management.as(controller))), "its consent ended at")
	check(t, mayDelete(management))

	// A command that reads leaves the mark, and the holder of the Lease takes it.
	l.requireEmptyPlan(t)
	contains(t, l.guard(t, 0, "status"), "ran out")
	l.run(t, "pause")
	l.requireNoConsent(t)
}

func testConsentByHand(t *testing.T, l *lab) {
	s := l.standing(t)
	tight := s.api.poolMachines("tight")
	contains(t, l.guard(t, 1, "allow", "MachineDeployment/sylva-system/none"), "protects no")
	contains(t, l.guard(t, 0, "allow", "MachineDeployment/sylva-system/"+tightPool), tight...)
	for _, name := range tight {
		s.api.patch(machines, name, fmt.Sprintf(hook, `"hold"`))
	}
	check(t, s.api.Delete(t.Context(), machineDeployments.named(tightPool)))
	// What belongs to an object that is being deleted keeps its consent.
	l.run(t, "pause")
	eventually(t, "its machines are being deleted", func() bool { return len(s.api.deleting(tight)) == len(tight) })
	for _, name := range tight {
		s.api.patch(machines, name, fmt.Sprintf(hook, "null"))
	}
	eventually(t, "the pool has gone", func() bool { return s.api.get(machineDeployments, tightPool) == nil })
	equal(t, "gone", less(s.names, s.api.names(machines)), tight)
	l.run(t, "apply")
}

func testSwitch(t *testing.T, l *lab) {
	s := l.standing(t)
	l.guard(t, 0, "off")
	contains(t, l.run(t, "apply"), "the guard was turned off")
	contains(t, l.guard(t, 1, "status"), "is off", "sandbox-admin")
	check(t, s.api.kubectl(machineDeployments, tightPool, `{"spec": {"replicas": 1}}`))
	eventually(t, "the edit has cost a machine", func() bool { return len(s.api.poolMachines("tight")) == 1 })
	l.guard(t, 0, "on")
	l.guard(t, 0, "status")

	binding := kind("ValidatingAdmissionPolicyBinding.v1.admissionregistration.k8s.io").global("coppice-guard")
	check(t, s.api.Patch(t.Context(), binding, client.RawPatch(client.Merge.Type(), []byte(`{"spec": {"matchResources": {"objectSelector": {"matchLabels": {"no": "such"}}}}}`))))
	contains(t, l.guard(t, 1, "status"), "not whole")

	// This is a cluster as the released coppice left it.
	check(t, s.api.DeleteAllOf(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{}))
	check(t, s.api.DeleteAllOf(t.Context(), &admissionv1.ValidatingAdmissionPolicy{}))
	contains(t, l.guard(t, 1, "status"), "does not have it")
	contains(t, l.run(t, "apply"), "Turning the guard on")
	l.guard(t, 0, "status")
	if output := l.run(t, "apply"); strings.Contains(output, "guard") {
		t.Errorf("the guard was announced again:\n%s", output)
	}
}
