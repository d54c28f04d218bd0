package catalog_test

import (
	"slices"
	"strings"
	"testing"
)

const (
	healthCheck = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: x, namespace: a}}"
	configMap   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: a}}"
)

// withObject is a unit whose one object is on line 5.
func withObject(object string) string {
	return "units:\n  app:\n    enabled: true\n    objects:\n      all: " + object + "\n"
}

func listOf(kind string, items ...string) string {
	return "{apiVersion: v1, kind: " + kind + ", metadata: {name: all, namespace: a}, items: [" + strings.Join(items, ", ") + "]}"
}

func TestNothingCarriesAnObjectPastTheChecks(t *testing.T) {
	const banned = "could replace machines without a plan"
	patched := func(patch string) string {
		return withObject(configMap) + "    kustomization_spec: {patches: [{target: {kind: ConfigMap}, patch: '" + patch + "'}]}"
	}
	annotated := func(key string) string {
		return withObject("{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {" + key + ": 'true'}}}")
	}
	for name, c := range map[string]struct{ values, where, want string }{
		"a List":                  {withObject(listOf("List", configMap, healthCheck)), "5", "all.items[1] " + banned},
		"a typed list":            {withObject(listOf("ConfigMapList", healthCheck)), "5", "all.items[0] " + banned},
		"a nested list":           {withObject(listOf("List", listOf("ResourceList", healthCheck))), "5", "all.items[0].items[0] " + banned},
		"any kind with items":     {withObject(listOf("ConfigMap", healthCheck)), "5", "all.items[0] " + banned},
		"an item twice":           {withObject(listOf("List", configMap, configMap)), "4", "twice"},
		"an item that is text":    {withObject(listOf("List", "text")), "5", "is no Kubernetes object"},
		"items from a variable":   {withObject("{apiVersion: v1, kind: Namespace, metadata: {name: a}, items: '${x}'}"), "5", "must be a list"},
		"a group from a variable": {withObject(strings.Replace(healthCheck, "cluster.x-k8s.io/v1beta2", "'${x}/v1beta2'", 1)), "5", "has a variable"},
		"a key from a variable":   {withObject("{apiVersion: v1, kind: Namespace, metadata: {name: a}, '${x}': []}"), "5", "has a variable"},
		"a patch of the group":    {patched(`[{op: replace, path: /apiVersion, value: cluster.x-k8s.io/v1beta2}]`), "6", banned},
		"a patch of the kind":     {patched(`[{op: copy, from: /metadata/name, path: /kind}]`), "6", banned},
		"a patch of the whole":    {patched(`[{op: replace, path: "", value: ` + healthCheck + `}]`), "6", banned},
		"a patch that adds items": {patched(`[{op: add, path: /items, value: [` + healthCheck + `]}]`), "6", banned},
		"a merge that adds items": {patched(listOf("ConfigMap", healthCheck)), "6", banned},
		"consent":                 {annotated("coppice.dev/consent"), "5", "would give consent"},
		"consent for all":         {withObject(configMap) + "    kustomization_spec: {commonMetadata: {annotations: {coppice.dev/consent: x}}}", "6", "would give consent"},
		"dropped by kustomize":    {annotated("config.kubernetes.io/local-config"), "5", "Flux delete it"},
	} {
		t.Run(name, func(t *testing.T) {
			_, got := load(t, files{"values.yaml": c.values})
			if !strings.HasPrefix(got, "values.yaml:"+c.where+":") || strings.Contains(got, "\nvalues.yaml:") || !strings.Contains(got, c.want) {
				t.Errorf("got %s\nwant only %s, on line %s", got, c.want, c.where)
			}
		})
	}
	mustLoad(t, files{"values.yaml": patched(`[{op: test, path: /kind, value: ConfigMap}, {op: add, path: /data, value: {kind: a}}]`)})
	mustLoad(t, files{"values.yaml": patched(configMap)})
}

func TestAListBecomesItsItems(t *testing.T) {
	const (
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: a}, stringData: {key: MARK}}"
		noList = "{apiVersion: example.net/v1, kind: AllowList, metadata: {name: allowed}}"
	)
	r := mustLoad(t, files{"values.yaml": withObject(listOf("List", configMap, listOf("SecretList", secret), listOf("List"), noList))}).Management().Release
	app := unit(t, r, "app")
	var kinds []string
	for _, o := range app.Objects {
		kinds = append(kinds, o.GetKind())
	}
	if !slices.Equal(kinds, []string{"ConfigMap", "AllowList"}) || len(app.Secrets) != 1 {
		t.Errorf("the artifact has %v, and %d Secrets stay out of it", kinds, len(app.Secrets))
	}
}
