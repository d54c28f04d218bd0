package distro_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/ck8s"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
	"coppice.dev/coppice/internal/sandbox/simulator/rke2"
)

// running is a cluster whose API server is up.
type running struct {
	node.ControlPlanes
	api client.Client
}

func (r running) Client(client.ObjectKey) client.Client { return r.api }

// oneTooMany returns a control plane of one, and its cluster, which has the machines a and b.
func oneTooMany(d distro.Distribution) (controlPlane client.Object, others []client.Object) {
	plane := simulator.Object(d.ControlPlaneKind)
	plane.SetName("plane")
	plane.SetUID("plane")
	plane.SetOwnerReferences([]metav1.OwnerReference{{Kind: clusterv1.ClusterKind, Name: "one"}})
	plane.Object["spec"] = simulator.Fields{"replicas": int64(1), "version": "v1.34.3"}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
	cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "192.0.2.1", Port: 6443}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	others = []client.Object{cluster, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "one-kubeconfig"}}}
	for _, name := range []string{"a", "b"} {
		others = append(others, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, &clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: "one"},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(plane, d.ControlPlaneKind)},
			},
			Spec: clusterv1.MachineSpec{Version: "v1.34.3"},
			Status: clusterv1.MachineStatus{
				NodeRef:    clusterv1.MachineNodeReference{Name: name},
				Conditions: []metav1.Condition{simulator.Condition(clusterv1.MachineNodeReadyCondition, true)},
			},
		})
	}
	return plane, others
}

func TestARefusedDeletionStrandsOnlyACanonicalMachine(t *testing.T) {
	for name, test := range map[string]struct {
		distro.Distribution
		stranded bool
	}{"RKE2": {rke2.Distribution(), false}, "Canonical": {ck8s.Distribution(), true}} {
		t.Run(name, func(t *testing.T) {
			scheme, err := simulator.NewScheme()
			if err != nil {
				t.Fatal(err)
			}
			plane, others := oneTooMany(test.Distribution)
			refusing := true
			api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(append(others, plane)...).WithStatusSubresource(plane, &clusterv1.Machine{}).
				WithInterceptorFuncs(interceptor.Funcs{Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
					if _, machine := o.(*clusterv1.Machine); machine && refusing {
						return apierrors.NewForbidden(schema.GroupResource{Resource: "machines"}, o.GetName(), errors.New("no consent"))
					}
					return c.Delete(ctx, o, opts...)
				}}).Build()
			exists := func(name string, o client.Object) bool {
				return api.Get(t.Context(), client.ObjectKey{Name: name}, o) == nil
			}
			object := simulator.Object(test.ControlPlaneKind)
			reconcile := func() error {
				return errors.Join(api.Get(t.Context(), client.ObjectKeyFromObject(plane), object), test.Reconcile(t.Context(), api, running{api: api}, object))
			}

			for range 2 {
				if err := reconcile(); !apierrors.IsForbidden(err) {
					t.Fatalf("got %v, want the refusal, which makes the loop try again", err)
				}
			}
			if exists("a", &corev1.Node{}) == test.stranded || !exists("b", &corev1.Node{}) {
				t.Errorf("want Node b to stay, and Node a to be gone: %t", test.stranded)
			}
			if status := fmt.Sprint(object.Object["status"]); !strings.Contains(status, "replicas:2") || strings.Contains(status, "no consent") {
				t.Errorf("the status must count the machines, and not show the refusal: %s", status)
			}
			refusing = false
			if err := reconcile(); err != nil || exists("a", &clusterv1.Machine{}) {
				t.Errorf("Machine a is not deleted once that is allowed: %v", err)
			}
		})
	}
}
