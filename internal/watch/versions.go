package watch

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// The functions here read what Pools, Paused and the guard need from an object of either
// version of Cluster API. Sylva's clusters serve only v1beta1.

// AsCluster reads a Cluster.
func AsCluster(o *unstructured.Unstructured) *clusterv1.Cluster {
	return &clusterv1.Cluster{
		ObjectMeta: identity(o),
		Spec:       clusterv1.ClusterSpec{Paused: paused(o), ControlPlaneRef: reference(o, "spec", "controlPlaneRef")},
		Status:     clusterv1.ClusterStatus{Conditions: clusterAPIConditions(o)},
	}
}

// AsDeployment reads a MachineDeployment.
func AsDeployment(o *unstructured.Unstructured) *clusterv1.MachineDeployment {
	md := &clusterv1.MachineDeployment{ObjectMeta: identity(o)}
	md.Spec.ClusterName, md.Spec.Paused = Text(o, "spec", "clusterName"), paused(o)
	md.Spec.Replicas = new(int32(Number(o, "spec", "replicas")))
	md.Spec.Template.Spec = machineSpec(o, "spec", "template", "spec")
	md.Spec.Rollout.Strategy.Type = clusterv1.MachineDeploymentRolloutStrategyType(cmp.Or(Text(o, "spec", "rollout", "strategy", "type"), Text(o, "spec", "strategy", "type")))
	if after, err := time.Parse(time.RFC3339, cmp.Or(Text(o, "spec", "rollout", "after"), Text(o, "spec", "rolloutAfter"))); err == nil {
		md.Spec.Rollout.After.Time = after
	}
	md.Status = clusterv1.MachineDeploymentStatus{
		ObservedGeneration: int64(Number(o, "status", "observedGeneration")),
		Replicas:           new(int32(Number(o, "status", "replicas"))),
		AvailableReplicas:  new(int32(Number(o, "status", "availableReplicas"))),
		Conditions:         clusterAPIConditions(o),
	}
	return md
}

// AsSet reads a MachineSet.
func AsSet(o *unstructured.Unstructured) *clusterv1.MachineSet {
	set := &clusterv1.MachineSet{ObjectMeta: identity(o)}
	set.Spec.ClusterName, set.Spec.Template.Spec = Text(o, "spec", "clusterName"), machineSpec(o, "spec", "template", "spec")
	set.Spec.Replicas = new(int32(Number(o, "spec", "replicas")))
	set.Spec.Deletion.Order = clusterv1.MachineSetDeletionOrder(cmp.Or(Text(o, "spec", "deletion", "order"), Text(o, "spec", "deletePolicy")))
	return set
}

// AsMachine reads a Machine.
func AsMachine(o *unstructured.Unstructured) *clusterv1.Machine {
	m := &clusterv1.Machine{ObjectMeta: identity(o), Spec: machineSpec(o, "spec")}
	m.Status.NodeRef.Name, m.Status.Phase = Text(o, "status", "nodeRef", "name"), Text(o, "status", "phase")
	m.Status.Conditions = clusterAPIConditions(o)
	m.Status.CertificatesExpiryDate.Time, _ = time.Parse(time.RFC3339, Text(o, "status", "certificatesExpiryDate")) // most machines have none
	// Before Cluster API 1.9 there is no Available, and Ready leaves out the node.
	if c := m.Status.Conditions; meta.FindStatusCondition(c, clusterv1.MachineAvailableCondition) == nil &&
		meta.IsStatusConditionTrue(c, clusterv1.ReadyCondition) && meta.IsStatusConditionTrue(c, clusterv1.MachineNodeHealthyCondition) {
		m.Status.Conditions = append(c, metav1.Condition{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue})
	}
	return m
}

func identity(o *unstructured.Unstructured) metav1.ObjectMeta {
	id := metav1.ObjectMeta{
		Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), Generation: o.GetGeneration(), Labels: o.GetLabels(),
		CreationTimestamp: o.GetCreationTimestamp(), DeletionTimestamp: o.GetDeletionTimestamp(), OwnerReferences: o.GetOwnerReferences(),
	}
	annotations := o.GetAnnotations()
	for _, key := range []string{clusterv1.PausedAnnotation, clusterv1.DeleteMachineAnnotation, release.ConsentAnnotation} {
		if value, found := annotations[key]; found {
			metav1.SetMetaDataAnnotation(&id, key, value)
		}
	}
	return id
}

func paused(o *unstructured.Unstructured) *bool {
	is, _, _ := unstructured.NestedBool(o.Object, "spec", "paused")
	return &is
}

func machineSpec(o *unstructured.Unstructured, path ...string) clusterv1.MachineSpec {
	spec := Part(o, path...)
	s := clusterv1.MachineSpec{
		ClusterName: Text(spec, "clusterName"), Version: Text(spec, "version"), FailureDomain: Text(spec, "failureDomain"),
		ProviderID: Text(spec, "providerID"), InfrastructureRef: reference(spec, "infrastructureRef"),
	}
	s.Bootstrap.ConfigRef = reference(spec, "bootstrap", "configRef")
	if name := Text(spec, "bootstrap", "dataSecretName"); name != "" {
		s.Bootstrap.DataSecretName = &name
	}
	return s
}

func reference(o *unstructured.Unstructured, path ...string) clusterv1.ContractVersionedObjectReference {
	ref := Part(o, path...)
	group, _, _ := strings.Cut(Text(ref, "apiVersion"), "/")
	return clusterv1.ContractVersionedObjectReference{APIGroup: cmp.Or(Text(ref, "apiGroup"), group), Kind: Text(ref, "kind"), Name: Text(ref, "name")}
}

// clusterAPIConditions prefers those of v1beta2, which v1beta1 has in a field of their own since Cluster API 1.9.
func clusterAPIConditions(o *unstructured.Unstructured) []metav1.Condition {
	if conditions := Conditions(o, "status", "v1beta2", "conditions"); len(conditions) > 0 {
		return conditions
	}
	return Conditions(o, "status", "conditions")
}
