package release

import (
	"errors"
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/object"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Inventory returns the objects that a live Kustomization or HelmRelease has
// applied, with only their kinds and names. Beside an error, it has those that it could read.
func Inventory(owner *unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	field, _, _ := unstructured.NestedFieldNoCopy(owner.Object, "status", "inventory", "entries")
	entries, _ := field.([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		id, unreadable := object.ParseObjMetadata(fmt.Sprint(entry["id"]))
		if unreadable != nil {
			err = errors.Join(err, unreadable)
			continue
		}
		version, _ := entry["v"].(string)
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(id.GroupKind.WithVersion(version))
		o.SetNamespace(id.Namespace)
		o.SetName(id.Name)
		objects = append(objects, o)
	}
	if err != nil {
		err = fmt.Errorf("cannot read the inventory of %s %s/%s: %w", owner.GetKind(), owner.GetNamespace(), owner.GetName(), err)
	}
	return objects, err
}
