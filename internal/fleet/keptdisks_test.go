package fleet

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
)

func TestTheOSOfAUsedHostStaysOnItsDisk(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const disks = `hardwareProfile: unknown, hardware: {nics: [{name: eth0}], storage: [{name: /dev/sda, serialNumber: S1}, {name: /dev/sdb, serialNumber: S2}]}`
	status := map[string]string{
		"BareMetalHost": "{" + disks + ", provisioning: {state: provisioned, rootDeviceHints: {deviceName: /dev/sda}}}",
		"host5":         "{" + disks + ", provisioning: {state: available, rootDeviceHints: {deviceName: /dev/sda}}}",
	}
	hint := func(host int, setting string) string { return onHost(host, "bmh_spec.rootDeviceHints."+setting) }
	for _, tc := range []struct{ name, edit, code string }{
		{"another disk", hint(0, "deviceName=/dev/sdb"), "root-disk-moved"},
		{"another disk, by its serial number", hint(0, "serialNumber=S2"), "root-disk-moved"},
		{"the same disk, by its serial number", hint(0, "serialNumber=S1"), ""},
		{"a host that has had no machine", hint(5, "deviceName=/dev/sdb"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requireBlocked(t, simulatedCluster{dir: dir, status: status}.plan(t, tc.edit), tc.code, "")
		})
	}
}

func TestAnOfflinePlanCannotTellWhichDiskNewHintsChoose(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	r := offline(t, load(t, dir, ""), load(t, dir, onHost(0, "bmh_spec.rootDeviceHints.serialNumber=S2")), "")
	if said := fmt.Sprint(r.Clusters[0].Limits); !r.Incomplete() || !strings.Contains(said, "even one with data: host0") {
		t.Errorf("got %s", said)
	}
}

func TestANewNameHidesNoMoveOfAHostsOS(t *testing.T) {
	const (
		uncleaned = "cluster.baremetal_host_default.bmh_spec.automatedCleaningMode=disabled"
		renamed   = "cluster.baremetal_hosts.renamed.bmh_spec.rootDeviceHints.deviceName=/dev/sdb"
	)
	dir, text := files{"values.yaml": metalValues()}.write(t), strings.Replace(metalValues(), "host5:", "renamed:", 1)
	otherMAC, otherBMC := strings.Replace(text, ":00:05", ":00:06", 1), strings.Replace(text, "113.5", "113.6", 1)
	for name, tc := range map[string]struct {
		values string
		known  bool
	}{"a new name": {text, true}, "a new card": {otherMAC, true}, "a new BMC": {otherBMC, true}, "another server": {strings.Replace(otherMAC, "113.5", "113.6", 1), false}} {
		planned := offline(t, load(t, dir, uncleaned), load(t, files{"values.yaml": tc.values}.write(t), uncleaned+" "+renamed), "").Clusters[0]
		limits, notes := fmt.Sprint(planned.Limits), fmt.Sprint(planned.Notes)
		if strings.Contains(limits, "even one with data: renamed") != tc.known || !strings.Contains(notes, "cannot see what that holds: renamed") ||
			!strings.Contains(notes, "any Secret that it named earlier") {
			t.Errorf("%s: got the limits %s and the notes %s", name, limits, notes)
		}
	}
}

func TestAPlanSaysThatAUsedHostLeavesWithItsDisks(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const leaves, note = "cluster.baremetal_hosts.host5=null", "the host host5 is switched off and removed. Its disks keep their data"
	for _, used := range []bool{true, false} {
		cluster := simulatedCluster{dir: dir, status: map[string]string{"host5": "{provisioning: {state: available}}"}}
		if used {
			cluster.marks = map[string]string{release.CleanedAnnotation: "true"}
		}
		planned := cluster.plan(t, leaves)
		requireBlocked(t, planned, "", "")
		if notes := fmt.Sprint(planned.Clusters[0].Notes); strings.Contains(notes, note) != used {
			t.Errorf("whether the host has had a machine: %t. The notes are %s", used, notes)
		}
	}
}

func TestTheSerialNumberThatApplyAddsHidesNoMoveOfTheOS(t *testing.T) {
	cluster := simulatedCluster{
		dir:     files{"values.yaml": metalValues()}.write(t),
		applied: onHost(0, "bmh_spec.rootDeviceHints.deviceName=/dev/sda") + onHost(0, "bmh_spec.rootDeviceHints.serialNumber=S1"),
		marks:   map[string]string{release.RootSerialAnnotation: "S1"},
		status: map[string]string{"host0": `{hardware: {storage: [{name: /dev/sda, serialNumber: S1}, {name: /dev/sdb, serialNumber: S2}]},
			provisioning: {state: provisioned, rootDeviceHints: {deviceName: /dev/sda}}}`},
	}
	requireBlocked(t, cluster.plan(t, ""), "", "")
	requireBlocked(t, cluster.plan(t, onHost(0, "bmh_spec.rootDeviceHints.deviceName=/dev/sdb")), "root-disk-moved", "")
}
