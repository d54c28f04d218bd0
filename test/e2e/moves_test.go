package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/release"
)

// objectKinds are those that the random units hold.
var objectKinds = []string{"Namespace", "ConfigMap", "PersistentVolumeClaim", "Secret", "CustomResourceDefinition"}

const (
	// ownUnit starts the name of each unit that the edits have made.
	ownUnit = "own"
	// serversEach is enough for a control plane of three and two pools of two to roll at once, with some to remove.
	serversEach = 13
)

// moves has the edits that move, rename and remove things. None says what it loses.
func moves() []edit {
	return []edit{
		{"new objects", func(m *model) {
			for range 3 {
				m.addObject(m.unit(), pick(m, objectKinds...))
			}
		}},
		{"object to another unit", func(m *model) { m.moveObject(m.object(objectKinds...), m.unit()) }},
		{"object to a new unit after its old one", func(m *model) {
			o := m.object(objectKinds...)
			unit := m.addUnit(m.hosted(o.unit))
			m.set("units "+unit+" depends_on "+o.unit, true)
			m.moveObject(o, unit)
		}},
		{"object to a new unit before its old one", func(m *model) {
			o := m.object(objectKinds...)
			unit := m.addUnit(m.hosted(o.unit))
			m.set("units "+o.unit+" depends_on "+unit, true)
			m.moveObject(o, unit)
		}},
		{"object to another cluster's unit", func(m *model) {
			o, other := m.object("ConfigMap", "PersistentVolumeClaim", "Secret"), pick(m, m.site...)
			content := m.get(o.path()).(map[string]any)
			content["metadata"].(map[string]any)["namespace"] = "default"
			m.set(o.path(), nil)
			other.set("units "+other.addUnit(other != m.site[0])+" objects "+o.key, content)
		}},
		{"object renamed", func(m *model) {
			m.set(m.object("ConfigMap", "PersistentVolumeClaim", "Secret").path()+" metadata name", m.fresh(m.namespace+"-%d"))
		}},
		{"object to another namespace", func(m *model) {
			o := m.object("ConfigMap", "PersistentVolumeClaim", "Secret")
			m.set(o.path()+" metadata namespace", m.namespaceFor(o.unit))
		}},
		{"object removed", func(m *model) { m.removeObject(m.object(objectKinds...)) }},
		{"namespace removed", func(m *model) { m.removeObject(m.object("Namespace")) }},
		{"Secret moved", func(m *model) { m.moveObject(m.object("Secret"), m.unit()) }},
		{"Secret removed", func(m *model) { m.removeObject(m.object("Secret")) }},
		{"object spared", func(m *model) {
			m.toggle(m.object(objectKinds...).path()+" metadata annotations kustomize.toolkit.fluxcd.io/prune", "disabled")
		}},
		{"unit renamed", func(m *model) {
			old := m.unit()
			m.set("units "+m.fresh(ownUnit+"%d"), m.get("units "+old))
			m.dropUnit(old)
		}},
		{"unit removed", func(m *model) {
			unit := m.unit()
			for _, o := range m.objects("Namespace") {
				if o.unit == unit {
					m.removeObject(o)
				}
			}
			m.dropUnit(unit)
		}},
		{"unit's pruning", func(m *model) { m.toggle("units "+m.unit()+" kustomization_spec prune", false) }},
		{"unit's name prefix", func(m *model) { m.toggle("units "+m.unit()+" kustomization_spec namePrefix", m.fresh("p%d-")) }},
		{"unit's target namespace", func(m *model) {
			// Kustomize would rename a Namespace too, and kube-public cannot be pruned.
			unit := m.unit()
			if !slices.ContainsFunc(m.objects("Namespace"), func(o modelObject) bool { return o.unit == unit }) {
				m.toggle("units "+unit+" kustomization_spec targetNamespace", "kube-public")
			}
		}},
		{"free host removed", func(m *model) { m.metal().removeHost(false) }},
		{"host in use removed", func(m *model) { m.metal().removeHost(true) }},
		{"host moved in, or added", func(m *model) { m.metal().adoptHost() }},
		{"host moved in, and another removed", func(m *model) {
			m = m.metal()
			m.removeHost(false)
			m.adoptHost()
		}},
	}
}

// modelObject is an object of one of the edits' own units.
type modelObject struct{ unit, key string }

func (o modelObject) path() string { return "units " + o.unit + " objects " + o.key }

func ownUnits(values map[string]any) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(release.Map(values, "units"))), func(name string) bool { return !strings.HasPrefix(name, ownUnit) })
}

func objectsOf(values map[string]any, kinds ...string) (found []modelObject) {
	for _, unit := range ownUnits(values) {
		objects := release.Map(values, "units", unit, "objects")
		for _, key := range slices.Sorted(maps.Keys(objects)) {
			if slices.Contains(kinds, release.Text(objects, key, "kind")) {
				found = append(found, modelObject{unit, key})
			}
		}
	}
	return found
}

func (m *model) objects(kinds ...string) []modelObject { return objectsOf(m.values, kinds...) }

// unit picks one, and object too. Each makes one if there is none.
func (m *model) unit() string {
	if units := ownUnits(m.values); len(units) > 0 {
		return pick(m, units...)
	}
	return m.addUnit(false)
}

func (m *model) object(kinds ...string) modelObject {
	if len(m.objects(kinds...)) == 0 {
		m.addObject(m.addUnit(false), kinds[0])
	}
	return pick(m, m.objects(kinds...)...)
}

// addUnit adds an empty unit. A hosted one is a workload cluster's, and puts its objects on the management cluster.
func (m *model) addUnit(hosted bool) string {
	name := m.fresh(ownUnit + "%d")
	unit := map[string]any{"enabled": true, "objects": map[string]any{}, "depends_on": map[string]any{"local-path-provisioner": true}}
	if hosted {
		unit["runs_on"] = "management"
	}
	m.set("units "+name, unit)
	return name
}

func (m *model) hosted(unit string) bool { return m.get("units "+unit+" runs_on") != nil }

// takesNamespaces reports whether a Namespace of a unit is on the model's cluster, under its own name.
func (m *model) takesNamespaces(unit string) bool {
	return !m.hosted(unit) && m.get("units "+unit+" kustomization_spec targetNamespace") == nil
}

func (m *model) dropUnit(unit string) {
	m.set("units "+unit, nil)
	for _, other := range ownUnits(m.values) {
		m.set("units "+other+" depends_on "+unit, nil)
	}
}

// namespaceFor picks a namespace that exists already, and stays. A Namespace's name is its key.
func (m *model) namespaceFor(unit string) string {
	choices := []string{"default"}
	for _, o := range m.objects("Namespace") {
		exists := slices.ContainsFunc(objectsOf(m.applied.values, "Namespace"), func(was modelObject) bool { return was.key == o.key })
		if exists && !m.hosted(unit) {
			choices = append(choices, o.key)
		}
	}
	return pick(m, choices...)
}

func (m *model) addObject(unit, kind string) {
	key := m.fresh(m.namespace + "-%d")
	metadata := map[string]any{"name": key, "namespace": m.namespaceFor(unit)}
	o := map[string]any{"apiVersion": "v1", "kind": kind, "metadata": metadata}
	switch kind {
	case "Namespace":
		if !m.takesNamespaces(unit) {
			return
		}
		delete(metadata, "namespace")
	case "PersistentVolumeClaim":
		o["spec"] = map[string]any{"accessModes": []any{"ReadWriteOnce"}, "resources": map[string]any{"requests": map[string]any{"storage": "1Gi"}}}
	case "Secret":
		o["stringData"] = map[string]any{"token": "{{ .Values._internal.token }}"}
	case "CustomResourceDefinition":
		group := key + ".example.net"
		o["apiVersion"], o["metadata"] = "apiextensions.k8s.io/v1", map[string]any{"name": "things." + group}
		o["spec"] = map[string]any{
			"group": group, "scope": "Namespaced", "names": map[string]any{"kind": "Thing", "plural": "things"},
			"versions": []any{map[string]any{"name": "v1", "served": true, "storage": true, "schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object"}}}},
		}
	}
	m.set(modelObject{unit, key}.path(), o)
}

func (m *model) moveObject(o modelObject, unit string) {
	content := m.get(o.path()).(map[string]any)
	if content["kind"] == "Namespace" && !m.takesNamespaces(unit) {
		return
	}
	if m.hosted(unit) && release.Text(content, "metadata", "namespace") != "" {
		content["metadata"].(map[string]any)["namespace"] = "default"
	}
	m.set(o.path(), nil)
	m.set(modelObject{unit, o.key}.path(), content)
}

// removeObject takes an object out, and with a namespace what the units have in it.
func (m *model) removeObject(o modelObject) {
	for _, inner := range m.objects(objectKinds...) {
		if m.get(inner.path()+" metadata namespace") == o.key {
			m.set(inner.path(), nil)
		}
	}
	m.set(o.path(), nil)
}

// moveToMetal makes it the nth bare-metal cluster. Its image is on a server of the user's, which the sandbox does not contact.
func (m *model) moveToMetal(n int) {
	address := func(host int) string { return fmt.Sprint("198.51.100.", n*100+host) }
	m.set("cluster_virtual_ip", address(0))
	m.set("cluster capi_providers", map[string]any{"infra_provider": "capm3", "bootstrap_provider": "cabpk"})
	m.set("cluster capm3", map[string]any{
		"machine_image_url": "https://images.example.net/node.raw", "machine_image_format": "raw", "machine_image_checksum": strings.Repeat("a", 64),
		"dns_servers": []any{"198.51.100.2"},
		"networks": map[string]any{"primary": map[string]any{
			"subnet": "198.51.100.0/24", "gateway": "198.51.100.1", "start": address(1), "end": address(50), "interface": "eno1",
		}},
	})
	for _, pool := range []string{"control_plane", "machine_deployment_default"} {
		m.set("cluster "+pool+" network_interfaces eno1 type", "phy")
		m.set("cluster "+pool+" capm3 hostSelector matchLabels role", "any")
	}
	m.write(m.secrets, "cluster baremetal_host_default credentials", map[string]any{"username": "admin", "password": "Zq7marker4Xk-bmc"})
	for i := range serversEach {
		m.addHost((n-1)*serversEach + i)
	}
}

func (m *model) addHost(server int) {
	m.set(fmt.Sprint("cluster baremetal_hosts server-", server), map[string]any{
		"bmh_metadata": map[string]any{"labels": map[string]any{"role": "any"}},
		"bmh_spec": map[string]any{
			"bootMACAddress": fmt.Sprintf("02:00:00:00:01:%02x", server),
			"bmc":            map[string]any{"address": fmt.Sprintf("redfish-virtualmedia://203.0.113.%d/redfish/v1/Systems/1", server+1)},
		},
	})
}

// metal returns the model if it is on bare metal, or else one that is.
func (m *model) metal() *model {
	if m.onMetal() {
		return m
	}
	return pick(m, m.site[1:]...)
}

func (m *model) removeHost(busy bool) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(release.Map(m.values, "cluster", "baremetal_hosts"))), func(key string) bool {
		return m.busy[key] != busy
	})
	if !busy && len(release.Map(m.values, "cluster", "baremetal_hosts")) < serversEach-1 {
		// With fewer, a rollout could lack one.
		m.adoptHost()
	} else if len(keys) > 0 {
		m.mayBlock = m.mayBlock || busy
		m.set("cluster baremetal_hosts "+pick(m, keys...), nil)
	}
}

// adoptHost adds the first server that no cluster has, or had at the last apply: most often one that a cluster has given up.
func (m *model) adoptHost() {
	for server := 0; ; server++ {
		path := []string{"cluster", "baremetal_hosts", fmt.Sprint("server-", server)}
		if !slices.ContainsFunc(m.site, func(other *model) bool {
			return release.At(other.values, path...) != nil || release.At(other.applied.values, path...) != nil
		}) {
			m.addHost(server)
			return
		}
	}
}

func busyHosts(a api, namespace string) map[string]bool {
	a.t.Helper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(hosts.named("").GroupVersionKind())
	check(a.t, a.List(a.t.Context(), &list, client.InNamespace(namespace)))
	busy := map[string]bool{}
	for _, host := range list.Items {
		busy[host.GetName()] = field(&host, "spec.consumerRef") != nil
	}
	return busy
}
