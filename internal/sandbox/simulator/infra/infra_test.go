package infra

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

func TestOnlyARealDeletionRemovesAMachine(t *testing.T) {
	const finalizer = "example.invalid/machine"
	active, paused := &clusterv1.Cluster{}, &clusterv1.Cluster{Spec: clusterv1.ClusterSpec{Paused: new(true)}}
	for name, test := range map[string]struct {
		cluster           *clusterv1.Cluster
		annotation        string
		removed, released bool
	}{
		"deleted":        {cluster: active, removed: true, released: true},
		"cluster paused": {cluster: paused},
		"object paused":  {cluster: active, annotation: clusterv1.PausedAnnotation},
		"moved":          {cluster: paused, annotation: simulator.MovedAnnotation, released: true},
		"owner gone":     {released: true},
	} {
		t.Run(name, func(t *testing.T) {
			object := simulator.Object(schema.GroupVersionKind{Group: Group, Version: "v1", Kind: "SomeMachine"})
			object.SetName("machine")
			object.SetAnnotations(map[string]string{test.annotation: ""})
			object.SetFinalizers([]string{finalizer, "example.invalid/keep"})
			object.SetDeletionTimestamp(new(metav1.Now()))
			p := &controller{client: fake.NewClientBuilder().WithObjects(object).Build()}
			removed := false
			err := p.reconcile(t.Context(), object, lifecycle{
				finalizer: finalizer, cluster: test.cluster,
				remove: func() error { removed = true; return nil },
			})
			if released := len(object.GetFinalizers()) == 1; err != nil || removed != test.removed || released != test.released {
				t.Errorf("removed %t, released %t, error %v", removed, released, err)
			}
		})
	}
}
