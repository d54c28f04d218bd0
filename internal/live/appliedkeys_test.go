package live

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
)

func TestAKeyThatAControllerAddedIsNotCoppices(t *testing.T) {
	entry := func(manager, operation, key string) any {
		return map[string]any{"manager": manager, "operation": operation, "fieldsV1": map[string]any{"f:data": map[string]any{"f:" + key: map[string]any{}}}}
	}
	secret := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"managedFields": []any{entry(kube.FieldManager, "Apply", "own"), entry("a-controller", "Update", "token")}},
		"data":     map[string]any{"own": "YQ==", "token": "Yg=="},
	}}
	if data := release.Map(withAppliedKeys(secret).Object, "data"); len(data) != 1 || data["own"] == nil {
		t.Errorf("got %v", data)
	}
}
