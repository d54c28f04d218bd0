package simulator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const readyCondition = "Ready"

// Manifest returns a typed object as it would be written in a file.
func Manifest(object client.Object, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	manifest := &unstructured.Unstructured{Object: fields}
	manifest.SetGroupVersionKind(kind)
	return manifest, nil
}

// Apply writes objects by server-side apply.
func Apply(ctx context.Context, c client.Client, objects ...client.Object) error {
	for _, object := range objects {
		kind, err := c.GroupVersionKindFor(object)
		if err != nil {
			return err
		}
		manifest, err := Manifest(object, kind)
		if err != nil {
			return err
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest), client.FieldOwner("sandbox"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return nil
}

// PermissiveAnnotation marks the CRDs that stand in for real ones.
const PermissiveAnnotation = "sandbox.coppice.dev/permissive"

// CRDs defines namespaced kinds of one group that accept any fields.
func CRDs(group schema.GroupVersion, kinds ...string) []*apiextensionsv1.CustomResourceDefinition {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range kinds {
		crds = append(crds, CRD(group.WithKind(kind)))
	}
	return crds
}

// CRD defines one such kind.
func CRD(kind schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinition {
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	anything := apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural.GroupResource().String(), Annotations: map[string]string{PermissiveAnnotation: "true"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural.Resource, Singular: singular.Resource},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
					Type:       "object",
					Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": anything, "status": anything},
				}},
			}},
		},
	}
}

// InstallCRDs applies CRDs and waits until discovery lists them.
func InstallCRDs(ctx context.Context, c client.Client, crds []*apiextensionsv1.CustomResourceDefinition) error {
	for _, crd := range crds {
		if err := Apply(ctx, c, crd); err != nil {
			return err
		}
	}
	for _, crd := range crds {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, crd.Spec.Versions[0].Name)
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the CRD %s: %w", crd.Name, err)
		}
	}
	return nil
}

// Require reads an object, and is Pending while it is missing.
func Require(ctx context.Context, c client.Client, namespace, name string, into client.Object) error {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	err := c.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		kind, _ := c.GroupVersionKindFor(into)
		return Pendingf("%s %s not found", kind.Kind, strings.TrimPrefix(key.String(), "/"))
	}
	return err
}

// RequireKind is Pending until a cluster has a kind.
func RequireKind(c client.Client, kind schema.GroupVersionKind) error {
	_, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return Pendingf("the cluster has no CRD for %s", kind.GroupKind())
	}
	return err
}

// RequireSecret is Pending while a Secret is missing. An empty name asks for none.
func RequireSecret(ctx context.Context, c client.Client, namespace, name string) error {
	if name == "" {
		return nil
	}
	return Require(ctx, c, namespace, name, &corev1.Secret{})
}

// SetFinalizer adds or removes a finalizer.
func SetFinalizer(ctx context.Context, c client.Client, object client.Object, finalizer string, present bool) error {
	if controllerutil.ContainsFinalizer(object, finalizer) == present {
		return nil
	}
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	if present {
		controllerutil.AddFinalizer(object, finalizer)
	} else {
		controllerutil.RemoveFinalizer(object, finalizer)
	}
	return client.IgnoreNotFound(c.Patch(ctx, object, patch))
}

type conditioned struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// IsReady reports whether an object is Ready at its current generation.
func IsReady(object *unstructured.Unstructured) bool {
	var o conditioned
	if Decode(object, &o) != nil {
		return false
	}
	ready := meta.FindStatusCondition(o.Status.Conditions, readyCondition)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.GetGeneration()
}

// Report writes the outcome of a reconciliation to an object's status, and
// returns it: the object is Ready, with the message success, if outcome is nil.
// fields are further fields of the status.
func Report(ctx context.Context, c client.Client, object *unstructured.Unstructured, outcome error, success string, fields map[string]any) error {
	ready := metav1.Condition{Type: readyCondition, Status: metav1.ConditionTrue, Reason: "Succeeded", Message: success, ObservedGeneration: object.GetGeneration()}
	if outcome != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Progressing", outcome.Error()
	}
	var o conditioned
	if err := Decode(object, &o); err != nil {
		return err
	}
	meta.SetStatusCondition(&o.Status.Conditions, ready)

	status := map[string]any{}
	current, _ := object.Object["status"].(map[string]any)
	maps.Copy(status, current)
	maps.Copy(status, fields)
	status["conditions"], status["observedGeneration"] = o.Status.Conditions, object.GetGeneration()
	after, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	changed := object.DeepCopy()
	if err := json.Unmarshal(after, &changed.Object); err != nil {
		return err
	}
	difference, err := client.MergeFrom(object).Data(changed)
	if err != nil || string(difference) == "{}" {
		return errors.Join(err, outcome)
	}
	// The whole status is sent, as the cached one may be older than the stored one.
	if err := c.Status().Patch(ctx, changed, client.RawPatch(types.MergePatchType, after)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return outcome
}
