package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// writers returns who did what in a cluster's audit log, as "USER VERB RESOURCE".
func (c cluster) writers(s *Sandbox, name string) sets.Set[string] {
	log, err := os.ReadFile(s.AuditLog(name))
	check(c.t, err)
	seen := sets.New[string]()
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event struct {
			Verb      string
			User      authenticationv1.UserInfo
			ObjectRef struct{ Resource string }
		}
		check(c.t, json.Unmarshal(line, &event))
		if slices.Contains(event.User.Groups, "system:masters") {
			event.User.Username = "administrator"
		}
		seen.Insert(event.User.Username + " " + event.Verb + " " + event.ObjectRef.Resource)
	}
	return seen
}

func controllersHaveIdentitiesOfTheirOwn(boot cluster, s *Sandbox) {
	t := boot.t
	seen := boot.writers(s, "bootstrap")
	for _, want := range []string{
		"default:capi-manager delete machines",
		"default:capi-kubeadm-control-plane-manager delete machines",
		"flux-system:kustomize-controller patch kustomizations",
	} {
		if !seen.Has("system:serviceaccount:" + want) {
			t.Errorf("the audit log lacks %s: it has %q", want, sets.List(seen))
		}
	}
	if seen.HasAny("administrator create machines", "administrator patch machines", "administrator delete machines") {
		t.Errorf("a controller wrote a Machine as administrator: %q", sets.List(seen))
	}

	// A Machine whose owner is gone is the garbage collector's to delete.
	orphan := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "orphan",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}},
		},
		Spec: clusterv1.MachineSpec{
			ClusterName: "none", Bootstrap: clusterv1.Bootstrap{DataSecretName: new("none")},
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "DockerMachine", Name: "none"},
		},
	}
	check(t, boot.Create(t.Context(), orphan))
	eventually(t, "the garbage collector to act under its service account", func() error {
		if seen := boot.writers(s, "bootstrap"); !seen.Has("system:serviceaccount:kube-system:generic-garbage-collector delete machines") {
			return fmt.Errorf("the audit log has %q", sets.List(seen))
		}
		return nil
	})
}
