package fleet

import (
	"strings"
	"testing"

	"coppice.dev/coppice/internal/report"
	"coppice.dev/coppice/internal/scaffold"
)

// initSite writes what init does for a provider.
func initSite(t *testing.T, infrastructure string) string {
	t.Helper()
	written, err := scaffold.Files(scaffold.Options{Infrastructure: infrastructure, Bootstrap: "cabpk"})
	if err != nil {
		t.Fatal(err)
	}
	content := files{}
	for _, f := range written {
		content[f.Name] = string(f.Content)
	}
	return content.write(t)
}

func requireText(t *testing.T, name string, r *Result, code, want string) {
	t.Helper()
	var got string
	for _, c := range r.Clusters {
		got += codes(c)
	}
	if text := report.Text(&r.Plan); got != code || !strings.Contains(text, want) {
		t.Errorf("%s: want the blocker %q and %q, got\n%s", name, code, want, text)
	}
}

func TestWhatABuiltInUnitCannotChangeIsABlocker(t *testing.T) {
	const (
		longhorn = "units.longhorn.enabled=true units.longhorn.version="
		class    = "units.local-path-provisioner.helmrelease_spec.values.storageClass."
	)
	cloud, metal := initSite(t, "capo"), initSite(t, "capm3")
	for _, c := range []struct{ name, dir, before, after, code, want string }{
		{"a class's type", cloud, "", "openstack.storageClass.type=hdd", "immutable", "parameters of StorageClass cinder-csi cannot change"},
		{"a new class", cloud, "", "openstack.storageClass.type=hdd openstack.storageClass.name=slow", "", "cinder-csi changes"},
		{"another chart's class", metal, "", class + "reclaimPolicy=Retain", "immutable", "storageClass.reclaimPolicy"},
		{"its default, written out", metal, "", class + "reclaimPolicy=Delete", "", "local-path-provisioner changes"},
		{"with a new name", metal, "", class + "reclaimPolicy=Retain " + class + "name=kept", "", "local-path-provisioner changes"},
		{"a skipped minor version", metal, longhorn + "1.10.1", longhorn + "1.12.1", "version-step", "from 1.10.1 to 1.12.1 in one step: apply a version 1.11 first"},
		{"a downgrade", metal, longhorn + "1.12.1", longhorn + "1.12.0", "version-step", "cannot go back from 1.12.1 to 1.12.0"},
		{"a range", metal, longhorn + "1.12.1", longhorn + "1.x", "version-step", "give an exact one"},
		{"the version under another key", metal, longhorn + "1.12.1", longhorn + "1.12.1 units.longhorn.helmrelease_spec.chart.spec.version=1.14.0", "version-step", "chart 1.12.1 -> 1.14.0"},
		{"the next minor version", metal, longhorn + "1.11.3", longhorn + "1.12.1", "", "longhorn changes (chart 1.11.3 -> 1.12.1) in"},
		{"a source", metal, "", "units.metal3-crds.version=v0.13.9", "", "metal3-crds changes (source v0.13.2 -> v0.13.9)"},
		{"a provider", metal, "units.capm3.version=v1.13.2", "units.capm3.version=v1.13.9", "", "capm3 changes (provider v1.13.2 -> v1.13.9)"},
		{"Octavia goes", cloud, "openstack.octavia=true", "", "", "Only a live plan can tell whether one has a load balancer"},
	} {
		requireText(t, c.name, offline(t, load(t, c.dir, c.before), load(t, c.dir, c.after), ""), c.code, c.want)
	}
}

func TestYourOwnUnitDeclaresWhatItCannotChange(t *testing.T) {
	chart := func(version, values string) string {
		return "  db: {enabled: true, version: " + version + ", helm_repo_url: 'https://charts.example.net', helmrelease_spec: {chart: {spec: {chart: db}}, values: {" + values + "}}, " +
			"upgrade: {max_minor_step: 2, immutable: {layout: {fields: [disk.shards]}}, manifests: [extra]}}\n"
	}
	class := func(kind string) string {
		return "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.net/disk, parameters: {kind: " + kind + "}}"
	}
	custom := func(size string) string {
		return "  db: {enabled: true, upgrade: {immutable: {size: {kind: Ring, fields: [spec.size]}}}, " +
			"objects: {a: {apiVersion: example.net/v1, kind: Ring, metadata: {name: a, namespace: db}, spec: {size: " + size + "}}}}\n"
	}
	for _, c := range []struct{ name, before, after, code, want string }{
		{"a chart value", chart("1.0.0", "disk: {shards: 2}"), chart("1.0.0", "disk: {shards: 3}"), "immutable", "disk.shards"},
		{"one that is removed", chart("1.0.0", "disk: {shards: 2}"), chart("1.0.0", "a: 1"), "immutable", "disk.shards"},
		{"another value", chart("1.0.0", "disk: {shards: 2}"), chart("1.2.0", "disk: {shards: 2, size: 9}"), "", "chart 1.0.0 -> 1.2.0"},
		{"a step", chart("1.0.0", "a: 1"), chart("1.3.0", "a: 1"), "version-step", "apply a version 1.2 first"},
		{"two major versions", chart("1.0.0", "a: 1"), chart("3.0.0", "a: 1"), "version-step", "up to 2.0 first"},
		{"an object in a chart's values", chart("1.0.0", "extra: ["+class("a")+"]"), chart("1.0.0", "extra: ["+class("b")+"]"), "immutable", "parameters of StorageClass fast"},
		{"a field of its own kind", custom("1"), custom("2"), "immutable", "spec.size of Ring db/a"},
		{"one of Kubernetes' kinds, with no declaration", unit("db", "a: "+class("a")), unit("db", "a: "+class("b")), "immutable", "parameters of StorageClass fast"},
	} {
		requireText(t, c.name, offline(t, load(t, siteOf(t, c.before, "", ""), ""), load(t, siteOf(t, c.after, "", ""), ""), ""), c.code, c.want)
		r := offline(t, load(t, siteOf(t, "", c.before, ""), ""), load(t, siteOf(t, "", c.after, ""), ""), "")
		requireText(t, c.name+", on a workload cluster", r, c.code, c.want)
		if c.code != "" && !strings.HasPrefix(r.Clusters[1].Blockers[0].Source, "workload-clusters/edge/values.yaml:") {
			t.Errorf("%s: the blocker is at %q", c.name, r.Clusters[1].Blockers[0].Source)
		}
	}
}

func TestThePlanSaysWhichUnitsGoBeforeAndAfterTheMachines(t *testing.T) {
	const (
		before   = "units.longhorn.enabled=true units.longhorn.version=1.12.1 units.calico.version=v3.31.7 "
		upgrades = before + "units.longhorn.version=1.13.0 units.calico.version=v3.32.1 "
		rollout  = "cluster.kubelet_extra_args.v=2"
		jumbo    = "cluster.capm3.default_network_settings.mtu=9000"
	)
	dir := initSite(t, "capm3")
	for _, c := range []struct{ before, after, want string }{
		{before, upgrades + rollout, "calico changes (chart v3.31.7 -> v3.32.1, before the machines)"},
		{before, upgrades + rollout, "longhorn changes (chart 1.12.1 -> 1.13.0, after the machines)"},
		{before, upgrades, "calico changes (chart v3.31.7 -> v3.32.1) in"},
		{"", jumbo, "calico changes (after the machines)"},
		{jumbo, "", "calico changes (before the machines)"},
	} {
		requireText(t, c.after, offline(t, load(t, dir, c.before), load(t, dir, c.after), ""), "", c.want)
	}
}
