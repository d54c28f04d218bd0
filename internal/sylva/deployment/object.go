package deployment

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// Data returns what a ConfigMap or a Secret holds, decoded. A nil object holds nothing.
func Data(o *unstructured.Unstructured) map[string]string {
	data := map[string]string{}
	if o == nil {
		return data
	}
	for key := range release.Map(o.Object, "data") {
		if data[key] = release.Text(o.Object, "data", key); o.GetKind() == "Secret" {
			// What is not base64 would be refused, and is as good as empty.
			content, _ := base64.StdEncoding.DecodeString(data[key])
			data[key] = string(content)
		}
	}
	for key := range release.Map(o.Object, "stringData") {
		data[key] = release.Text(o.Object, "stringData", key)
	}
	return data
}
