package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// withNewSecretNames returns old units as if each Secret that only a salt renames had its next name already.
// salt is the one that they were rendered with.
func withNewSecretNames(old, next []Content, salt release.Salt) []Content {
	renamed := slices.Clone(old)
	for i, was := range renamed {
		will := FindUnit(next, was.Name)
		if will == nil {
			continue
		}
		old := byRef(was.Objects)
		for place, o := range will.Objects {
			if RefOf(o).GroupKind() == secretKind && old[RefOf(o)] == nil {
				renamed[i].Objects = renameSecret(renamed[i].Objects, o, place, salt)
			}
		}
	}
	return renamed
}

// renameSecret gives a Secret's name to the one with the same content among some objects, and to all that refers to it.
// place is where it belongs among them.
func renameSecret(objects []*unstructured.Unstructured, secret *unstructured.Unstructured, place int, salt release.Salt) []*unstructured.Unstructured {
	// A live plan reads no Secret that the release lacks. There, the old name proves that the content was the same.
	oldName := salt.NameOf(secret)
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool {
		return RefOf(o).GroupKind() == secretKind && o.GetNamespace() == secret.GetNamespace() &&
			release.SameButForHash(o.GetName(), secret.GetName()) && rollout.Equal(o.Object["data"], secret.Object["data"])
	})
	if i >= 0 {
		oldName = objects[i].GetName()
	}
	var renamed []*unstructured.Unstructured
	used := false
	for _, o := range objects {
		fields, _ := mapStrings(o.Object, func(text string) string {
			if text != oldName {
				return text
			}
			used = true
			return secret.GetName()
		}).(map[string]any)
		renamed = append(renamed, &unstructured.Unstructured{Object: fields})
	}
	if used && i < 0 {
		return slices.Insert(renamed, min(place, len(renamed)), secret)
	}
	return renamed
}
