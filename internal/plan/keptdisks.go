package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
)

// keepsSystem reports whether a live host has had a machine whose system no cleaning will remove.
func keepsSystem(host *unstructured.Unstructured) bool {
	return release.Text(host.Object, "status", "provisioning", "state") == "provisioned" || host.GetAnnotations()[release.CleanedAnnotation] != ""
}

// noteDroppedDisks names the disks that Longhorn has on the old side, and that a host's next machine will not mount where they were.
func (p *planner) noteDroppedDisks(old, hosts []*unstructured.Unstructured) {
	mounts := func(host *unstructured.Unstructured) []string {
		return strings.Fields(release.Text(host.Object, "metadata", "annotations", release.LonghornMountsAnnotation))
	}
	had := map[string][]string{}
	for _, host := range old {
		had[host.GetName()] = mounts(host)
	}
	for _, host := range hosts {
		for _, mount := range had[host.GetName()] {
			if device, path, _ := strings.Cut(mount, "="); !slices.Contains(mounts(host), mount) {
				p.note("the next machine on host %s will not mount %s at %s. The disk keeps its data, but Longhorn will not find the replicas on it: evict them first", host.GetName(), device, path)
			}
		}
	}
}

// limitRootHints names the hosts whose rootDeviceHints change, in a plan that knows no disks.
func (p *planner) limitRootHints(old, hosts []*unstructured.Unstructured) {
	var names []string
	had := byRef(old)
	for _, host := range hosts {
		if was := had[RefOf(host)]; was != nil && specDiffers(was, host, "rootDeviceHints") {
			names = append(names, host.GetName())
		}
	}
	if len(names) > 0 && !p.before.Live {
		p.out.AddLimits(Limit{Code: "root-disk-unread", MayHideChange: true, Message: "these hosts get other rootDeviceHints, " +
			"and their next machine's OS is written over whichever disk those choose, even one with data: " + Names(names)})
	}
}

// movedSystems blocks new rootDeviceHints that choose another disk of a used host. Its old
// system and config drive would stay beside the new ones, and the new disk may hold data.
func (p *planner) movedSystems(candidates []candidate) {
	for _, c := range candidates {
		var host struct {
			Spec struct {
				Hints *rootHints `json:"rootDeviceHints"`
			} `json:"spec"`
			Status struct {
				Hardware     hardware `json:"hardware"`
				Provisioning struct {
					Hints *rootHints `json:"rootDeviceHints"`
				} `json:"provisioning"`
			} `json:"status"`
		}
		// hardwareBlockers reports a host whose status cannot be read.
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(c.object.Object, &host)
		was, will, disks := host.Status.Provisioning.Hints, host.Spec.Hints, host.Status.Hardware.Disks
		if err != nil || was == nil || !keepsSystem(c.object) {
			continue
		}
		if will == nil && release.Text(c.object.Object, "status", "hardwareProfile") == "unknown" {
			will = &rootHints{Name: "/dev/sda"}
		}
		if marks := c.object.GetAnnotations(); will != nil {
			// What apply has added still names the old disk, whichever the values choose.
			if will.Serial == marks[release.RootSerialAnnotation] {
				will.Serial = ""
			}
			if will.WWNWithExtension == marks[release.RootWWNAnnotation] {
				will.WWNWithExtension = ""
			}
		}
		old := slices.DeleteFunc(slices.Clone(disks), func(d disk) bool { return !was.match(d) })
		if will == nil || len(old) == 0 || slices.ContainsFunc(old, will.match) || !slices.ContainsFunc(disks, will.match) {
			continue
		}
		at := p.whereKeys([]string{"cluster", "baremetal_hosts", c.name, "bmh_spec", "rootDeviceHints"}, []string{"cluster", "baremetal_host_default", "bmh_spec", "rootDeviceHints"})
		p.block("root-disk-moved", at, "the host %s has its OS on %s, and its rootDeviceHints choose another disk, so it could start the old system. "+
			"Keep that disk, or have the host cleaned: take it out of the site while it is free, and add it again with the new hints", c.name, old[0])
	}
}
