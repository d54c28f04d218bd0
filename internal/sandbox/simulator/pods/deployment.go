package pods

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// NameLabel holds the name of what a Deployment runs.
const NameLabel = "app.kubernetes.io/name"

// Deployment returns a Deployment of one container, named manager.
func Deployment(namespace, name, image string) *appsv1.Deployment {
	labels := map[string]string{NameLabel: name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: maps.Clone(labels)},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(labels)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: image}}},
			},
		},
	}
}

// Available reports whether a Deployment's current spec runs.
func Available(deployment *appsv1.Deployment) bool {
	return deployment.Status.ObservedGeneration == deployment.Generation && deployment.Status.AvailableReplicas == replicas(deployment)
}

// Await is Pending, and says why, until a Deployment is available.
func Await(ctx context.Context, c client.Client, namespace, name string) error {
	var deployment appsv1.Deployment
	if err := simulator.Require(ctx, c, namespace, name, &deployment); err != nil || Available(&deployment) {
		return err
	}
	reason := "it is starting"
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentAvailable && condition.Message != "" {
			reason = condition.Message
		}
	}
	return simulator.Pendingf("Deployment %s/%s is not available: %s", namespace, name, reason)
}

// Runs is Pending until some namespace has an available Deployment with that NameLabel.
func Runs(ctx context.Context, c client.Client, name string) error {
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments, client.MatchingLabels{NameLabel: name}); err != nil {
		return err
	}
	for _, deployment := range deployments.Items {
		if Available(&deployment) {
			return nil
		}
	}
	return simulator.Pendingf("%s is not running in the cluster", name)
}

func replicas(deployment *appsv1.Deployment) int32 { return ptr.Deref(deployment.Spec.Replicas, 1) }

// statusOf is the status of a Deployment whose pods run, unless blocked says why not.
func statusOf(deployment *appsv1.Deployment, blocked error) appsv1.DeploymentStatus {
	count := replicas(deployment)
	status := appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: count, UpdatedReplicas: count}
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	progressing := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"}
	if blocked == nil {
		status.ReadyReplicas, status.AvailableReplicas = count, count
	} else {
		status.UnavailableReplicas = count
		available.Status, available.Reason, available.Message = corev1.ConditionFalse, "MinimumReplicasUnavailable", blocked.Error()
		progressing.Reason = "ReplicaSetUpdated"
	}
	status.Conditions = []appsv1.DeploymentCondition{available, progressing}
	return status
}
