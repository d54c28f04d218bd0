package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
)

// input stands for ConfigMaps or Secrets that decide what a provider runs. Their namespace is left out, since a unit may set another.
type input struct {
	kind, name string
	// selector is set in place of a name.
	selector labels.Selector
}

func (in input) matches(o *unstructured.Unstructured) bool {
	if o.GetKind() != in.kind {
		return false
	}
	if in.selector != nil {
		return in.selector.Matches(labels.Set(o.GetLabels()))
	}
	return o.GetName() == in.name
}

// inputsOf returns what Kustomizations, HelmReleases and the operator's objects read.
func inputsOf(readers []*unstructured.Unstructured) (inputs []input) {
	for _, o := range readers {
		spec := release.Map(o.Object, "spec")
		for _, entry := range slices.Concat(release.Maps(spec, "postBuild", "substituteFrom"), release.Maps(spec, "valuesFrom")) {
			inputs = append(inputs, input{kind: release.Text(entry, "kind"), name: release.Text(entry, "name")})
		}
		if !isProvider(o) {
			continue
		}
		for field, kind := range map[string]string{"configSecret": secretKind.Kind, "additionalManifests": configMapKind.Kind} {
			if name := release.Text(spec, field, "name"); name != "" {
				inputs = append(inputs, input{kind: kind, name: name})
			}
		}
		if fields := release.Map(spec, "fetchConfig", "selector"); fields != nil {
			inputs = append(inputs, input{kind: configMapKind.Kind, selector: selectorFrom(fields)})
		}
	}
	return inputs
}

// selectorFrom takes a selector that is not valid to choose everything.
func selectorFrom(fields map[string]any) labels.Selector {
	var written metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &written) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&written); err == nil {
			return selector
		}
	}
	return labels.Everything()
}

// contentOfInputs returns what some objects read, as far as the units have it. An input that
// none shows may be in any unit whose objects Flux edits, so those units stand in for it.
func contentOfInputs(readers []*unstructured.Unstructured, units []Content) map[string]any {
	content := map[string]any{}
	for _, in := range inputsOf(readers) {
		found := false
		for _, u := range units {
			for _, o := range u.Objects {
				if in.matches(o) {
					found, content[RefOf(o).String()] = true, []any{dataOf(o), o.Object["binaryData"], edits(u)}
				}
			}
		}
		for _, u := range units {
			if !found && isHashed(u) && release.At(u.Objects[0].Object, "spec", "kubeConfig") == nil {
				content[u.Name] = []any{u.Objects[0].GetAnnotations()[release.ContentAnnotation], edits(u)}
			}
		}
	}
	return content
}

// editingFields are those of a Kustomization by which Flux changes the content of its objects.
var editingFields = []string{"patches", "images", "postBuild"}

func edits(u Content) (settings []any) {
	for _, key := range editingFields {
		settings = append(settings, release.At(u.Objects[0].Object, "spec", key))
	}
	return settings
}

// losesInput reports whether a provider reads something that goes. A live plan has not read that.
func losesInput(units []Content, pruned map[string][]Pruned) bool {
	for _, u := range units {
		for _, in := range inputsOf(u.Objects) {
			for _, objects := range pruned {
				if slices.ContainsFunc(objects, func(o Pruned) bool { return in.kind == configMapKind.Kind && o.Kind == in.kind && o.Name == in.name }) {
					return true
				}
			}
		}
	}
	return false
}
