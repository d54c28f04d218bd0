package live

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOnlyWhatKubectlAloneManagesIsRemoved(t *testing.T) {
	var o, want unstructured.Unstructured
	for text, target := range map[string]*unstructured.Unstructured{`
metadata:
  managedFields:
  - manager: kustomize-controller
    fieldsV1: {"f:spec": {"f:shared": {}, "f:args": {'k:{"name":"ours"}': {".": {}, "f:name": {}}}, "f:mixed": {"f:ours": {}}}}
  - manager: kubectl-edit
    fieldsV1:
      f:spec:
        f:shared: {}
        f:added: {".": {}, "f:inner": {}}
        f:mixed: {".": {}, "f:theirs": {}}
        f:args: {'k:{"name":"ours"}': {"f:value": {}}, 'k:{"name":"theirs"}': {".": {}, "f:name": {}}}
        f:set: {'v:"theirs"': {}}
spec:
  shared: 1
  defaulted: 1
  added: {inner: 1}
  mixed: {ours: 1, theirs: 1}
  args: [{name: theirs}, {name: ours, value: edited}]
  set: [other, theirs]
`: &o, `spec: {shared: 1, defaulted: 1, mixed: {ours: 1}, args: [{name: ours}], set: [other]}`: &want} {
		if err := yaml.Unmarshal([]byte(text), &target.Object); err != nil {
			t.Fatal(err)
		}
	}
	if removed, err := removeKubectlFields(&o, keptFields(false)); !removed || err != nil || !reflect.DeepEqual(o.Object["spec"], want.Object["spec"]) {
		t.Errorf("got %v, %t, %v", o.Object["spec"], removed, err)
	}
}
