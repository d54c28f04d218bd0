// Package orc simulates the OpenStack resource controller, and the cloud behind it.
package orc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

const (
	// Program names the controller's image, and its repository.
	Program = "openstack-resource-controller"
	// Group is its API group.
	Group = "openstack.k-orc.cloud"

	availableCondition = "Available"
)

// Kind returns one of the controller's kinds.
func Kind(name string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: "v1alpha1", Kind: name}
}

func kinds() []string {
	return []string{"Flavor", "FloatingIP", "Image", "KeyPair", "Network", "Port", "Router", "SecurityGroup", "ServerGroup", "Subnet"}
}

// Manifests returns what installing the controller brings. As upstream's, its
// CRDs lack the label by which a move finds a kind.
func Manifests() []client.Object {
	const namespace = "orc-system"
	objects := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, pods.Deployment(namespace, "orc-controller-manager", Program)}
	for _, kind := range kinds() {
		objects = append(objects, simulator.CRD(Kind(kind)))
	}
	return objects
}

// Start runs the controller on a cluster until ctx ends. What it creates is entered in cloud.
func Start(ctx context.Context, cluster simulator.Cluster, cloud *simulator.Ledger) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		c := &controller{client: cached, cloud: cloud}
		var loops []simulator.Loop
		for _, kind := range kinds() {
			loops = append(loops, simulator.Loop{For: simulator.Object(Kind(kind)), Reconcile: c.reconcile})
		}
		return loops
	})
}

type controller struct {
	client client.Client
	cloud  *simulator.Ledger
}

// reconcile knows no pause and no move, as the real controller does not. It
// adopts a resource that exists, and deletes it with its object unless told to detach.
func (c *controller) reconcile(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	finalizer := Group + "/" + strings.ToLower(object.GetKind())
	managed := simulator.Text(object, "spec", "managementPolicy") != "unmanaged"
	if object.GetDeletionTimestamp() != nil {
		if managed && simulator.Text(object, "spec", "managedOptions", "onDelete") != "detach" {
			c.cloud.Destroy(object)
		}
		return simulator.SetFinalizer(ctx, c.client, object, finalizer, false)
	}
	if err := simulator.SetFinalizer(ctx, c.client, object, finalizer, true); err != nil {
		return err
	}
	credentials, _, _ := unstructured.NestedStringMap(object.Object, "spec", "cloudCredentialsRef")
	outcome := RequireCloud(ctx, c.client, object.GetNamespace(), credentials["secretName"], credentials["cloudName"])
	if outcome == nil {
		outcome = c.awaitReferences(ctx, object.GetNamespace(), "", object.Object["spec"])
	}
	status := simulator.Fields{"conditions": simulator.Conditions(object, object.GetGeneration(),
		simulator.Outcome(availableCondition, outcome), simulator.Condition("Progressing", outcome != nil))}
	if outcome == nil {
		made := 0
		if managed {
			made = c.cloud.Provision(object)
		}
		status["id"] = cmp.Or(simulator.Text(object, "spec", "import", "id"), ID(object.GetKind(), object.GetNamespace(), object.GetName(), made))
	}
	return cmp.Or(simulator.SetStatus(ctx, c.client, object, status), outcome)
}

// awaitReferences is Pending until the objects that fields like networkRef and securityGroupRefs name are available.
func (c *controller) awaitReferences(ctx context.Context, namespace, field string, value any) error {
	switch value := value.(type) {
	case string:
		for _, kind := range kinds() {
			if strings.HasSuffix(strings.ToLower(strings.TrimSuffix(field, "s")), strings.ToLower(kind)+"ref") {
				return Await(ctx, c.client, kind, namespace, value)
			}
		}
	case []any:
		for _, item := range value {
			if err := c.awaitReferences(ctx, namespace, field, item); err != nil {
				return err
			}
		}
	case simulator.Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := c.awaitReferences(ctx, namespace, key, value[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Await is Pending until one of the controller's objects is available.
func Await(ctx context.Context, c client.Client, kind, namespace, name string) error {
	object := simulator.Object(Kind(kind))
	if err := simulator.Require(ctx, c, namespace, name, object); err != nil || simulator.Holds(object, availableCondition) {
		return err
	}
	return simulator.Pendingf("waiting for %s %s to be available", kind, name)
}

// RequireCloud is Pending until a Secret's clouds.yaml has a cloud, which is never contacted.
func RequireCloud(ctx context.Context, c client.Client, namespace, name, cloud string) error {
	if name == "" {
		return simulator.Pending("no Secret is named for the cloud's credentials")
	}
	var secret corev1.Secret
	if err := simulator.Require(ctx, c, namespace, name, &secret); err != nil {
		return err
	}
	var file struct {
		Clouds map[string]any `json:"clouds"`
	}
	if yaml.Unmarshal(secret.Data["clouds.yaml"], &file) != nil || file.Clouds[cloud] == nil {
		return simulator.Pendingf("Secret %s/%s has no clouds.yaml with the cloud %q", namespace, name, cloud)
	}
	return nil
}

// ID makes up a UUID. The same parts give the same one.
func ID(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
