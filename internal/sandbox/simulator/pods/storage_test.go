package pods

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestAVolumeNeedsAStorageDriver(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	pod := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}}
	c := fake.NewClientBuilder().WithObjects(claim).Build()
	if err := bindClaim(t.Context(), c, claim); err != nil || awaitClaims(t.Context(), c, "", pod) == nil {
		t.Errorf("the pod runs without a driver: %v", err)
	}
	if err := errors.Join(c.Create(t.Context(), StorageDriver("", "driver")), bindClaim(t.Context(), c, claim), awaitClaims(t.Context(), c, "", pod)); err != nil {
		t.Error(err)
	}
}
