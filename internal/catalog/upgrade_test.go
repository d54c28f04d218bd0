package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
)

func TestStorageWaitsForTheMachinesOnceBootstrapIsOver(t *testing.T) {
	for _, r := range releases(mustLoad(t, newSite(t, "capo", "cabpk", addOns))) {
		for _, name := range []string{"longhorn", "cinder-csi", "local-path-provisioner"} {
			if waits := slices.Contains(unit(t, r, name).DependsOn, release.MachinesReadyUnit); waits == (r.Context == release.Bootstrap) {
				t.Errorf("in the %s release, %s waits for the machines: %t", r.Context, name, waits)
			}
		}
	}
}

func TestLonghornKeepsItsReplicasThroughARollout(t *testing.T) {
	const wait = `"replicaReplenishmentWaitInterval":3600`
	settings := func(sets ...string) string {
		s := mustLoad(t, newSite(t, "capm3", "cabpk", "  longhorn: {enabled: true}\n"), sets...)
		return field(t, unit(t, s.Management().Release, "longhorn"), "HelmRelease", "spec.values.defaultSettings")
	}
	got := settings("cluster.baremetal_host_default.longhorn_disk_config[0].path=/var/longhorn/disks/sdb")
	for _, want := range []string{wait, `"offlineReplicaRebuilding":true`, "block-for-eviction-if-contains-last-replica", `"detachManuallyAttachedVolumesWhenCordoned":true`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
	if got := settings(); strings.Contains(got, wait) {
		t.Errorf("it waits for replicas on a disk that is overwritten: %s", got)
	}
}

func TestMistakesInWhatAUnitDeclares(t *testing.T) {
	for set, want := range map[string]string{
		"units.calico.upgrade.order=first":                                       "units.calico.upgrade.order is no order",
		"units.calico.upgrade.max_minor_steps=1":                                 "Did you mean max_minor_step?",
		"units.calico.upgrade.max_minor_step=-1":                                 "cannot be negative",
		"units.calico.upgrade.immutable.a.key=name":                              "units.calico.upgrade.immutable.a.fields is missing",
		"units.calico.upgrade.immutable.a.kind=Installation":                     "only applies to a unit's objects",
		"units.calico.depends_on.cluster-ready=true":                             "depends on one that waits for the machines",
		"units.cluster.upgrade.downgrade=false":                                  "cannot be set on this unit",
		"units.capi.upgrade.manifests={extra}":                                   "has no helmrelease_spec",
		"units.calico.upgrade.manifests={a} units.calico.helm_secret_values.a=b": "plan cannot tell whether it changes",
	} {
		if _, got := load(t, files{"values.yaml": ""}, strings.Fields(set)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", set, got, want)
		}
	}
}
