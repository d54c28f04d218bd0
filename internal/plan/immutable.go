package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// immutableByKind has the fields of Kubernetes' own kinds that the API server lets no update change.
var immutableByKind = map[string]release.Immutable{
	"StorageClass.storage.k8s.io": {
		Fields:   []string{"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
		Defaults: map[string]string{"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
	},
	"CSIDriver.storage.k8s.io": {Fields: []string{"spec.attachRequired"}, Defaults: map[string]string{"spec.attachRequired": "true"}},
	"PersistentVolumeClaim": {
		Fields:   []string{"spec.accessModes", "spec.storageClassName", "spec.volumeMode", "spec.selector", "spec.dataSource", "spec.dataSourceRef"},
		Defaults: map[string]string{"spec.volumeMode": "Filesystem"},
	},
	"PersistentVolume": {
		Fields:   []string{"spec.volumeMode", "spec.csi.driver", "spec.csi.volumeHandle", "spec.csi.volumeAttributes", "spec.nfs", "spec.hostPath.path", "spec.local.path"},
		Defaults: map[string]string{"spec.volumeMode": "Filesystem"},
	},
	"Deployment.apps": {Fields: []string{"spec.selector"}},
	"DaemonSet.apps":  {Fields: []string{"spec.selector"}},
	"StatefulSet.apps": {
		Fields:   []string{"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"},
		Defaults: map[string]string{"spec.podManagementPolicy": "OrderedReady"},
	},
	"Job.batch":                                     {Fields: []string{"spec.template.spec.containers", "spec.template.spec.initContainers", "spec.template.spec.volumes"}},
	"RoleBinding.rbac.authorization.k8s.io":         {Fields: []string{"roleRef.kind", "roleRef.name"}},
	"ClusterRoleBinding.rbac.authorization.k8s.io":  {Fields: []string{"roleRef.kind", "roleRef.name"}},
	"PriorityClass.scheduling.k8s.io":               {Fields: []string{"value", "preemptionPolicy"}, Defaults: map[string]string{"preemptionPolicy": "PreemptLowerPriority"}},
	"IngressClass.networking.k8s.io":                {Fields: []string{"spec.controller"}},
	"RuntimeClass.node.k8s.io":                      {Fields: []string{"handler"}},
	"CustomResourceDefinition.apiextensions.k8s.io": {Fields: []string{"spec.scope", "spec.names.kind"}},
	"Service": {Fields: []string{"spec.clusterIP"}},
}

// immutableOf returns what Kubernetes lets no update of an object change.
func immutableOf(o *unstructured.Unstructured) release.Immutable {
	kind := RefOf(o).GroupKind()
	if kind == configMapKind && o.Object["immutable"] == true {
		return release.Immutable{Fields: []string{"data", "binaryData", "immutable"}}
	}
	return immutableByKind[kind.String()]
}

// immutableEdits returns the fields for which the API server would refuse to make one rendering of an object into another.
func immutableEdits(was, will *unstructured.Unstructured) []string {
	fields := changedFields(immutableOf(was), was.Object, will.Object, rollout.Equal)
	// The cluster fills these in, so only a change from one value to another is sure to be refused.
	fields = slices.DeleteFunc(fields, func(field string) bool {
		assigned := field == "spec.storageClassName" || field == "spec.clusterIP"
		return assigned && (valueAt(was.Object, field) == nil || valueAt(will.Object, field) == nil)
	})
	const size = "spec.resources.requests.storage"
	from, fromErr := resource.ParseQuantity(fmt.Sprint(valueAt(was.Object, size)))
	to, toErr := resource.ParseQuantity(fmt.Sprint(valueAt(will.Object, size)))
	if RefOf(was).GroupKind() == claimKind && fromErr == nil && toErr == nil && to.Cmp(from) < 0 {
		fields = append(fields, size)
	}
	// The API server has recorded it as stored.
	if stored := storedVersion(was); stored != "" && !slices.ContainsFunc(release.Maps(will.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == stored }) {
		fields = append(fields, "spec.versions")
	}
	return fields
}

// storedVersion returns the version in which a CRD's objects are stored. Any other object has none.
func storedVersion(o *unstructured.Unstructured) string {
	for _, version := range release.Maps(o.Object, "spec", "versions") {
		if version["storage"] == true && RefOf(o).GroupKind() == crdKind {
			return release.Text(version, "name")
		}
	}
	return ""
}

// changedFields returns those of a rule's fields that are not the same on both sides.
func changedFields(rule release.Immutable, was, will map[string]any, same func(was, will any) bool) (changed []string) {
	sameAt := func(path string) bool {
		from, to := valueAt(was, path), valueAt(will, path)
		if standard, has := rule.Defaults[path]; has && (from == nil) != (to == nil) {
			return fmt.Sprint(from) == standard || fmt.Sprint(to) == standard
		}
		return same(from, to)
	}
	if rule.Key != "" && !sameAt(rule.Key) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rule.Fields), sameAt)
}

// valueAt returns the value at a dotted path, or nil if it is absent or empty.
func valueAt(object map[string]any, path string) any {
	var v any = object
	for _, key := range values.ParsePath(path) {
		index, err := strconv.Atoi(strings.Trim(key, "[]"))
		if items, isList := v.([]any); isList && err == nil && index >= 0 && index < len(items) {
			v = items[index]
			continue
		}
		fields, _ := v.(map[string]any)
		v = fields[key]
	}
	if v == "" || len(rollout.Fields{}.Add("", v)) == 0 {
		return nil
	}
	return v
}

// covers reports whether a live value has all that a rendered one sets. The rest may be the cluster's defaults.
func covers(live, rendered any) bool {
	switch rendered := rendered.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(rendered)), func(key string) bool { return !covers(fields[key], rendered[key]) })
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, rendered, covers)
	}
	return rollout.Equal(live, rendered)
}

// manifestsIn returns the objects in a chart's value. What is no YAML, such as a template of the chart's, has none.
func manifestsIn(v any) (objects []*unstructured.Unstructured) {
	switch v := v.(type) {
	case map[string]any:
		return []*unstructured.Unstructured{{Object: v}}
	case []any:
		for _, item := range v {
			objects = append(objects, manifestsIn(item)...)
		}
	case string:
		decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(v))
		for {
			o := &unstructured.Unstructured{}
			if err := decoder.Decode(&o.Object); err != nil {
				return objects
			}
			objects = append(objects, o)
		}
	}
	return objects
}

// refuseFields records that some fields of a thing cannot change. It shows no value, since a variable may have put a secret there.
func (e *UnitEdit) refuseFields(thing string, fields []string, will map[string]any, advice string) {
	if len(fields) > 0 {
		e.refused = append(e.refused, refusal{
			code: "immutable", value: fmt.Sprint(valueAt(will, fields[0])),
			message: fmt.Sprintf("%s of %s cannot change: %s", strings.Join(fields, " and "), thing, advice),
		})
	}
}

const undoOrRename = "undo the edit, or give the object a new name"

// judgeDeclared holds an object to the unit's rules for its kind.
func (e *UnitEdit) judgeDeclared(was, will Located, rules release.Upgrade, same func(was, will any) bool) {
	for _, name := range slices.Sorted(maps.Keys(rules.Immutable)) {
		if rule := rules.Immutable[name]; rule.Kind == will.GetKind() {
			e.refuseFields(will.Ref().String(), changedFields(rule, was.Object, will.Object, same), will.Object, undoOrRename)
		}
	}
}

// judgeValues holds the values of a HelmRelease to the unit's rules.
func (e *UnitEdit) judgeValues(was, will *unstructured.Unstructured, rules release.Upgrade) {
	from, to := release.Map(was.Object, "spec", "values"), release.Map(will.Object, "spec", "values")
	var found UnitEdit
	for _, name := range slices.Sorted(maps.Keys(rules.Immutable)) {
		rule, advice := rules.Immutable[name], "undo the edit"
		if rule.Key != "" {
			advice += ", or change " + rule.Key + " with it"
		}
		if rule.Kind == "" {
			found.refuseFields("its chart's values", changedFields(rule, from, to, rollout.Equal), to, advice)
		}
	}
	for _, path := range rules.Manifests {
		earlier := manifestsIn(valueAt(from, path))
		for _, o := range manifestsIn(valueAt(to, path)) {
			if old := find(earlier, RefOf(o)); old != nil {
				found.refuseFields(RefOf(o).String(), immutableEdits(old, o), o.Object, undoOrRename)
			}
		}
	}
	// After an upgrade that failed, the spec is not what is installed, and this may be the edit that sets it back.
	history := release.Maps(was.Object, "status", "history")
	if len(history) == 0 || history[0]["status"] != "failed" {
		e.refused = append(e.refused, found.refused...)
		return
	}
	for _, r := range found.refused {
		e.unknown = append(e.unknown, "its last upgrade failed, so what is installed is not known. Unless this sets an edit back, "+r.message)
	}
}
