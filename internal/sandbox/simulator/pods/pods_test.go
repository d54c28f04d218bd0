package pods

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func testNode(ready corev1.ConditionStatus, taints ...corev1.Taint) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func TestWhatKeepsPodsFromRunning(t *testing.T) {
	secret := func(key string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "proxy"}, Data: map[string][]byte{key: nil}}
	}
	ready := testNode(corev1.ConditionTrue)
	for name, test := range map[string]struct {
		objects []client.Object
		reason  string
	}{
		"nothing":         {[]client.Object{ready, secret("url")}, ""},
		"no CNI":          {[]client.Object{testNode(corev1.ConditionFalse), secret("url")}, "no Node"},
		"taint":           {[]client.Object{testNode(corev1.ConditionTrue, corev1.Taint{Key: "other", Effect: corev1.TaintEffectNoSchedule}), secret("url")}, "no Node"},
		"tolerated taint": {[]client.Object{testNode(corev1.ConditionTrue, corev1.Taint{Key: "known", Effect: corev1.TaintEffectNoSchedule}), secret("url")}, ""},
		"no Secret":       {[]client.Object{ready}, "Secret ns/proxy not found"},
		"no key":          {[]client.Object{ready, secret("other")}, "has no key url"},
	} {
		t.Run(name, func(t *testing.T) {
			deployment := Deployment("ns", "app", "app")
			pod := &deployment.Spec.Template.Spec
			pod.Tolerations = []corev1.Toleration{{Key: "known"}}
			pod.Containers[0].Env = []corev1.EnvVar{{Name: "PROXY", ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "proxy"}, Key: "url"},
			}}}
			k := &kubelet{client: fake.NewClientBuilder().WithObjects(test.objects...).Build()}
			err := k.admit(t.Context(), deployment)
			if (err == nil) != (test.reason == "") || (err != nil && !strings.Contains(err.Error(), test.reason)) {
				t.Errorf("got %v, want %q", err, test.reason)
			}
		})
	}
}

func TestProgramRunsOnceUntilItsDeploymentGoes(t *testing.T) {
	deployment := Deployment("ns", "any-name", "registry.example.invalid:5000/path/tool:v1@sha256:0")
	k := &kubelet{client: fake.NewClientBuilder().WithObjects(deployment).Build()}
	var starts []context.Context
	programs := map[string]Program{"tool": func(ctx context.Context, _ string) error {
		if starts = append(starts, ctx); len(starts) == 1 {
			return errors.New("first try")
		}
		return nil
	}}
	if k.run(t.Context(), deployment, programs) == nil || starts[0].Err() == nil {
		t.Fatal("a program that failed was not reported and stopped")
	}
	err := errors.Join(k.run(t.Context(), deployment, programs), k.run(t.Context(), deployment, programs), k.stopUnwanted(t.Context()))
	if err != nil || len(starts) != 2 || starts[1].Err() != nil {
		t.Fatalf("want one more start that keeps running: %d starts, error %v", len(starts), err)
	}
	if err := errors.Join(k.client.Delete(t.Context(), deployment), k.stopUnwanted(t.Context())); err != nil || starts[1].Err() == nil {
		t.Errorf("the program outlived its Deployment: %v", err)
	}
}
