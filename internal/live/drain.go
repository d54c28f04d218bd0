package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/watch"
)

// drain tells which pods Cluster API evicts from a node whose machine goes.
type drain struct {
	cluster *clusterv1.Cluster
	// machines are by the name of their Node.
	machines map[string]*clusterv1.Machine
	// rules are in the order in which they count.
	rules []clusterv1.MachineDrainRule
	// namespaces has each one's labels, if there are rules.
	namespaces map[string]map[string]string
}

func readDrain(ctx context.Context, management, api client.Reader, c *watch.Cluster) (*drain, error) {
	d := &drain{cluster: &c.Object, machines: map[string]*clusterv1.Machine{}, namespaces: map[string]map[string]string{}}
	for i, m := range c.Machines {
		if m.Status.NodeRef.IsDefined() {
			d.machines[m.Status.NodeRef.Name] = &c.Machines[i]
		}
	}
	var rules clusterv1.MachineDrainRuleList
	if err := management.List(ctx, &rules, client.InNamespace(c.Object.Namespace)); err != nil {
		return nil, fmt.Errorf("cannot list MachineDrainRule objects: %w", err)
	}
	if len(rules.Items) == 0 {
		return d, nil
	}
	d.rules = slices.SortedFunc(slices.Values(rules.Items), func(a, b clusterv1.MachineDrainRule) int { return cmp.Compare(a.Name, b.Name) })
	namespaces, err := listMetadata(ctx, api, "Namespace")
	for _, namespace := range namespaces {
		d.namespaces[namespace.Name] = namespace.Labels
	}
	return d, err
}

func (d *drain) evicts(pod *corev1.Pod) bool {
	m := d.machines[pod.Spec.NodeName]
	if m == nil || pod.DeletionTimestamp != nil || metav1.HasAnnotation(m.ObjectMeta, clusterv1.ExcludeNodeDrainingAnnotation) {
		return false
	}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) {
		return false
	}
	if slices.Contains([]string{"skip", "wait-completed", "waitcompleted"}, strings.ToLower(pod.Labels[clusterv1.PodDrainLabel])) {
		return false
	}
	for _, rule := range d.rules {
		ofMachine := slices.ContainsFunc(rule.Spec.Machines, func(s clusterv1.MachineDrainRuleMachineSelector) bool {
			return matches(s.Selector, m.Labels) && matches(s.ClusterSelector, d.cluster.Labels)
		})
		ofPod := slices.ContainsFunc(rule.Spec.Pods, func(s clusterv1.MachineDrainRulePodSelector) bool {
			return matches(s.Selector, pod.Labels) && matches(s.NamespaceSelector, d.namespaces[pod.Namespace])
		})
		if (ofMachine || len(rule.Spec.Machines) == 0) && (ofPod || len(rule.Spec.Pods) == 0) {
			return rule.Spec.Drain.Behavior == clusterv1.MachineDrainRuleDrainBehaviorDrain
		}
	}
	return true
}
