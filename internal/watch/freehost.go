package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// freeHost says why a Machine has no host yet. It only needs one if none that it could take is on its way.
func (c *Cluster) freeHost(m *clusterv1.Machine) string {
	what := "needs a free host"
	selector := c.hostSelector(m)
	for _, h := range c.Hosts {
		switch {
		case !selector.Matches(labels.Set(h.GetLabels())), h.GetDeletionTimestamp() != nil:
		case h.Machine == "" && h.Error != "":
			what = fmt.Sprintf("needs a free host, and %s is %s", h.GetName(), h)
		case h.Error != "", h.State == HostProvisioned, h.State == "externally provisioned", h.State == "unmanaged":
		case h.Machine == "", h.State == "deprovisioning":
			return fmt.Sprintf("waits for host %s, which is %s", h.GetName(), h)
		}
	}
	return what
}

// hostSelector returns that of a Machine's Metal3Machine. Without one, any host will do.
func (c *Cluster) hostSelector(m *clusterv1.Machine) labels.Selector {
	i := slices.IndexFunc(c.MetalMachines, func(o *unstructured.Unstructured) bool { return o.GetName() == m.Spec.InfrastructureRef.Name })
	if i < 0 {
		return labels.Everything()
	}
	exact, _, _ := unstructured.NestedStringMap(c.MetalMachines[i].Object, "spec", "hostSelector", "matchLabels")
	selector := labels.SelectorFromSet(exact)
	for _, e := range Parts(c.MetalMachines[i], "spec", "hostSelector", "matchExpressions") {
		values, _, _ := unstructured.NestedStringSlice(e.Object, "values")
		requirement, err := labels.NewRequirement(Text(e, "key"), selection.Operator(strings.ToLower(Text(e, "operator"))), values)
		if err != nil {
			// Metal3 finds no host with it either.
			return labels.Nothing()
		}
		selector = selector.Add(*requirement)
	}
	return selector
}

// Started reports whether a Machine may be running its operating system, and since when.
func (c *Cluster) Started(m *clusterv1.Machine) (since time.Time, runs bool) {
	if !AwaitsHost(*m) {
		provisioned := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition)
		return cmp.Or(provisioned, &metav1.Condition{LastTransitionTime: m.CreationTimestamp}).LastTransitionTime.Time, m.Spec.ProviderID != ""
	}
	// Metal3 gives a Machine its provider ID only once it has a Node.
	i := slices.IndexFunc(c.Hosts, func(h Host) bool { return h.Machine == m.Spec.InfrastructureRef.Name && h.State == HostProvisioned })
	if i < 0 {
		return time.Time{}, false
	}
	since, err := time.Parse(time.RFC3339, Text(c.Hosts[i].Unstructured, "status", "operationHistory", "provision", "end"))
	if err != nil {
		return m.CreationTimestamp.Time, true
	}
	return since, true
}
