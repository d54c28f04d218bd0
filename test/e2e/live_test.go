package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"coppice.dev/coppice/internal/kube"
)

const (
	ipPools  kind = "IPPool.v1alpha1.ipam.metal3.io"
	ipClaims kind = "IPClaim.v1alpha1.ipam.metal3.io"
)

// testWhatIsOnNodes puts a volume, and then a pod with a budget, on a worker that a plan replaces. No machine goes.
func testWhatIsOnNodes(t *testing.T, l *lab) {
	management, ctx := l.api(t, clusterName), t.Context()
	const edit = "--set=cluster.machine_deployments.workers.kubelet_extra_args.v=7"
	worker, saved := management.poolMachines("workers")[0], filepath.Join(t.TempDir(), "saved.plan")
	node := field(management.get(machines, worker), "status.nodeRef.name").(string)
	contains(t, l.run(t, "plan", edit, "--out", saved), "the control plane's certificates expire on 2", "the kubeconfig in use expires on 20")

	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "on-the-worker"}, Spec: corev1.PersistentVolumeSpec{
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		ClaimRef:               &corev1.ObjectReference{Namespace: "default", Name: "orders"},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/opt/orders"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}},
	}}
	check(t, management.Create(ctx, volume))
	contains(t, l.fail(t, "apply", edit, "--plan", saved), "1 volume will be lost", "claim default/orders, volume on-the-worker (1Gi): lost with "+worker, "which it did not show")

	id := metav1.ObjectMeta{Namespace: "default", Name: "orders", Labels: map[string]string{"app": "orders"}}
	pod := &corev1.Pod{ObjectMeta: id, Spec: corev1.PodSpec{NodeName: node, TerminationGracePeriodSeconds: new(int64), Containers: []corev1.Container{{Name: "a", Image: "none"}}}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: id, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: id.Labels},
	}}
	check(t, management.Create(ctx, pod))
	pod.Status.Phase = corev1.PodRunning
	check(t, management.Status().Update(ctx, pod))
	check(t, management.Create(ctx, budget))
	contains(t, l.fail(t, "apply", edit, "--allow-replace"), "PodDisruptionBudget default/orders has minAvailable 1, of 1", "disruption-budget", "nothing was changed")

	check(t, management.Delete(ctx, budget))
	check(t, management.Delete(ctx, pod))
	check(t, management.Delete(ctx, volume))
	// No controller runs here that would take its finalizer off.
	_ = kube.Patch(ctx, management, volume, kube.Fields{"metadata": kube.Fields{"finalizers": nil}}) // it may have had none

	first := management.get(machines, management.poolMachines("control-plane")[0])
	management.patch(machines, first.GetName(), `{"metadata": {"annotations": {"machine.cluster.x-k8s.io/certificates-expiry": "`+first.GetCreationTimestamp().AddDate(0, 6, 0).Format(time.RFC3339)+`"}}}`)
	date := first.GetCreationTimestamp().UTC().AddDate(0, 6, 0).Format(time.DateOnly)
	eventually(t, "Cluster API reports the date", func() bool {
		return strings.HasPrefix(fmt.Sprint(field(management.get(machines, first.GetName()), "status.certificatesExpiryDate")), date)
	})
	contains(t, l.spawn(t, "status", "--sandbox").wait(t, 0), "  "+date+"\n", "The kubeconfig in use expires on 20")
}

// requireSureFailuresBlocked plans edits after which a new machine would hang, on the site of `coppice init`.
func (l *lab) requireSureFailuresBlocked(t *testing.T, args []string) {
	t.Helper()
	var taken any
	for claim, address := range field(l.api(t, clusterName).get(ipPools, clusterName+"-primary"), "status.indexes").(map[string]any) {
		if !strings.HasPrefix(claim, "server-3-") {
			taken = address
		}
	}
	edits := valuesFile(t, `{ntp: {enabled: true, servers: [ntp.example.net]}, cluster: {
  control_plane: {network_interfaces: {ens9: {type: phy}}},
  baremetal_hosts: {server-3: {ip_preallocations: {primary: %s}, bmh_spec: {rootDeviceHints: {deviceName: /dev/sdz}}}}}}`, taken)
	contains(t, l.fail(t, "plan", slices.Concat(args, []string{"-f", edits})...),
		"needs a card named ens9", "the host server-3 has no disk that matches", fmt.Sprint(taken, " is reserved for host server-3"))
}

// requireAddressHealed leaves a worker's successor without an address, and has apply give the pool its range again.
func (l *lab) requireAddressHealed(t *testing.T, args []string) {
	t.Helper()
	const pool, claim = clusterName + "-primary", "server-3-" + clusterName + "-primary"
	management := l.api(t, clusterName)
	held := field(management.get(ipPools, pool), "status.indexes").(map[string]any)
	var ranges []string
	for _, address := range held {
		ranges = append(ranges, fmt.Sprintf(`{"start": %q, "end": %[1]q}`, address))
	}
	check(t, management.kubectl(ipPools, pool, fmt.Sprintf(`{"spec": {"pools": [%s], "preAllocations": {"other": %q}}}`, strings.Join(ranges, ", "), held[claim])))
	check(t, management.Delete(t.Context(), machines.named(management.poolMachines("md0")[0])))
	eventually(t, "the new claim has an error", func() bool {
		return slices.ContainsFunc(management.list(ipClaims), func(o unstructured.Unstructured) bool { return field(&o, "status.errorMessage") != nil })
	})
	l.run(t, "apply", args...)
	if field(management.get(ipClaims, claim), "status.address") == nil {
		t.Error("the worker has no address")
	}
}
