package watch

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// Text returns a string field, or "".
func Text(o *unstructured.Unstructured, path ...string) string {
	return release.Text(o.Object, path...)
}

// Number returns an integer field, or 0.
func Number(o *unstructured.Unstructured, path ...string) int {
	n, _, _ := unstructured.NestedInt64(o.Object, path...)
	return int(n)
}

// Part returns a map field without copying it. Its Object is nil if there is none.
func Part(o *unstructured.Unstructured, path ...string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: release.Map(o.Object, path...)}
}

// Parts is Part for a list of maps.
func Parts(o *unstructured.Unstructured, path ...string) []*unstructured.Unstructured {
	list, _ := release.At(o.Object, path...).([]any)
	parts := make([]*unstructured.Unstructured, len(list))
	for i, item := range list {
		fields, _ := item.(map[string]any)
		parts[i] = &unstructured.Unstructured{Object: fields}
	}
	return parts
}

// Conditions returns a list of conditions, without their times.
func Conditions(o *unstructured.Unstructured, path ...string) []metav1.Condition {
	var conditions []metav1.Condition
	for _, c := range Parts(o, path...) {
		conditions = append(conditions, metav1.Condition{
			Type: Text(c, "type"), Status: metav1.ConditionStatus(Text(c, "status")), Reason: Text(c, "reason"), Message: Text(c, "message"),
			ObservedGeneration: int64(Number(c, "observedGeneration")),
		})
	}
	return conditions
}

// Condition returns a condition of any object, or the zero value if it has none of that type.
func Condition(o *unstructured.Unstructured, conditionType string) metav1.Condition {
	for _, c := range Conditions(o, "status", "conditions") {
		if c.Type == conditionType {
			return c
		}
	}
	return metav1.Condition{}
}
