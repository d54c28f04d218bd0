package plan

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"coppice.dev/coppice/internal/release"
)

// dataOf returns the texts of a ConfigMap or a Secret, which may be nil.
func dataOf(o *unstructured.Unstructured) map[string]string {
	data := map[string]string{}
	if o == nil {
		return data
	}
	for key := range release.Map(o.Object, "data") {
		data[key] = release.Text(o.Object, "data", key)
		if o.GetKind() == secretKind.Kind {
			plain, _ := base64.StdEncoding.DecodeString(data[key]) // the catalog or an API server has checked it
			data[key] = string(plain)
		}
	}
	for key := range release.Map(o.Object, "stringData") {
		data[key] = release.Text(o.Object, "stringData", key)
	}
	return data
}

// settingsSides returns an edited installer, with ways to find the ConfigMaps and Secrets that it reads on each side.
func (r *remover) settingsSides(ctx context.Context, was, will Located) (from, to side) {
	return side{was, func(ref Ref) (*unstructured.Unstructured, error) {
			o, err := r.state.Find(ctx, ref)
			if a, offline := r.state.(assumed); offline && o == nil && a.site != nil {
				return a.site(ref).Variables, nil
			}
			return o, err
		}}, side{will, func(ref Ref) (*unstructured.Unstructured, error) {
			if o := r.next.find(ref); o != nil {
				return o, nil
			}
			return r.variablesAfter(ctx, ref)
		}}
}

// data returns the texts of the object that an entry of valuesFrom or substituteFrom names.
func (s side) data(entry map[string]any) (map[string]string, error) {
	o, err := s.find(Ref{Kind: release.Text(entry, "kind"), Namespace: s.GetNamespace(), Name: release.Text(entry, "name"), Remote: s.Remote})
	return dataOf(o), err
}

// variables returns those of a Kustomization.
func (s side) variables() (map[string]string, error) {
	all := map[string]string{}
	for _, entry := range release.Maps(s.Object, "spec", "postBuild", "substituteFrom") {
		data, err := s.data(entry)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, data)
	}
	for name := range release.Map(s.Object, "spec", "postBuild", "substitute") {
		all[name] = release.Text(s.Object, "spec", "postBuild", "substitute", name)
	}
	return all, nil
}

// valuesText is what an entry of valuesFrom gives: YAML, or one value for a path.
type valuesText struct{ path, text string }

func (s side) valuesTexts() (texts []valuesText, err error) {
	for _, entry := range release.Maps(s.Object, "spec", "valuesFrom") {
		data, err := s.data(entry)
		if err != nil {
			return nil, err
		}
		if text, has := data[cmp.Or(release.Text(entry, "valuesKey"), "values.yaml")]; has {
			texts = append(texts, valuesText{release.Text(entry, "targetPath"), text})
		}
	}
	return texts, nil
}

// editedValues returns a HelmRelease's values on each side, with those of valuesFrom. Both are nil if they are the same.
func editedValues(was, will side) (before, after []any, err error) {
	from, oldErr := was.valuesTexts()
	to, err := will.valuesTexts()
	if err := cmp.Or(oldErr, err); err != nil || slices.Equal(from, to) && !specDiffers(was.Unstructured, will.Unstructured, "values") {
		return nil, nil, err
	}
	return valuesOf(was, from), valuesOf(will, to), nil
}

// valuesOf returns the layers of a HelmRelease's values, lowest first.
func valuesOf(chart side, texts []valuesText) (layers []any) {
	for _, t := range texts {
		values := map[string]any{}
		if t.path != "" {
			values[t.path] = t.text
		} else {
			_ = utilyaml.Unmarshal([]byte(t.text), &values) // Helm is given nothing that does not parse
		}
		layers = append(layers, values)
	}
	return append(layers, release.Map(chart.Object, "spec", "values"))
}
