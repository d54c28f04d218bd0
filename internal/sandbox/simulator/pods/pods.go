// Package pods stands in for a cluster's scheduler and kubelets. It decides
// when Nodes are ready and Deployments can run, and starts the program behind
// a Deployment's image if the sandbox has one.
package pods

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// Program starts what an image holds, for a Deployment in namespace, and
// returns once it is ready. It runs until ctx ends.
type Program func(ctx context.Context, namespace string) error

// Start simulates a cluster's pods until ctx ends. programs is keyed by the
// last element of an image's name. Other images run nothing.
func Start(ctx context.Context, cluster simulator.Cluster, programs map[string]Program) error {
	return cluster.Start(ctx, func(c client.Client) []simulator.Loop {
		k := &kubelet{client: c}
		return []simulator.Loop{
			{
				For:       &corev1.Node{},
				Reconcile: func(ctx context.Context, o client.Object) error { return reconcileNode(ctx, c, o.(*corev1.Node)) },
				Watches:   []simulator.Watch{{Kind: &appsv1.DaemonSet{}}},
			},
			{
				For: &corev1.PersistentVolumeClaim{},
				Reconcile: func(ctx context.Context, o client.Object) error {
					return bindClaim(ctx, c, o.(*corev1.PersistentVolumeClaim))
				},
				Watches: []simulator.Watch{{Kind: &appsv1.DaemonSet{}}},
			},
			{
				For: &appsv1.Deployment{},
				Reconcile: func(request context.Context, o client.Object) error {
					deployment := o.(*appsv1.Deployment)
					return k.reconcile(request, deployment, func() error { return k.run(ctx, deployment, programs) })
				},
				Gone:    k.stopUnwanted,
				Watches: []simulator.Watch{{Kind: &corev1.Node{}}},
			},
		}
	})
}

type kubelet struct {
	client client.Client
	// running maps an image's name to its *instance.
	running sync.Map
}

// instance is a program that runs once, however many Deployments name it.
type instance struct {
	start func() error
	stop  context.CancelFunc
}

func (k *kubelet) reconcile(ctx context.Context, deployment *appsv1.Deployment, run func() error) error {
	if Available(deployment) {
		return nil
	}
	if err := k.stopUnwanted(ctx); err != nil {
		return err
	}
	var outcome error
	if replicas(deployment) > 0 {
		if outcome = k.admit(ctx, deployment); outcome == nil {
			outcome = run()
		}
	}
	if status := statusOf(deployment, outcome); !equality.Semantic.DeepEqual(status, deployment.Status) {
		deployment.Status = status
		if err := k.client.Status().Update(ctx, deployment); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if errors.Is(outcome, errNoNode) {
		return nil // Nodes are watched.
	}
	return outcome
}

var errNoNode = errors.New("no Node is ready and without a taint that the pods do not tolerate")

// admit says why a Deployment's pods cannot run, if they cannot.
func (k *kubelet) admit(ctx context.Context, deployment *appsv1.Deployment) error {
	pod := deployment.Spec.Template.Spec
	var nodes corev1.NodeList
	if err := k.client.List(ctx, &nodes); err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return isReady(node) && tolerates(pod, node) }) {
		return errNoNode
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if ref := source.SecretRef; ref != nil && !ptr.Deref(ref.Optional, false) {
				if err := simulator.RequireSecret(ctx, k.client, deployment.Namespace, ref.Name); err != nil {
					return err
				}
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil || ptr.Deref(variable.ValueFrom.SecretKeyRef.Optional, false) {
				continue
			}
			ref, secret := variable.ValueFrom.SecretKeyRef, &corev1.Secret{}
			if err := simulator.Require(ctx, k.client, deployment.Namespace, ref.Name, secret); err != nil {
				return err
			}
			if _, found := secret.Data[ref.Key]; !found {
				return simulator.Pendingf("Secret %s/%s has no key %s", deployment.Namespace, ref.Name, ref.Key)
			}
		}
	}
	return awaitClaims(ctx, k.client, deployment.Namespace, pod)
}

func tolerates(pod corev1.PodSpec, node corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		tolerated := slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) })
		if !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return false
		}
	}
	return true
}

func (k *kubelet) run(ctx context.Context, deployment *appsv1.Deployment, programs map[string]Program) error {
	for _, image := range images(deployment) {
		program, known := programs[image]
		if !known {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		current, loaded := k.running.LoadOrStore(image, &instance{stop: stop, start: sync.OnceValue(func() error { return program(ctx, deployment.Namespace) })})
		if loaded {
			stop()
		}
		if err := current.(*instance).start(); err != nil {
			current.(*instance).stop()
			k.running.CompareAndDelete(image, current)
			return fmt.Errorf("starting %s: %w", image, err)
		}
	}
	return nil
}

// stopUnwanted stops the programs that no Deployment asks for any more.
func (k *kubelet) stopUnwanted(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	var err error
	k.running.Range(func(image, current any) bool {
		// Listing after seeing the instance, the cache has the Deployment that started it.
		if err = k.client.List(ctx, &deployments, client.UnsafeDisableDeepCopy); err != nil {
			return false
		}
		if !slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool {
			return replicas(&d) > 0 && slices.Contains(images(&d), image.(string))
		}) {
			k.running.CompareAndDelete(image, current)
			current.(*instance).stop()
		}
		return true
	})
	return err
}

// images returns a Deployment's images without their registry, path or version.
func images(deployment *appsv1.Deployment) []string {
	var names []string
	for _, container := range deployment.Spec.Template.Spec.Containers {
		name := path.Base(container.Image)
		if end := strings.IndexAny(name, ":@"); end >= 0 {
			name = name[:end]
		}
		names = append(names, name)
	}
	return names
}
