package deploy

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// planeMachine is healthy (h), is down (d), or has no Node and has not started (n), has just started (j) or started long ago (o).
func planeMachine(i int, state rune) *clusterv1.Machine {
	name := fmt.Sprint("m", i)
	m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{UID: "cp", Controller: new(true)}},
		CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Hour)),
	}}
	switch state {
	case 'h':
		m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineNodeReadyCondition, Status: metav1.ConditionTrue}}
		fallthrough
	case 'd':
		m.Status.NodeRef.Name = name
	case 'j':
		m.CreationTimestamp = metav1.Now()
		fallthrough
	case 'o':
		m.Spec.ProviderID = name
	}
	return m
}

// planeOf returns a delivery whose plan names all the machines, and the cluster as it is by now.
func planeOf(t *testing.T, kind, planned, now string) (*delivery, *watch.Cluster) {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := clusterv1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	c := &watch.Cluster{ControlPlane: object(t, "{kind: "+kind+", metadata: {uid: cp}, spec: {replicas: 3, machineTemplate: {nodeDrainTimeout: 1m}}, status: {conditions: []}}")}
	api, approval := fake.NewClientBuilder().WithScheme(scheme), Approval{Cluster: plan.Cluster{Pools: []plan.Pool{{Name: rollout.ControlPlane}}}}
	for i, state := range planned {
		seen, m := planeMachine(i, state), planeMachine(i, rune(now[i]))
		approval.Pools[0].Machines = append(approval.Pools[0].Machines, m.Name)
		approval.Machines = append(approval.Machines, rollout.ControlPlaneMachineOf(seen, nil, nil))
		c.Machines, api = append(c.Machines, *m), api.WithObjects(m)
	}
	d := &delivery{api: api.Build(), approval: approval, release: &release.Release{Context: release.Workload}, progress: progress.New(io.Discard)}
	d.giver = guard.NewGiver(d.api)
	return d, c
}

func TestABrokenMachineGoesFirstUnlessEtcdNeedsIt(t *testing.T) {
	const rke2, kubeadm, canonical = "RKE2ControlPlane", "KubeadmControlPlane", "CK8sControlPlane"
	for name, tc := range map[string]struct{ kind, planned, now, done, obstacle string }{
		"it never joined":                      {rke2, "hhhn", "hhhn", "m3 deleted", ""},
		"the first machine":                    {rke2, "o", "o", "m0 deleted", ""},
		"a member that is down":                {kubeadm, "hdh", "hdh", "m1 deleted", ""},
		"one at a time":                        {rke2, "hhdd", "hhdd", "m2 deleted", ""},
		"Canonical's member is only marked":    {canonical, "hhhd", "hhhd", "m3 marked", ""},
		"it has recovered":                     {rke2, "hdh", "hhh", "", ""},
		"it broke after the plan":              {rke2, "hhh", "hdh", "", ""},
		"another has gone down since":          {rke2, "hdh", "hdd", "", "no quorum"},
		"it may be joining a single member":    {rke2, "hj", "hj", "", "it may be joining etcd"},
		"it has had the time to join":          {rke2, "ho", "ho", "m1 deleted", ""},
		"etcd can do without one that's early": {rke2, "hhhj", "hhhj", "m3 deleted", ""},
	} {
		d, c := planeOf(t, tc.kind, tc.planned, tc.now)
		obstacle, err := d.removeBroken(t.Context(), c)
		var done []string
		for _, m := range c.Machines {
			if d.api.Get(t.Context(), client.ObjectKeyFromObject(&m), &m) != nil {
				done = append(done, m.Name+" deleted")
			} else if metav1.HasAnnotation(m.ObjectMeta, clusterv1.DeleteMachineAnnotation) {
				done = append(done, m.Name+" marked")
			}
		}
		if err != nil || strings.Join(done, ", ") != tc.done || !strings.Contains(obstacle, tc.obstacle) || (obstacle == "") != (tc.obstacle == "") {
			t.Errorf("%s: %v, held by %q, with the error %v", name, done, obstacle, err)
		}
	}
}

func TestAManagementClustersOnlyMachineStaysWhileItsStatusIsRebuilt(t *testing.T) {
	d, c := planeOf(t, "RKE2ControlPlane", "o", "o")
	d.release.Context = release.Management
	if obstacle, err := d.removeBroken(t.Context(), c); err != nil || !strings.Contains(obstacle, "the only copy of etcd") {
		t.Errorf("got %q, %v", obstacle, err)
	}
}

func TestCanonicalsMachinesGetTheTimeoutsInPlace(t *testing.T) {
	d, c := planeOf(t, "CK8sControlPlane", "h", "h")
	var m clusterv1.Machine
	if err := errors.Join(d.syncTimeouts(t.Context(), c), d.api.Get(t.Context(), client.ObjectKey{Name: "m0"}, &m)); err != nil {
		t.Fatal(err)
	}
	if got := m.Spec.Deletion; ptr.Deref(got.NodeDrainTimeoutSeconds, -1) != 60 || ptr.Deref(got.NodeDeletionTimeoutSeconds, -1) != 0 {
		t.Errorf("got %+v", got)
	}
}
