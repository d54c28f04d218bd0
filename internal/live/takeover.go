package live

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"coppice.dev/coppice/internal/kube"
)

// takenOver reports whether kustomize-controller makes a manager's fields its own.
func takenOver(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") || manager == "before-first-apply"
}

// ownedFields returns the fields of the managers that match.
func ownedFields(o *unstructured.Unstructured, match func(manager string) bool) (*fieldpath.Set, error) {
	owned := fieldpath.NewSet()
	for _, entry := range o.GetManagedFields() {
		if entry.Subresource == "status" || !match(entry.Manager) {
			continue
		}
		set, err := fieldsOf(o, entry)
		if err != nil {
			return nil, err
		}
		owned = owned.Union(set)
	}
	return owned, nil
}

// fieldsOf returns the fields of one of an object's managers.
func fieldsOf(o *unstructured.Unstructured, entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return set, nil
	}
	if err := set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
		return nil, fmt.Errorf("cannot read the managed fields of %s: %w", kube.Describe(o), err)
	}
	return set, nil
}

// removeKubectlFields removes the fields that only kubectl manages, but for those in kept, and reports whether there were any.
func removeKubectlFields(o *unstructured.Unstructured, kept *fieldpath.Set) (bool, error) {
	theirs, err := ownedFields(o, takenOver)
	if err != nil {
		return false, err
	}
	others, err := ownedFields(o, func(manager string) bool { return !takenOver(manager) })
	if err != nil {
		return false, err
	}
	others = others.Union(theirs.Intersection(kept))
	if theirs.Difference(others).Empty() {
		return false, nil
	}
	remove(o.Object, theirs, others)
	return true, nil
}

// remove returns v without the fields in gone, unless kept has them or something inside them.
func remove(v any, gone, kept *fieldpath.Set) any {
	goes := func(element fieldpath.PathElement) bool {
		return gone.Members.Has(element) && !kept.Members.Has(element) && kept.WithPrefix(element).Empty()
	}
	switch v := v.(type) {
	case map[string]any:
		for key, child := range v {
			element := fieldpath.PathElement{FieldName: &key}
			if inside := gone.WithPrefix(element); goes(element) {
				delete(v, key)
			} else if !inside.Empty() {
				v[key] = remove(child, inside, kept.WithPrefix(element))
			}
		}
	case []any:
		for element := range gone.Children.All() {
			if i := slices.IndexFunc(v, func(item any) bool { return selects(element, item) }); i >= 0 && !goes(element) {
				v[i] = remove(v[i], gone.WithPrefix(element), kept.WithPrefix(element))
			}
		}
		for element := range gone.Members.All() {
			v = slices.DeleteFunc(v, func(item any) bool { return goes(element) && selects(element, item) })
		}
		return v
	}
	return v
}

// selects reports whether an element of a path names an item of a list.
func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
