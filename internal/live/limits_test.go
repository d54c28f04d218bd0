package live

import (
	"context"
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// briefLimits writes each limit's code, and whether it may hide a change.
func briefLimits(before *plan.Before) (text string) {
	for _, l := range before.Limits {
		text += fmt.Sprintf("%s %t", l.Code, l.MayHideChange)
	}
	return text
}

func TestAWorkloadClusterThatCannotBeReadMakesThePlanIncomplete(t *testing.T) {
	unusable := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "edge-kubeconfig"}, Data: map[string][]byte{"value": []byte("broken")}}
	// Without a kubeconfig, the cluster is not made yet.
	for want, objects := range map[string][]client.Object{"cluster-unread true": {unusable}, "": nil} {
		rd := &reader{
			api:     fake.NewClientBuilder().WithObjects(objects...).Build(),
			release: &release.Release{Cluster: "edge", Namespace: "edge", Context: release.Workload, Units: []release.Unit{{Name: "db"}}},
			kustomizations: map[string]*unstructured.Unstructured{
				"db": parse(t, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: db, namespace: edge}, spec: {prune: true}}"),
			},
		}
		before := &plan.Before{Name: "edge"}
		if err := rd.leftovers(t.Context(), before, nil); err != nil || briefLimits(before) != want {
			t.Errorf("got %v and %v, want %q", before.Limits, err, want)
		}
	}
}

func TestAUserWhoMayNotReadTheGuardIsToldThatHoldsAreUnknown(t *testing.T) {
	// Cluster API wants all the machines of a pool that is being deleted.
	cluster := &watch.Cluster{Machines: []clusterv1.Machine{{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{clusterv1.MachineDeploymentNameLabel: "md0"}},
		Spec:       clusterv1.MachineSpec{ProviderID: "simulated://a"},
	}}, Deployments: []clusterv1.MachineDeployment{{ObjectMeta: metav1.ObjectMeta{Name: "md0"}}}}
	cluster.Deployments[0].DeletionTimestamp = new(metav1.Now())
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{clusterv1.GroupVersion})
	mapper.Add(clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind), meta.RESTScopeNamespace)
	mapper.Add(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"), meta.RESTScopeRoot)
	for _, tc := range []struct {
		reply error
		want  string
		fails bool
	}{
		{apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), "holds-unread false", false},
		{apierrors.NewInternalError(errors.New("down")), "", true},
	} {
		api := fake.NewClientBuilder().WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{
			Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				return tc.reply
			},
		}).Build()
		before := &plan.Before{}
		if err := readHolds(t.Context(), api, cluster, before); (err != nil) != tc.fails || briefLimits(before) != tc.want {
			t.Errorf("on %v: got %v and %v", tc.reply, before.Limits, err)
		}
	}
}
