package fleet

import (
	"fmt"
	"strings"
	"testing"
)

const (
	rollControlPlane = " cluster.control_plane.kubelet_extra_args.v=2 "
	rollFirstPool    = " cluster.machine_deployments.md0.kubelet_extra_args.v=2 "
	workersSurge     = " cluster.machine_deployment_default.machine_deployment_spec.strategy.rollingUpdate.maxSurge=1" +
		" cluster.machine_deployment_default.machine_deployment_spec.strategy.rollingUpdate.maxUnavailable=0 "
)

func onHost(n int, setting string) string {
	return fmt.Sprintf(" cluster.baremetal_hosts.host%d.%s ", n, setting)
}

func reserve(host, last int) string {
	return onHost(host, fmt.Sprint("ip_preallocations.primary=192.0.2.", last))
}

func rangeEnds(last int) string {
	return fmt.Sprintf(" cluster.capm3.networks.primary.end=192.0.2.%d ", last)
}

// indexes returns the status of an IPPool in which host0 to host4 have the addresses from .10 on, with some other entries.
func indexes(others string) map[string]string {
	for i := range 5 {
		others += fmt.Sprintf(" host%d-management-cluster-primary: 192.0.2.%d,", i, 10+i)
	}
	return map[string]string{"IPPool": "indexes: {" + others + "}"}
}

func TestALivePlanAsksWhichAddressesAreInUse(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	all := reserve(0, 10) + reserve(1, 11) + reserve(2, 12) + reserve(3, 13) + reserve(4, 14)
	for _, tc := range []struct{ name, applied, others, edit, code, words string }{
		{"another host has the reserved address", "", "", reserve(0, 11) + rollControlPlane, "address-in-use", "192.0.2.11 is reserved for host host0, and host1 has it"},
		{"an earlier apply reserved it", reserve(0, 11), "", rollControlPlane, "address-in-use", "host1 has it"},
		{"a spare that a new machine may get", "", "", reserve(5, 10) + rollFirstPool, "address-in-use", "reserved for host host5"},
		{"no machine comes to that host", "", "", reserve(0, 11) + rollFirstPool, "", "no new machine can start on host0"},
		{"its own address", "", "", reserve(0, 10) + rollControlPlane, "", ""},
		{"a free address", "", "", reserve(0, 19) + rollControlPlane, "", ""},
		{"a range that leaves one out", "", "", "cluster.capm3.networks.primary.start=192.0.2.11", "address-in-use", "host0 has the address 192.0.2.10"},
		{"a surge onto the last address", workersSurge + rangeEnds(15), "", rollFirstPool, "", ""},
		{"someone else's claim has it", workersSurge + rangeEnds(15), "other: 192.0.2.15,", rollFirstPool, "no-free-address", "has 6 addresses, and the change needs 7"},
		{"a pool that goes keeps its address to the end", workersSurge + rangeEnds(14), "", rollFirstPool + "cluster.machine_deployments.md1=null", "no-free-address", "needs 6"},
		{"the spare has no reservation, and no address is left", all + rangeEnds(14), "", rollFirstPool, "no-free-address", "reserve 5, and the other hosts need 1"},
		{"but the control plane cannot get that spare", all + rangeEnds(14), "", rollControlPlane, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requireBlocked(t, simulatedCluster{dir: dir, applied: tc.applied, status: indexes(tc.others)}.plan(t, tc.edit), tc.code, tc.words)
		})
	}
}

func TestAReservedAddressIsNotFreeForOtherHosts(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	aside := onHost(5, "bmh_metadata.labels.role=spare") + reserve(5, 14)
	for _, tc := range []struct{ name, applied, edit, code string }{
		{"reserved for a host that no pool selects", rangeEnds(14) + aside, rollControlPlane, "no-free-address"},
		{"the edit that reserves it", rangeEnds(14), aside, "no-free-address"},
		{"a wider range", rangeEnds(14) + aside, rangeEnds(15) + rollControlPlane, ""},
		{"reserved for a host in use", rangeEnds(14) + reserve(0, 14), rollControlPlane, ""},
		{"a range that is narrower than the cluster", "", rangeEnds(13), "no-free-address"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requireBlocked(t, offline(t, load(t, dir, tc.applied), load(t, dir, tc.applied+tc.edit), ""), tc.code, "")
		})
	}
	fresh, err := Fresh(t.Context(), Options{Site: load(t, dir, rangeEnds(14)+aside)})
	if err != nil {
		t.Fatal(err)
	}
	requireBlocked(t, fresh, "no-free-address", "reserve 1, and the other hosts need 5")
}

func TestALivePlanChecksTheHardwareOfEveryHostThatAMachineMayGet(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const inspected = `{hardwareProfile: unknown, hardware: {nics: [{name: eth0, mac: "52:54:00:00:01:00"}, {name: eth1, mac: "52:54:00:00:01:01"}], storage: [
		{name: /dev/disk/by-path/pci-1, alternateNames: [/dev/sda, /dev/disk/by-path/pci-1], sizeBytes: 107374182400, model: Acme Fast, serialNumber: S1},
		{name: /dev/sdb, sizeBytes: 1073741824000, rotational: true}]}}`
	// The spare is of another make.
	status := map[string]string{"BareMetalHost": inspected, "host5": strings.ReplaceAll(inspected, "eth1", "ens1")}
	hint := func(setting string) string { return onHost(0, "bmh_spec.rootDeviceHints."+setting) }
	longhorn := func(disk string) string {
		return " units.longhorn.enabled=true" + onHost(0, "longhorn_disk_config[0].path=/var/longhorn/disks/"+disk)
	}
	var byAddress string
	for n := range 3 {
		byAddress += onHost(n, fmt.Sprint("interface_mappings.eth0.mac_address=52:54:00:00:02:0", n))
	}
	for _, tc := range []struct{ name, applied, edit, code, words string }{
		{"a card that no host has", "", "cluster.control_plane.network_interfaces.ens9.type=phy", "no-such-card", "needs a card named ens9, and its host host0 has eth0, eth1"},
		{"a card that all its hosts have", "", "cluster.control_plane.network_interfaces.eth1.type=phy", "", ""},
		{"a card that only the spare lacks", "", "cluster.machine_deployments.md0.network_interfaces.eth1.type=phy", "no-such-card", "its host host5 has ens1, eth0"},
		{"growing onto that spare", "cluster.machine_deployments.md0.network_interfaces.eth1.type=phy", "cluster.machine_deployments.md0.replicas=2", "no-such-card", "host5"},
		{"a MAC address that the host lacks", byAddress, rollControlPlane, "no-such-card", "with the address 52:54:00:00:02:00"},
		{"a name for the pool that is another card than a host's address", onHost(0, "interface_mappings.eth0.mac_address=52:54:00:00:01:01"), rollControlPlane, "no-such-card", "on its host host0 that is not the one"},
		{"the same card by name and by address", onHost(0, "interface_mappings.eth0.mac_address=52:54:00:00:01:00"), rollControlPlane, "", ""},
		{"hints that allow Longhorn's disk too", longhorn("sdb") + hint("minSizeGigabytes=50"), rollControlPlane, "no-such-disk", "among those that its rootDeviceHints allow"},
		{"a root disk that is not there", "", hint("deviceName=/dev/sdz") + rollControlPlane, "no-such-disk", "host0 has no disk that matches its rootDeviceHints"},
		{"the same, and no machine comes to that host", "", hint("deviceName=/dev/sdz") + rollFirstPool, "", ""},
		{"hints that match one disk", "", hint("deviceName=/dev/sda") + hint("model=fast") + hint("minSizeGigabytes=100") + rollControlPlane, "", ""},
		{"hints that each match another disk", "", hint("serialNumber=S1") + hint("rotational=true") + rollControlPlane, "no-such-disk", ""},
		{"a disk that is too small", "", hint("deviceName=/dev/sda") + hint("minSizeGigabytes=101") + rollControlPlane, "no-such-disk", "(100 GiB)"},
		{"Longhorn's disk", longhorn("sdb"), rollControlPlane, "", ""},
		{"Longhorn's disk is not there", longhorn("sdc"), rollControlPlane, "no-such-disk", "no disk /dev/sdc for Longhorn"},
		{"Longhorn's disk is the root disk by another name", longhorn("disk_by-path_pci-1"), rollControlPlane, "no-such-disk", "also the one that gets the OS"},
		{"a block device that is not there", onHost(0, "longhorn_disk_config[0].path=/dev/nvme1n1") + onHost(0, "longhorn_disk_config[0].diskType=block") + "units.longhorn.enabled=true",
			rollControlPlane, "no-such-disk", "no disk /dev/nvme1n1"},
		{"a name that no inspection reports", longhorn("disk_by-id_scsi-1"), rollControlPlane, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requireBlocked(t, simulatedCluster{dir: dir, applied: tc.applied, status: status}.plan(t, tc.edit), tc.code, tc.words)
		})
	}
	requireBlocked(t, simulatedCluster{dir: dir}.plan(t, rollControlPlane), "", "no inspection has reported the cards and disks of host0, host1, host2")
}

func TestTheAdviceForTooFewHostsWorks(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	alone := "cluster.control_plane_replicas=1 cluster.control_plane.rolloutStrategy=null cluster.baremetal_hosts.host1=null cluster.baremetal_hosts.host2=null"
	for _, tc := range []struct{ name, applied, edit, advice, followed string }{
		{"a control plane of one", alone, rollControlPlane, "only onto a spare host, so add one, give its labels to", onHost(5, "bmh_metadata.labels.role=control-plane")},
		{"a control plane of three", "cluster.control_plane.rolloutStrategy.rollingUpdate.maxSurge=1", rollControlPlane, "roll with maxSurge 0", "cluster.control_plane.rolloutStrategy.rollingUpdate.maxSurge=0"},
		{"workers", workersSurge + "cluster.baremetal_hosts.host5=null", rollFirstPool, "roll with maxSurge 0 and maxUnavailable 1", strings.NewReplacer("=1", "=0", "=0", "=1").Replace(workersSurge)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			before := load(t, dir, tc.applied)
			requireBlocked(t, offline(t, before, load(t, dir, tc.applied+tc.edit), ""), "no-free-host", tc.advice)
			requireBlocked(t, offline(t, before, load(t, dir, tc.applied+tc.edit+tc.followed), ""), "", "")
		})
	}
	oneAddressShort := "cluster.control_plane_replicas=1 cluster.control_plane.rolloutStrategy=null" + rangeEnds(12)
	r := offline(t, load(t, dir, oneAddressShort), load(t, dir, oneAddressShort+rollControlPlane), "")
	if blockers := r.Clusters[0].Blockers; len(blockers) != 1 || !strings.HasSuffix(blockers[0].Message, "needs 4: widen its range") {
		t.Errorf("got %v", blockers)
	}
}
