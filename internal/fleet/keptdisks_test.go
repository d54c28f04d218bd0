package fleet

import "testing"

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
