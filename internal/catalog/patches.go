package catalog

import (
	"maps"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// checkPatches refuses what would make Flux apply other objects from a unit's own folder than those that were judged.
func (c *Catalog) checkPatches(u *unit) {
	for _, patch := range u.out.Spec.Patches {
		if slices.ContainsFunc(patchedFields(patch.Patch), decidesKind) {
			key := "patches"
			if u.Kustomization.At(key).Absent() {
				key = "_patches"
			}
			c.reject(u, "Write the object under objects as it should be.", "changes an object's apiVersion, kind or items, so it could replace machines without a plan", "kustomization_spec", key)
			break
		}
	}
	for _, name := range u.Kustomization.At("commonMetadata", "annotations").Keys() {
		if problem := reservedOnObjects(name); problem != "" {
			c.reject(u, "Remove it.", problem, "kustomization_spec", "commonMetadata", "annotations", name)
		}
	}
}

// decidesKind reports whether a top-level field decides what Flux takes an object for. "" is the whole object.
func decidesKind(field string) bool {
	return field == "" || field == "apiVersion" || field == "kind" || field == "items" || isVariable(field)
}

// patchedFields returns the top-level fields that a JSON patch or a strategic merge patch may write.
func patchedFields(patch string) (written []string) {
	var operations []struct {
		Op   string `json:"op"`
		Path string `json:"path"`
	}
	if yaml.Unmarshal([]byte(patch), &operations) == nil {
		for _, operation := range operations {
			if field, _, _ := strings.Cut(strings.TrimPrefix(operation.Path, "/"), "/"); operation.Op != "test" {
				written = append(written, field)
			}
		}
		return written
	}
	// Flux reports a patch that is neither.
	documents := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(patch))
	for {
		var merged fields
		if documents.Decode(&merged) != nil {
			return written
		}
		// These two only select an object: kustomize keeps its own.
		delete(merged, "apiVersion")
		delete(merged, "kind")
		written = slices.AppendSeq(written, maps.Keys(merged))
	}
}
