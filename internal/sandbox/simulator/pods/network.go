package pods

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

const (
	networkLabel = "sandbox.coppice.dev/cni"
	cloudLabel   = "sandbox.coppice.dev/cloud-controller"
	// UninitializedTaint is on a cloud's Node until a cloud controller has seen it.
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
)

// NetworkPlugin returns a DaemonSet that gives its cluster a CNI for as long as it exists.
func NetworkPlugin(namespace, name string) *appsv1.DaemonSet {
	return daemonSet(namespace, name, networkLabel)
}

// CloudController returns a DaemonSet that initializes its cluster's Nodes for as long as it exists.
func CloudController(namespace, name string) *appsv1.DaemonSet {
	return daemonSet(namespace, name, cloudLabel)
}

func daemonSet(namespace, name, label string) *appsv1.DaemonSet {
	like := Deployment(namespace, name, name)
	like.Labels[label] = "true"
	return &appsv1.DaemonSet{
		ObjectMeta: like.ObjectMeta,
		Spec:       appsv1.DaemonSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template},
	}
}

// AwaitNetwork is Pending until a Node is ready, which takes a CNI.
func AwaitNetwork(ctx context.Context, c client.Client) error {
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil || slices.ContainsFunc(nodes.Items, isReady) {
		return err
	}
	return simulator.Pending("no Node is ready: the cluster has no CNI yet")
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func initializeNode(ctx context.Context, c client.Client, node *corev1.Node) error {
	i := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == UninitializedTaint })
	if i < 0 {
		return nil
	}
	var controllers appsv1.DaemonSetList
	if err := c.List(ctx, &controllers, client.HasLabels{cloudLabel}); err != nil || len(controllers.Items) == 0 {
		return err
	}
	node.Spec.Taints = slices.Delete(node.Spec.Taints, i, i+1)
	return c.Update(ctx, node)
}

func reconcileNode(ctx context.Context, c client.Client, node *corev1.Node) error {
	if err := initializeNode(ctx, c, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	var plugins appsv1.DaemonSetList
	if err := c.List(ctx, &plugins, client.HasLabels{networkLabel}); err != nil {
		return err
	}
	networked := len(plugins.Items) > 0
	if len(node.Status.Conditions) > 0 && isReady(*node) == networked {
		return nil
	}
	now := metav1.Now()
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastTransitionTime: now}
	if !networked {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", "the cluster has no CNI"
	}
	patch := client.MergeFrom(node.DeepCopy())
	node.Status.Conditions = []corev1.NodeCondition{ready}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse, LastTransitionTime: now})
	}
	return client.IgnoreNotFound(c.Status().Patch(ctx, node, patch))
}
