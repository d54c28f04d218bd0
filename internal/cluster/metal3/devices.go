package metal3

import (
	"regexp"
	"strings"

	"coppice.dev/coppice/internal/cluster"
)

// partition matches the name of a partition. One of its groups is the name of the disk.
var partition = regexp.MustCompile(`^(?:(/dev/(?:sd|vd|xvd)[a-z]+)\d+|(/dev/(?:nvme\d+n|mmcblk)\d+)p\d+|(/dev/disk/.+)-part\d+)$`)

// diskOf returns the disk that a device is, or is a partition of.
func diskOf(device string) string { return partition.ReplaceAllString(device, "$1$2$3") }

// overlap reports whether two devices are known by their names to share blocks.
func overlap(a, b string) bool { return a == b || diskOf(a) == b || a == diskOf(b) }

// deviceOf returns the device behind a Longhorn disk, or "" if its path names none.
func deviceOf(d cluster.LonghornDisk) string {
	name, inDir := strings.CutPrefix(d.Path, diskDir)
	switch {
	case d.Type == "block" && strings.HasPrefix(d.Path, "/dev/"):
		return d.Path
	case d.ForcePath || d.Type == "block" || !inDir || !diskName.MatchString(name):
		return ""
	case strings.HasPrefix(name, "disk_"):
		// A name under /dev/disk/by-id may hold underscores of its own.
		return "/dev/" + strings.Replace(name, "_", "/", 2)
	default:
		return "/dev/" + strings.Replace(name, "_", "/", 1)
	}
}

// holdsOS reports whether a device is known to be on the disk that Ironic writes the image to.
func holdsOS(s cluster.HostSpec, device string) bool {
	disk, hints := diskOf(device), s.RootDevice
	if hints == (cluster.HostSpec{}).RootDevice {
		// These are the operator's own choices.
		hints.Name = "/dev/sda"
		if strings.HasPrefix(s.BMC.Address, "libvirt") {
			hints.Name = "/dev/vda"
		}
	}
	id, byID := strings.CutPrefix(disk, "/dev/disk/by-id/")
	return disk == hints.Name || byID && (id == "wwn-"+hints.WWN || id == "wwn-"+hints.WWNAndExtension || id == "nvme-"+hints.WWN ||
		hints.Serial != "" && strings.HasSuffix(id, "_"+hints.Serial))
}

// checkDevices refuses a disk that has two uses.
func checkDevices(at cluster.Place, host cluster.Host) {
	for i, d := range host.Disks {
		at, device := at.Item(i).At("path"), deviceOf(d)
		if device == "" {
			continue
		}
		if holdsOS(host.Spec, device) {
			at.Unworkablef("Give Longhorn another disk, or choose another for the OS in bmh_spec.rootDeviceHints.", "is on %s, which is also the disk that gets the OS", diskOf(device))
		}
		for _, other := range host.Disks[:i] {
			if overlap(device, deviceOf(other)) {
				at.Unworkablef("Keep one of them.", "is on %s, and so is %s", diskOf(device), other.Path)
			}
		}
	}
}
