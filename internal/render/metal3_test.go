package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

func secondHost(settings string) string {
	return "cluster: {baremetal_hosts: {second: {" + settings + "}}}\n"
}

func TestFluxLeavesAHostsPowerAndCleaningAlone(t *testing.T) {
	for mode, want := range map[string]any{"''": nil, "metadata": nil, "disabled": "disabled"} {
		c := management(t, "capm3", "cabpk", secondHost("bmh_spec: {automatedCleaningMode: "+mode+"}"))
		for _, r := range []*release.Release{c.Bootstrap, c.Release} {
			unit, _ := r.Unit(release.ClusterUnit)
			equal(t, "the cleaning mode for "+mode, field(named(t, unit.Objects, "second"), "spec", "automatedCleaningMode"), want)
			// The provider would give it to a new host with the image, which is before the first cleaning.
			equal(t, "a template's mode", field(find(t, unit.Objects, "Metal3MachineTemplate"), "spec", "template", "spec", "automatedCleaningMode"), nil)
			contains(t, fmt.Sprint(unit.Spec.Ignore), "/spec/online")
			equal(t, "a plan tries out the unit's objects", unit.Verbatim(), true)
		}
	}
}

func TestOnlyPoolsWithABondMonitorIt(t *testing.T) {
	const plainWorkers = "cluster: {machine_deployment_default: {network_interfaces: {bond0: {type: phy, interfaces: []}}}}"
	for _, bootstrap := range bootstraps {
		for edit, want := range map[string]int{"": 2, plainWorkers: 1} {
			text := strings.Join(strings.Fields(asYAML(t, clusterObjects(management(t, "capm3", bootstrap, edit).Release)...)), " ")
			equal(t, bootstrap+": pools with the rule", strings.Count(text, `ATTR{bonding/miimon}="100"`), want)
			equal(t, bootstrap+": pools that run it at once", strings.Count(text, "udevadm trigger"), want)
		}
	}
}

func TestWhichEditsOfAnOwnImageReplaceMachines(t *testing.T) {
	const link, sums = "https://images.example.net/a.raw?build=41", "https://images.example.net/a.sha256?build=41"
	digest := strings.Repeat("a", 64)
	with := func(link, checksum string) string {
		return pools(t, management(t, "capm3", "cabpk", fmt.Sprintf(
			"cluster: {capm3: {os_image_selector: null, machine_image_format: raw, machine_image_url: %q, machine_image_checksum: %q}}", link, checksum)).Release)
	}
	before, pinned := with(link, sums), with(link, digest)
	for _, c := range []struct {
		from, to string
		replaces bool
	}{
		{"build=41", "build=42", true},
		{"images.", "build42.images.", true},
		{".net/", ".net:8042/", true},
		{"/a.", "/b.", true},
		{"https:", "http:", false},
		{"images.example.net/", "IMAGES.example.net:443/", false},
	} {
		edit := strings.NewReplacer(c.from, c.to).Replace
		equal(t, c.to+" in the image's URL replaces machines", with(edit(link), sums) != before, c.replaces)
		equal(t, c.to+" in the checksum's URL replaces machines", with(link, edit(sums)) != before, c.replaces)
		equal(t, c.to+" under one digest replaces machines", with(edit(link), digest) != pinned, false)
	}
	equal(t, "another digest replaces machines", with(link, strings.Repeat("b", 64)) != pinned, true)
}

func TestAnInterfaceGrowsToCarryItsVLANs(t *testing.T) {
	cards := func(settings string) string {
		return "cluster: {control_plane: {network_interfaces: {" + settings + "}}}"
	}
	for edit, want := range map[string]string{
		cards("bond0: {vlans: [{id: 13}, {id: 14, mtu: 4000}, {id: 15, mtu: 9000}]}"): "bond0.13=1500 bond0.14=4000 bond0.15=9000 bond0=9000 nic1=9000 nic2=9000",
		cards("bond0: {mtu: 9000}"):                             "bond0.13=9000 bond0=9000 nic1=9000 nic2=9000",
		cards("bond0: {vlans: [{id: 13, mtu: 1400}]}"):          "bond0.13=1400 bond0=1500 nic1=1500 nic2=1500",
		cards("eno1: {type: phy, vlans: [{id: 7, mtu: 2000}]}"): "bond0.13=1500 bond0=1500 eno1.7=2000 eno1=2000 nic1=1500 nic2=1500",
		"cluster: {capm3: {networks: {primary: {mtu: 8000}}}}":  "bond0.13=8000 bond0=8000 nic1=8000 nic2=8000",
	} {
		template := find(t, clusterObjects(management(t, "capm3", "cabpk", edit).Release), "Metal3DataTemplate")
		var got []string
		for _, links := range field(template, "spec", "networkData", "links").(map[string]any) {
			for _, link := range links.([]any) {
				got = append(got, fmt.Sprintf("%v=%v", link.(map[string]any)["id"], link.(map[string]any)["mtu"]))
			}
		}
		equal(t, edit, strings.Join(slices.Sorted(slices.Values(got)), " "), want)
	}
	_, _, err := try(t, "capm3", "cabpk", cards("bond0: {mtu: 1500, vlans: [{id: 13, mtu: 9000}]}"))
	contains(t, fmt.Sprint(err), "has a larger MTU than the interface below it")
}

const withPXE = "units: {metal3: {helmrelease_spec: {values: {global: {enable_pxe_boot: true}}}}}\n"

func TestHostsThatCouldNeverBeProvisionedAreRefused(t *testing.T) {
	bmc := func(address string) string { return secondHost("bmh_spec: {bmc: {address: '" + address + "'}}") }
	annotated := func(annotations string) string {
		return secondHost("bmh_metadata: {annotations: {" + annotations + "}}")
	}
	disks := func(hints string, list ...string) string {
		return secondHost("bmh_spec: {rootDeviceHints: {" + hints + "}}, longhorn_disk_config: [{path: " + strings.Join(list, "}, {path: ") + "}]")
	}
	const dir, both = "/var/longhorn/disks/", "also the disk that gets the OS"
	for edit, want := range map[string]string{
		bmc("redfish-virtualmedia://bmc.example.net./1"):  "a host name that the operator refuses",
		bmc("redfish-virtualmedia://bmc_2.example.net/1"): "bmc.address",
		bmc("redfish-virtualmedia://[fe80::1%25eth0]/1"):  "bmc.address",
		bmc("idrac-virtualmedia://BMC-2.example.net/1"):   "",
		bmc("redfish-virtualmedia://[2001:db8::2]:8443"):  "",

		bmc("redfish://203.0.113.2/1"):           "PXE is off",
		bmc("203.0.113.2"):                       "has the driver ipmi, which boots hosts with PXE",
		bmc("ilo5://203.0.113.2"):                "PXE is off",
		bmc("redfish-uefihttp://203.0.113.2/1"):  "",
		bmc("redfish://203.0.113.2/1") + withPXE: "",
		secondHost("bmh_metadata: {labels: {role: none}}, bmh_spec: {bmc: {address: 'ipmi://203.0.113.2'}}"): "",
		secondHost("bmh_spec: {bootMACAddress: '', bmc: {address: 'ipmi://203.0.113.2'}}") + withPXE:         "the driver ipmi needs it",

		annotated("inspect.metal3.io: 'false'"):                                                      "belongs to Metal3",
		annotated("inspect.metal3.io/hardwaredetails: '{}'"):                                         "needs inspection to be off",
		annotated("inspect.metal3.io: disabled, inspect.metal3.io/hardwaredetails: eno1"):            "is not valid JSON",
		annotated(`inspect.metal3.io: disabled, inspect.metal3.io/hardwaredetails: '{"cards": []}'`): `unknown key "cards"`,
		annotated(`inspect.metal3.io: disabled, inspect.metal3.io/hardwaredetails: '{"nics": []}'`):  "",

		disks("", dir+"sda"):                                                 both,
		disks("", dir+"sda2"):                                                both,
		disks("", "/dev/sda, diskType: block"):                               both,
		disks("deviceName: ''", dir+"sda"):                                   both,
		disks("deviceName: /dev/nvme0n1", dir+"nvme0n1p3"):                   both,
		disks("deviceName: /dev/disk/by-path/a", dir+"disk_by-path_a-part1"): both,
		disks("deviceName: '', wwn: '0x5000'", dir+"disk_by-id_wwn-0x5000"):  both,
		disks("deviceName: '', serialNumber: S1", dir+"disk_by-id_ata-X_S1"): both,
		disks("", dir+"sdb", "/dev/sdb, diskType: block"):                    "and so is " + dir + "sdb",
		disks("", dir+"sdb1", dir+"sdb"):                                     "and so is " + dir + "sdb1",
		disks("deviceName: /dev/sda1", dir+"sdb"):                            "is a partition",
		disks("", dir+"sdb, tags: ['very fast']"):                            "is not a valid tag",
		disks("", dir+"sdaa", dir+"sdb1", dir+"sdb2"):                        "",
		disks("deviceName: /dev/nvme0n1", dir+"nvme0n10", dir+"sda"):         "",
	} {
		_, _, err := try(t, "capm3", "cabpk", edit)
		if want == "" && err != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%sgot %v, want %q", edit, err, want)
		}
	}
}

func TestAWorkloadClusterBootsWithItsManagementClustersIronic(t *testing.T) {
	const site = `
cluster: {k8s_version: v1.34.3, capi_providers: {infra_provider: capd, bootstrap_provider: cabpk}}
cluster_virtual_ip: 192.0.2.2
os_image_server: {ephemeral: true}
os_images: {ubuntu: {uri: 'https://images.example.net/a.raw', sha256: 7dc99b840e123874a8a03da8bf23c313695ba1cc8d7b104b609c8f15a192f851, image-format: raw, os: ubuntu, k8s-flavor: kubeadm, k8s-version: 1.34.3}}
units: {capm3: {enabled: true}, metal3: {helmrelease_spec: {values: {global: {enable_pxe_boot: %t}}}}}
`
	const edge = `
cluster_virtual_ip: 198.51.100.2
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpk}
  capm3:
    os_image_selector: {os: ubuntu}
    networks: {primary: {subnet: 198.51.100.0/24, gateway: 198.51.100.1, start: 198.51.100.20, end: 198.51.100.29, interface: eno1}}
  control_plane: {network_interfaces: {eno1: {type: phy}}}
  baremetal_hosts:
    third: {credentials: {username: a, password: b}, bmh_spec: {bootMACAddress: '52:54:00:00:00:03', bmc: {address: 'ipmi://203.0.113.3'}}}
`
	for pxe, refused := range map[bool]bool{false: true, true: false} {
		dir := writeFiles(t, map[string]string{"values.yaml": fmt.Sprintf(site, pxe), "workload-clusters/edge/values.yaml": edge})
		_, _, err := render.Load(t.Context(), dir, render.Options{})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "PXE is off") {
			t.Errorf("with PXE %t: %v", pxe, err)
		}
	}
}
