package deployment

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func at(object map[string]any, path ...string) any {
	v, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return v
}

func text(object map[string]any, path ...string) string {
	s, _ := at(object, path...).(string)
	return s
}

func fields(object map[string]any, path ...string) map[string]any {
	m, _ := at(object, path...).(map[string]any)
	return m
}

// entries returns the maps in a list.
func entries(object map[string]any, path ...string) (found []map[string]any) {
	items, _ := at(object, path...).([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}

// Data returns what a ConfigMap or a Secret holds, decoded. A nil object holds nothing.
func Data(o *unstructured.Unstructured) map[string]string {
	data := map[string]string{}
	if o == nil {
		return data
	}
	for key := range fields(o.Object, "data") {
		if data[key] = text(o.Object, "data", key); o.GetKind() == "Secret" {
			// What is not base64 would be refused, and is as good as empty.
			content, _ := base64.StdEncoding.DecodeString(data[key])
			data[key] = string(content)
		}
	}
	for key := range fields(o.Object, "stringData") {
		data[key] = text(o.Object, "stringData", key)
	}
	return data
}
