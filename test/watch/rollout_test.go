package watch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
)

const (
	capi          = "apiVersion: cluster.x-k8s.io/v1beta1"
	clusterObject = "{" + capi + ", kind: Cluster, metadata: {name: edge, namespace: NS}}"
	running       = "{nodeRef: {name: node}, conditions: [{type: Ready, status: 'True'}, {type: NodeHealthy, status: 'True'}]}"
)

func template(version string) string {
	return "template: {spec: {version: " + version + "}}"
}

func deployment(status string) string {
	return "{" + capi + ", kind: MachineDeployment, metadata: {name: md0}, spec: {clusterName: edge, replicas: 2, " + template("v1.32.0") + "}, status: " + status + "}"
}

func machine(name, version string, set types.UID, status string) string {
	providerID := "''"
	if status == running {
		providerID = name
	}
	return fmt.Sprintf(`{%s, kind: Machine, metadata: {name: %s, labels: {cluster.x-k8s.io/deployment-name: md0},
    ownerReferences: [{%[1]s, kind: MachineSet, name: %[3]s, uid: %q, controller: true}]},
  spec: {clusterName: edge, version: %[3]s, providerID: %[6]s, bootstrap: {dataSecretName: data},
    infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, name: %[2]s}}, status: %[5]s}`, capi, name, version, set, status, providerID)
}

// summaries returns those of a recording that is still being written.
func summaries(t *testing.T, record string) (all []*event.Summary) {
	t.Helper()
	if err := event.Read(strings.NewReader(read(t, record)), func(events []event.Event) error {
		for _, e := range events {
			if e.Summary != nil {
				all = append(all, e.Summary)
			}
		}
		return nil
	}); !errors.Is(err, event.ErrCut) {
		t.Fatalf("reading the recording so far gives %v", err)
	}
	return all
}

func testRollout(t *testing.T, c *cluster) {
	s := c.space(t, "rollout")
	s.publish(map[string]string{"cluster": clusterObject})
	s.put(configMap("network", "key"))
	s.put(unit("calico", "empty", gatedBy("network")))
	s.put(unit("cluster", "cluster", ""))
	// As in Sylva, the unit that waits for the machines does not name them.
	s.put(unit("machines-ready", "empty", gatedBy("rolled")+", "+after("cluster")))
	s.put(unit("status", "empty", "dependsOn: [{name: calico}, {name: machines-ready}]"))
	s.reaches("calico", watch.Ready)
	s.reaches("cluster", watch.Ready)

	const before, now = "v1.31.8", "v1.32.0"
	sets := map[string]types.UID{}
	for _, version := range []string{before, now} {
		sets[version] = s.put("{" + capi + ", kind: MachineSet, metadata: {name: " + version + "}, spec: {clusterName: edge, " + template(version) + "}}").GetUID()
	}
	s.put(deployment("{observedGeneration: 1, replicas: 3, availableReplicas: 2}"))
	for i := range 2 {
		s.put(machine(fmt.Sprint("old-", i), before, sets[before], running))
		for _, name := range []string{"old", "new"} {
			s.put(fmt.Sprintf("{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3Machine, metadata: {name: %s-%d}, spec: {image: {url: 'http://images/%[1]s.raw'}}}", name, i))
		}
	}
	provision := func(name string) {
		s.put("{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: host-" + name + "}, " +
			"spec: {consumerRef: {kind: Metal3Machine, name: " + name + "}}, status: {provisioning: {state: provisioning}}}")
		s.put(machine(name, now, sets[now], "{phase: Provisioning}"))
	}
	provision("new-0")
	record := filepath.Join(t.TempDir(), "events")
	r := s.watch("Kustomization/status", "--record", record)
	r.says("machine 1 of 2, BareMetalHost/rollout/host-new-0 of machine new-0: provisioning")
	// On a slow machine, the first looks are shown before every kind has been read.
	var settled int
	eventually(t, "a look has seen everything", func() bool {
		seen := summaries(t, record)
		settled = slices.IndexFunc(seen, func(s *event.Summary) bool {
			return len(s.Blockers) > 0 && strings.HasPrefix(s.Blockers[0].Text, "machine 1 of 2, BareMetalHost")
		})
		return settled >= 0
	})

	// Calico's health check fails at its next reconciliation, as when a node drains.
	s.remove(configMap("network", "key"))
	s.patch(unit("calico", "empty", ""), `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "again"}}}`)
	r.says("meanwhile, unready again: ConfigMap/rollout/network of unit calico")
	beforeFlap := len(r.output())
	start(t, "status", "--kubeconfig", c.KubeconfigFile).exits(0, "rollout/edge", "0/2", "v1.31.8", "v1.32.0", "old.raw", "new.raw", "waiting for machine 1 of 2")
	s.put(machine("new-0", now, sets[now], running))
	provision("new-1")
	s.remove(machine("old-0", before, sets[before], running))
	r.says("machine 2 of 2, BareMetalHost/rollout/host-new-1")
	s.put(configMap("network", "key"))
	s.reaches("calico", watch.Ready)

	asides := 0
	for _, summary := range summaries(t, record)[settled:] {
		// A look that leads to a new kind waits for the API server, which is no object.
		if len(summary.Blockers) > 0 && summary.Blockers[0].Object == "" {
			summary.Blockers = summary.Blockers[1:]
		}
		if len(summary.Blockers) == 0 || !strings.HasPrefix(summary.Blockers[0].Text, "machine ") {
			t.Errorf("the eye went to %v", summary.Blockers)
		}
		if slices.ContainsFunc(summary.Blockers, func(b event.Blocker) bool { return b.Aside }) {
			asides++
		}
	}
	if asides == 0 {
		t.Error("the flap is no side note in the recording")
	}

	s.patch(clusterObject, `{"spec": {"paused": true}}`)
	r.says("Cluster/rollout/edge, which is paused")
	s.patch(clusterObject, `{"spec": {"paused": false}}`)
	s.put(machine("new-1", now, sets[now], running))
	s.remove(machine("old-1", before, sets[before], running))
	s.put(deployment("{observedGeneration: 1, replicas: 2, availableReplicas: 2}"))
	s.put(configMap("rolled", "key"))
	if output := r.exits(0, "Machine/rollout/old-0 is gone", "4 of 4 units and 2 of 2 machines ready"); strings.Contains(output[beforeFlap:], "calico is ready") {
		t.Error("a unit that was through came back as news")
	}
}
