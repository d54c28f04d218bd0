package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

const shrinkFirstPool = "cluster.machine_deployments.md0.replicas=1"

func volume(name, source, key string, values ...string) string {
	if key != "" {
		source += fmt.Sprintf(", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, strings.Join(values, ", "))
	}
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {claimRef: {namespace: db, name: %[1]s}, %s}}", name, source)
}

func localPath(name, machine string) string {
	return volume(name, "hostPath: {path: /opt/a}", "kubernetes.io/hostname", "node-"+machine)
}

func replica(machine, path, more string) string {
	return fmt.Sprintf("{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: %s, namespace: longhorn-system}, spec: {volumeName: handle, nodeID: node-%[1]s, diskPath: %s, healthyAt: once, %s}}", machine, path, more)
}

// losses writes each volume and its machines, with ! if its loss is certain.
func losses(r *Result) string {
	var list []string
	for _, v := range r.Clusters[0].Volumes {
		list = append(list, fmt.Sprint(map[bool]string{true: "!"}[v.Certain], v.Claim, v.Machines))
	}
	return strings.Join(list, " ")
}

func TestALivePlanNamesTheVolumesThatGoWithMachines(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	for _, tc := range []struct{ name, volume, edit, want string }{
		{"local-path", localPath("a", "md0-1"), rollFirstPool, "!db/a[md0-1]"},
		{"on a machine that stays", localPath("a", "md1-0"), rollFirstPool, ""},
		{"a pool that goes", localPath("a", "md0-1"), "cluster.machine_deployments.md0=null", "!db/a[md0-1]"},
		{"a pool that shrinks", localPath("a", "md0-1"), shrinkFirstPool, "db/a[md0-1]"},
		{"a new provider", localPath("a", "md0-1"), "units.capd.version=v1.14.9", "db/a[md0-1]"},
		{"a local disk", volume("a", "local: {path: /mnt/a}", "kubernetes.io/hostname", "node-md0-0"), rollFirstPool, "!db/a[md0-0]"},
		{"a folder on one of two nodes", volume("a", "local: {path: /mnt/a}", "kubernetes.io/hostname", "node-md0-0", "node-md1-0"), rollFirstPool, "db/a[md0-0]"},
		{"a folder on any node", volume("a", "hostPath: {path: /a}", ""), rollFirstPool, "db/a[md0-0 md0-1]"},
		{"a driver of local disks", volume("a", "csi: {driver: lvm, volumeHandle: a}", "lvm/node", "node-md0-0"), rollFirstPool, "!db/a[md0-0]"},
		{"a cloud's disk in a zone", volume("a", "csi: {driver: cinder, volumeHandle: a}", "zone", "md0"), rollFirstPool, ""},
		{"a file server", volume("a", "nfs: {server: files, path: /a}", ""), rollFirstPool, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if r := (simulatedCluster{dir: dir, objects: []string{tc.volume}}).plan(t, tc.edit); losses(r) != tc.want || strings.Contains(fmt.Sprint(r.Clusters[0].Limits), "nodes-unread") {
				t.Errorf("got %q, want %q, with the limits %v", losses(r), tc.want, r.Clusters[0].Limits)
			}
		})
	}
}

func TestALonghornVolumeIsNamedWhenNoReplicaRemains(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const root, data = "/var/lib/longhorn/", "/var/longhorn/disks/sdb"
	disk := "units.longhorn.enabled=true" + onHost(3, "longhorn_disk_config[0].path="+data)
	for _, tc := range []struct {
		name, edit, want string
		replicas         []string
	}{
		{"on the disk of the OS", rollFirstPool, "db/a[md0-0]", []string{replica("md0-0", root, "")}},
		{"another on a machine that stays", rollFirstPool, "", []string{replica("md0-0", root, ""), replica("md1-0", root, "")}},
		{"that one has failed", rollFirstPool, "db/a[md0-0]", []string{replica("md0-0", root, ""), replica("md1-0", root, "failedAt: once")}},
		{"that one's node is gone", rollFirstPool, "db/a[md0-0]", []string{replica("md0-0", root, ""), replica("gone", root, "")}},
		{"on a data disk that its host keeps", rollFirstPool, "", []string{replica("md0-0", data, "")}},
		{"on a data disk that the values drop", rollFirstPool + onHost(3, "longhorn_disk_config=null"), "db/a[md0-0]", []string{replica("md0-0", data, "")}},
		{"on a data disk whose host leaves", "cluster.machine_deployments.md0=null", "db/a[md0-0]", []string{replica("md0-0", data, "")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			objects := append(tc.replicas, volume("a", "csi: {driver: driver.longhorn.io, volumeHandle: handle}", ""))
			if got := losses(simulatedCluster{dir: dir, applied: disk, objects: objects}.plan(t, tc.edit)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAPlanThatCannotSeeTheVolumesSaysSo(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	down := simulatedCluster{dir: dir, down: true}
	requireBlocked(t, down.plan(t, rollFirstPool), "", "volumes may be lost with the machines")
	requireBlocked(t, offline(t, load(t, dir, ""), load(t, dir, rollFirstPool), ""), "", "volumes may be lost with the machines")
	const grow = "cluster.machine_deployments.md0.replicas=3"
	for _, r := range []*Result{down.plan(t, grow), offline(t, load(t, dir, ""), load(t, dir, grow), "")} {
		if limits := r.Clusters[0].Limits; len(limits) > 0 {
			t.Errorf("no machine goes, and the plan has the limits %v", limits)
		}
	}
}

func TestConsentCoversOnlyTheVolumesThatWereShown(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	with := func(objects ...string) *Result {
		return simulatedCluster{dir: dir, objects: objects}.plan(t, rollFirstPool)
	}
	a, b := localPath("a", "md0-0"), localPath("b", "md0-1")
	unread := simulatedCluster{dir: dir, down: true}.plan(t, rollFirstPool)
	estimate := &Result{Saved: plan.Saved{Plan: offline(t, load(t, dir, ""), load(t, dir, rollFirstPool), "").Plan}}
	for _, tc := range []struct {
		name         string
		shown, later *Result
		refusal      string
	}{
		{"the same", with(a), with(a), ""},
		{"fewer", with(a, b), with(a), ""},
		{"one more", with(a), with(a, b), "the volume b of the claim db/b would go"},
		{"the same volume for another claim", with(a), with(strings.Replace(a, "namespace: db", "namespace: shop", 1)), "the claim shop/a"},
		{"an offline plan, and there is none", estimate, with(), ""},
		{"an offline plan, and there is one", estimate, with(a), "did not show"},
		{"the cluster answers again", unread, with(a), "did not show"},
		{"it no longer answers", with(a), unread, "cannot be read now"},
		{"it still does not answer", unread, unread, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var saved plan.Saved
			text, _ := json.Marshal(tc.shown.Saved)
			if err := json.Unmarshal(text, &saved); err != nil {
				t.Fatal(err)
			}
			show := func(*Result) error { return nil }
			yes := Gate{Show: show, Ask: func(context.Context, string) (bool, error) { return true, nil }}
			_, afterYes := yes.pass(t.Context(), tc.shown, func() (*Result, error) { return tc.later, nil })
			_, withSaved := Gate{Show: show, Saved: &saved}.pass(t.Context(), tc.later, nil)
			for _, err := range []error{afterYes, withSaved} {
				if (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
					t.Errorf("got %v, want %q", err, tc.refusal)
				}
			}
		})
	}
	if got := with(a).losses(); !strings.Contains(got, "loses the volumes") {
		t.Errorf("the question says only that it %s", got)
	}
}

func TestABudgetThatCanNeverAllowAnEvictionBlocks(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	budget := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: db}, spec: {selector: {matchLabels: {app: db}}, %s}, status: {disruptionsAllowed: 0}}", name, spec)
	}
	set := func(replicas int) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: db, uid: set}, spec: {replicas: %d, template: {metadata: {labels: {app: db}}}}}", replicas)
	}
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: db-0, namespace: db, labels: {app: db},
		ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set, controller: true}]},
		spec: {nodeName: node-md0-0}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`
	edited := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	labelled := func(label string) string { return edited(pod, "labels: {", "labels: {"+label+", ") }
	never, unready := budget("db", "maxUnavailable: 0"), edited(pod, `"True"`, `"False"`)
	const skip = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDrainRule, metadata: {name: skip, namespace: sylva-system}, spec: {drain: {behavior: Skip}, pods: [{selector: {matchLabels: {app: db}}}]}}"
	const blocked = "disruption-budget"
	for _, tc := range []struct {
		name, edit, code, words string
		objects                 []string
	}{
		{"none may be unavailable", rollFirstPool, blocked, "db/db-0 on machine md0-0 cannot be evicted: the PodDisruptionBudget db/db has maxUnavailable 0", []string{never, set(3), pod}},
		{"all must be available", rollFirstPool, blocked, "minAvailable 1, of 1", []string{budget("db", "minAvailable: 1"), set(1), pod}},
		{"a percentage that rounds up to all", rollFirstPool, blocked, "minAvailable 70%, of 3", []string{budget("db", "minAvailable: 70%"), set(3), pod}},
		{"a percentage that rounds up to one", rollFirstPool, "", "", []string{budget("db", "maxUnavailable: 1%"), set(3), pod}},
		{"at zero only while other pods are missing", rollFirstPool, "", "", []string{budget("db", "minAvailable: 2"), set(3), pod}},
		{"two budgets for one pod", rollFirstPool, blocked, "more than one", []string{budget("a", "maxUnavailable: 1"), budget("b", "maxUnavailable: 1"), set(3), pod}},
		{"its machine stays", rollControlPlane, "", "", []string{never, set(1), pod}},
		{"its pool goes", "cluster.machine_deployments.md0=null", blocked, "", []string{never, set(1), pod}},
		{"its pool shrinks", shrinkFirstPool, "", "If that machine goes", []string{never, set(1), pod}},
		{"and every machine has one", shrinkFirstPool, blocked, "", []string{never, set(2), pod, edited(pod, "db-0", "db-1", "md0-0", "md0-1")}},
		{"Longhorn's instance manager", rollFirstPool, "", "", []string{
			edited(budget("db", "minAvailable: 1"), "app: db", "longhorn.io/component: instance-manager"), labelled("longhorn.io/component: instance-manager"),
		}},
		{"a budget with no number", rollFirstPool, blocked, "neither", []string{budget("db", ""), set(3), pod}},
		{"an operator's budget", rollFirstPool, "", "until the operator of Postgres db lifts", []string{
			edited(never, "namespace: db", "namespace: db, ownerReferences: [{apiVersion: example.net/v1, kind: Postgres, name: db, uid: a, controller: true}]"), set(1), pod,
		}},
		{"the same apply changes its unit", rollFirstPool + "units.calico.labels.a=b", "", "unless the change of unit calico", []string{
			edited(never, "namespace: db", "namespace: db, labels: {helm.toolkit.fluxcd.io/name: calico, helm.toolkit.fluxcd.io/namespace: sylva-system}"), set(1), pod,
		}},
		{"a drain that gives up", rollFirstPool + "cluster.nodeDrainTimeout=5m", "", "after 5m0s", []string{never, set(1), pod}},
		{"a DaemonSet's pod", rollFirstPool, "", "", []string{never, edited(pod, "StatefulSet", "DaemonSet")}},
		{"a pod that has finished", rollFirstPool, "", "", []string{never, edited(pod, "Running", "Succeeded")}},
		{"a pod that drains skip", rollFirstPool, "", "", []string{never, set(1), labelled("cluster.x-k8s.io/drain: skip")}},
		{"a rule that skips it", rollFirstPool, "", "", []string{never, set(1), pod, skip}},
		{"a rule for other pods", rollFirstPool, blocked, "", []string{never, set(1), pod, edited(skip, "app: db", "app: web")}},
		{"a pod that is not ready", rollFirstPool, blocked, "", []string{never, set(1), unready}},
		{"and may then always go", rollFirstPool, "", "", []string{budget("db", "maxUnavailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow"), set(1), unready}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := simulatedCluster{dir: dir, objects: tc.objects}.plan(t, tc.edit)
			requireBlocked(t, r, tc.code, tc.words)
			c := r.Clusters[0]
			if noted := slices.ContainsFunc(c.Notes, func(note string) bool { return strings.Contains(note, "evicted") }); noted != (tc.code == "" && tc.words != "") || strings.Contains(fmt.Sprint(c.Limits), "nodes-unread") {
				t.Errorf("got the notes %v and the limits %v", c.Notes, c.Limits)
			}
		})
	}
}
