package deploy

import (
	"context"
	"path"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// diskIdentities are the hints that name one disk at every boot, each with the annotation that says that coppice added it.
// The volumes of a RAID controller can share a serial number.
var diskIdentities = []struct{ hint, annotation string }{
	{"serialNumber", release.RootSerialAnnotation}, {"wwnWithExtension", release.RootWWNAnnotation},
}

// pinRootDisk keeps a provisioned host's next image off its Longhorn disks. Linux may give a name such as /dev/sda
// to another disk at each boot, and Ironic writes to whichever has it then. So the hints gain the identity of the
// disk that had the name at inspection. A disk must match every hint, so this only ever narrows Ironic's choice.
// It is done once: whoever swaps that disk can take the hint away again.
func pinRootDisk(ctx context.Context, api client.Client, host watch.Host) error {
	marks, hints := host.GetAnnotations(), release.Map(host.Object, "spec", "rootDeviceHints")
	if hints == nil {
		// The operator has chosen.
		hints = release.Map(host.Object, "status", "provisioning", "rootDeviceHints")
	}
	name := release.Text(hints, "deviceName")
	stable := slices.ContainsFunc([]string{"serialNumber", "wwn", "wwnWithExtension", "hctl"}, func(hint string) bool { return hints[hint] != nil })
	pinned := marks[release.RootSerialAnnotation] != "" || marks[release.RootWWNAnnotation] != ""
	if marks[release.LonghornDisksAnnotation] == "" || path.Dir(name) != "/dev" || stable || pinned {
		return nil
	}
	disks := release.Maps(host.Object, "status", "hardware", "storage")
	root := slices.IndexFunc(disks, func(disk map[string]any) bool {
		others, _ := disk["alternateNames"].([]any)
		return disk["name"] == name || slices.Contains(others, any(name))
	})
	if root < 0 {
		return nil
	}
	for _, identity := range diskIdentities {
		id := release.Text(disks[root], identity.hint)
		namesakes := slices.DeleteFunc(slices.Clone(disks), func(disk map[string]any) bool { return disk[identity.hint] != id })
		if id != "" && len(namesakes) == 1 {
			return kube.Patch(ctx, api, host.Unstructured, kube.Fields{
				"metadata": kube.Fields{"annotations": kube.Fields{identity.annotation: id}},
				"spec":     kube.Fields{"rootDeviceHints": kube.Fields{"deviceName": name, identity.hint: id}},
			})
		}
	}
	return nil
}
