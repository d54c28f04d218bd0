package plan

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// member makes a control-plane machine that is healthy (h), has never joined (n), is down (d), or has a sick etcd (e).
func member(name string, state rune) rollout.Machine {
	m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1.MachineSpec{Version: "v1.34.1"}}
	if state != 'n' {
		status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}
		m.Status.NodeRef.Name = name
		m.Status.Conditions = []metav1.Condition{{Type: "NodeReady", Status: status[state != 'd']}, {Type: "EtcdMemberHealthy", Status: status[state != 'e']}}
	}
	return rollout.ControlPlaneMachineOf(m, nil, nil)
}

func TestThePlanNamesTheMachineThatAControlPlaneWaitsFor(t *testing.T) {
	const rke2, kubeadm, canonical = "RKE2ControlPlane", "KubeadmControlPlane", "CK8sControlPlane"
	const first = "so apply removes it first"
	for name, tc := range map[string]struct {
		kind, machines string
		from, to       int64
		version        string
		started        bool
		want           string
	}{
		"a successor that never joined":       {rke2, "hhhn", 3, 3, "v1.34.2", true, "m3 has not joined, and the control plane waits for it, " + first},
		"the same with kubeadm":               {kubeadm, "hn", 1, 1, "v1.34.2", true, first},
		"the same with Canonical":             {canonical, "hn", 1, 1, "v1.34.2", true, first},
		"the first machine of a new cluster":  {rke2, "n", 3, 3, "v1.34.2", false, first},
		"a member whose etcd is sick":         {kubeadm, "heh", 3, 3, "v1.34.2", true, "m1 fails the check EtcdMemberHealthy, and the control plane waits for it, " + first},
		"a control plane that shrinks":        {canonical, "hn", 3, 1, "v1.34.1", true, first},
		"the only member":                     {rke2, "d", 1, 1, "v1.34.2", true, "it holds the only copy of etcd"},
		"the only member has lost its Node":   {rke2, "n", 1, 1, "v1.34.2", true, "it holds the only copy of etcd"},
		"two of three are down":               {rke2, "hdd", 3, 3, "v1.34.2", true, "no quorum for etcd"},
		"a machine that the change leaves":    {rke2, "hdh", 3, 5, "v1.34.1", true, "this change does not replace it"},
		"Canonical's member, with no room":    {canonical, "hdh", 3, 3, "v1.34.2", true, "maxSurge to 0"},
		"Canonical's member, after the surge": {canonical, "hhhd", 3, 3, "v1.34.2", true, first},
		"all are healthy":                     {rke2, "hhh", 3, 3, "v1.34.2", true, ""},
	} {
		side := func(version string, replicas int64) []Content {
			owner := &unstructured.Unstructured{Object: map[string]any{
				"kind": tc.kind, "spec": map[string]any{"replicas": replicas, "version": version, "rolloutStrategy": map[string]any{"type": "RollingUpdate"}},
				"status": map[string]any{"conditions": []any{}, "initialized": tc.started},
			}}
			return []Content{{Name: release.ClusterUnit, Objects: []*unstructured.Unstructured{owner}}}
		}
		old := side("v1.34.1", tc.from)
		pair := Pair{Before: &Before{Live: true, Units: old, Objects: old[0].Objects}, After: &After{Units: side(tc.version, tc.to)}}
		for i, state := range tc.machines {
			pair.Before.Machines = append(pair.Before.Machines, member(fmt.Sprint("m", i), state))
		}
		got := NewFleet(pair, Options{}).Cluster(pair)
		said := fmt.Sprint(got.Notes, got.Blockers)
		if !strings.Contains(said, tc.want) || strings.Contains(said, first) != strings.Contains(tc.want, first) {
			t.Errorf("%s: got %s, want %q", name, said, tc.want)
		}
		broken := fmt.Sprint("m", strings.IndexAny(tc.machines, "nde"))
		if strings.Contains(tc.want, first) && !strings.Contains(fmt.Sprint(got.Pools[0].Machines), broken) {
			t.Errorf("%s: the machines that go are %v", name, got.Pools[0].Machines)
		}
	}
}
