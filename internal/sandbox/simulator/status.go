package simulator

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fields is a level of an object. A value is anything that encodes as JSON, and nil removes its key.
type Fields = map[string]any

// Set merges fields into an object's metadata and spec. It fails with a conflict if the object is stale.
func Set(ctx context.Context, c client.Client, object *unstructured.Unstructured, fields Fields) error {
	patch, err := merge(object, fields)
	if patch == nil {
		return err
	}
	return c.Patch(ctx, object, patch)
}

// SetStatus does the same for its status.
func SetStatus(ctx context.Context, c client.Client, object *unstructured.Unstructured, fields Fields) error {
	patch, err := merge(object, Fields{"status": fields})
	if patch == nil {
		return err
	}
	return client.IgnoreNotFound(c.Status().Patch(ctx, object, patch))
}

// merge changes an object, and returns the patch that does so, or nil if nothing changed.
func merge(object *unstructured.Unstructured, fields Fields) (client.Patch, error) {
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	var change Fields
	if err := json.Unmarshal(encoded, &change); err != nil {
		return nil, err
	}
	before := object.DeepCopy()
	overlay(object.Object, change)
	if difference, err := client.MergeFrom(before).Data(object); err != nil || string(difference) == "{}" {
		object.Object = before.Object
		return nil, err
	}
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), nil
}

func overlay(base, change Fields) {
	for key, value := range change {
		switch value := value.(type) {
		case nil:
			delete(base, key)
		case Fields:
			child, existed := base[key].(Fields)
			if !existed {
				child = Fields{}
			}
			if overlay(child, value); len(child) > 0 {
				base[key] = child
			}
		default:
			base[key] = value
		}
	}
}

// Text returns the string at a path, or "".
func Text(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}

// Condition returns a condition whose message says that it is simulated.
func Condition(kind string, holds bool) metav1.Condition {
	if holds {
		return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, Message: "Simulated by the sandbox"}
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: "Not" + kind, Message: "Simulated by the sandbox"}
}

// Outcome returns a condition that holds unless err says why not.
func Outcome(kind string, err error) metav1.Condition {
	condition := Condition(kind, err == nil)
	if err != nil {
		condition.Message = err.Error()
	}
	return condition
}

// Conditions returns an object's conditions, with some replaced, as observed at
// a generation. Conditions of the v1beta1 contract have none, so it is 0.
func Conditions(object *unstructured.Unstructured, generation int64, replacements ...metav1.Condition) []metav1.Condition {
	var o conditioned
	if Decode(object, &o) != nil {
		o.Status.Conditions = nil
	}
	for _, condition := range replacements {
		condition.ObservedGeneration = generation
		meta.SetStatusCondition(&o.Status.Conditions, condition)
	}
	return o.Status.Conditions
}

// Holds reports whether a condition of an object is true.
func Holds(object *unstructured.Unstructured, kind string) bool {
	return meta.IsStatusConditionTrue(Conditions(object, 0), kind)
}
