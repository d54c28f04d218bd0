package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/watch"
)

// budget is a PodDisruptionBudget, and what it covers.
type budget struct {
	policyv1.PodDisruptionBudget
	pods []*corev1.Pod
	// size is how many pods it has when all are there.
	size int
	// workloads are the Deployments, StatefulSets and ReplicaSets of the pods.
	workloads []*unstructured.Unstructured
}

// blockedPods returns the pods that a drain would try to evict for ever. It goes by what
// the budgets allow once every pod is healthy, and not by their status, which is only of this moment.
func blockedPods(ctx context.Context, management, api client.Reader, c *watch.Cluster) ([]plan.BlockedPod, error) {
	budgets, err := readBudgets(ctx, api)
	if err != nil || len(budgets) == 0 {
		return nil, err
	}
	drain, err := readDrain(ctx, management, api, c)
	if err != nil {
		return nil, err
	}
	covering := map[*corev1.Pod][]*budget{}
	for _, b := range budgets {
		for _, pod := range b.pods {
			covering[pod] = append(covering[pod], b)
		}
	}
	var blocked []plan.BlockedPod
	for _, b := range budgets {
		for _, pod := range b.pods {
			// The API server asks no budget about a pod that does not run.
			if covering[pod][0] != b || !drain.evicts(pod) || pod.Status.Phase == corev1.PodPending {
				continue
			}
			if found := judge(pod, covering[pod], c.Object.Namespace); found.Cause != "" {
				blocked = append(blocked, found)
			}
		}
	}
	return blocked, nil
}

// judge says why a pod's budgets never let it go. The Cause is empty if they do. Flux's objects for the cluster are in namespace.
func judge(pod *corev1.Pod, budgets []*budget, namespace string) plan.BlockedPod {
	blocked := plan.BlockedPod{Name: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName}
	var names []string
	for _, b := range budgets {
		names = append(names, b.Namespace+"/"+b.Name)
		blocked.Units = append(blocked.Units, unitsOf(b.Labels, namespace)...)
		for _, workload := range b.workloads {
			blocked.Units = append(blocked.Units, unitsOf(workload.GetLabels(), namespace)...)
		}
		if owner := metav1.GetControllerOf(b); owner != nil && owner.APIVersion != appsv1.SchemeGroupVersion.String() {
			blocked.Operator = "the operator of " + owner.Kind + " " + owner.Name
		}
	}
	switch b := budgets[0]; {
	case len(budgets) > 1:
		blocked.Cause = "it has the PodDisruptionBudgets " + strings.Join(names, " and ") + ", and Kubernetes evicts no pod that has more than one"
		blocked.Advice = "Leave it one budget"
	case !isReady(pod) && b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow:
	case b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil:
		blocked.Cause = fmt.Sprintf("the PodDisruptionBudget %s has neither minAvailable nor maxUnavailable, and so allows nothing", names[0])
		blocked.Advice = "Set one of them first, or delete the budget"
	case b.Spec.MaxUnavailable != nil && b.scaled(b.Spec.MaxUnavailable) == 0:
		blocked.Cause = fmt.Sprintf("the PodDisruptionBudget %s has maxUnavailable %s", names[0], b.Spec.MaxUnavailable)
		blocked.Advice = "Raise that first, or delete the budget"
	case b.Spec.MinAvailable != nil && b.scaled(b.Spec.MinAvailable) >= b.size:
		blocked.Cause = fmt.Sprintf("the PodDisruptionBudget %s has minAvailable %s, of %d", names[0], b.Spec.MinAvailable, b.size)
		blocked.Advice = "First lower that, add replicas, or delete the budget"
	}
	return blocked
}

// scaled returns a number of pods. Kubernetes rounds a percentage up.
func (b *budget) scaled(amount *intstr.IntOrString) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, b.size, true) // the API server has checked it
	return n
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// unitsOf names the unit that applies an object with these labels, if there is one.
func unitsOf(have map[string]string, namespace string) (units []string) {
	for _, group := range []string{kustomizev1.GroupVersion.Group, helmv2.GroupVersion.Group} {
		if have[group+"/namespace"] == namespace {
			units = append(units, have[group+"/name"])
		}
	}
	return units
}

func readBudgets(ctx context.Context, api client.Reader) ([]*budget, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := api.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("cannot list PodDisruptionBudget objects: %w", err)
	}
	var budgets []*budget
	namespaces := map[string]*workloads{}
	for _, o := range slices.DeleteFunc(list.Items, ofInstanceManager) {
		if namespaces[o.Namespace] == nil {
			found, err := readWorkloads(ctx, api, o.Namespace)
			if err != nil {
				return nil, err
			}
			namespaces[o.Namespace] = found
		}
		budgets = append(budgets, namespaces[o.Namespace].under(o))
	}
	return budgets, nil
}

// ofInstanceManager reports whether a budget is one that Longhorn deletes by itself, once a node's volumes are safe.
func ofInstanceManager(o policyv1.PodDisruptionBudget) bool {
	return o.Spec.Selector != nil && o.Spec.Selector.MatchLabels["longhorn.io/component"] == "instance-manager" ||
		o.Namespace == "longhorn-system" && strings.HasPrefix(o.Name, "instance-manager-")
}

// workloads are the pods of a namespace, and the controllers that say how many there should be.
type workloads struct {
	pods        corev1.PodList
	controllers map[types.UID]*unstructured.Unstructured
}

func readWorkloads(ctx context.Context, api client.Reader, namespace string) (*workloads, error) {
	w := &workloads{controllers: map[types.UID]*unstructured.Unstructured{}}
	if err := api.List(ctx, &w.pods, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("cannot list the pods of namespace %s: %w", namespace, err)
	}
	for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet"} {
		objects, err := kube.List(ctx, api, appsv1.SchemeGroupVersion.WithKind(kind), client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			w.controllers[o.GetUID()] = o
		}
	}
	return w, nil
}

// topmost returns the workload that a pod is of, or nil.
func (w *workloads) topmost(pod *corev1.Pod) *unstructured.Unstructured {
	controllerOf := func(o metav1.Object) *unstructured.Unstructured {
		if ref := metav1.GetControllerOf(o); ref != nil {
			return w.controllers[ref.UID]
		}
		return nil
	}
	workload := controllerOf(pod)
	if workload != nil && controllerOf(workload) != nil {
		return controllerOf(workload)
	}
	return workload
}

// under finds what a budget covers.
func (w *workloads) under(o policyv1.PodDisruptionBudget) *budget {
	b := &budget{PodDisruptionBudget: o}
	for i := range w.pods.Items {
		pod := &w.pods.Items[i]
		if o.Spec.Selector == nil || !matches(o.Spec.Selector, pod.Labels) || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		b.pods = append(b.pods, pod)
		workload := w.topmost(pod)
		switch {
		case workload == nil || !matches(o.Spec.Selector, templateLabels(workload)):
			// The budget is for this one pod, and not for all of a workload's.
			b.size++
		case !slices.Contains(b.workloads, workload):
			b.size += watch.Number(workload, "spec", "replicas")
			b.workloads = append(b.workloads, workload)
		}
	}
	return b
}

func templateLabels(workload *unstructured.Unstructured) map[string]string {
	have, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "labels")
	return have
}

// matches reports whether a selector takes some labels. No selector takes all.
func matches(selector *metav1.LabelSelector, have map[string]string) bool {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && compiled.Matches(labels.Set(have))
}
