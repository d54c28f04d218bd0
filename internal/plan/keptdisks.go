package plan

import (
	"cmp"
	"fmt"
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

// sameServers gives each host the old one that is the same server: by its name, or else by its boot MAC or its BMC.
func sameServers(old, hosts []*unstructured.Unstructured) map[*unstructured.Unstructured]*unstructured.Unstructured {
	keys := func(host *unstructured.Unstructured) [3]string {
		return [3]string{host.GetName(), strings.ToLower(release.Text(host.Object, "spec", "bootMACAddress")), release.Text(host.Object, "spec", "bmc", "address")}
	}
	same := map[*unstructured.Unstructured]*unstructured.Unstructured{}
	for i := range 3 {
		known := map[string]*unstructured.Unstructured{}
		for _, host := range old {
			known[keys(host)[i]] = host
		}
		delete(known, "")
		for _, host := range hosts {
			same[host] = cmp.Or(same[host], known[keys(host)[i]])
		}
	}
	return same
}

// noteDroppedDisks names the disks that Longhorn has on the old side, and that a host's next machine will not give it where they were.
func (p *planner) noteDroppedDisks(old, hosts []*unstructured.Unstructured) {
	had := sameServers(old, hosts)
	for _, host := range hosts {
		if had[host] == nil {
			continue
		}
		for _, d := range disksOnlyOf(had[host], host) {
			use := fmt.Sprintf("mount %s at %s", d.device, d.path)
			if d.isBlock() {
				use = "offer the block device " + d.device
			}
			p.note("the next machine on host %s will not %s. The disk keeps its data, but Longhorn will not find the replicas on it: evict them first", host.GetName(), use)
		}
	}
}

// limitNewDisks names the disks that Longhorn gets. noteCleaning speaks for those of a new host that is cleaned.
func (p *planner) limitNewDisks(old, hosts []*unstructured.Unstructured) {
	var names []string
	had, foreign := sameServers(old, hosts), byRef(p.before.ForeignHosts)
	for _, host := range hosts {
		if had[host] == nil && foreign[RefOf(host)] == nil && isCleaned(host) {
			continue
		}
		for _, d := range disksOnlyOf(host, had[host]) {
			names = append(names, d.device+" of "+host.GetName())
		}
	}
	if len(names) > 0 {
		p.out.AddLimits(Limit{Code: "data-disk-unread", MayHideChange: true, Message: "Longhorn gets these disks with their host's next machine, and this plan cannot see what they hold. " +
			"One with no known signature is formatted, and a block device is written over: " + Names(names)})
	}
}

// disksOnlyOf returns the disks that a host has for Longhorn, and that the other, which may be nil, does not have in the same way.
func disksOnlyOf(host, other *unstructured.Unstructured) []dataDisk {
	if other == nil {
		return dataDisks(host)
	}
	shared := dataDisks(other)
	return slices.DeleteFunc(dataDisks(host), func(d dataDisk) bool { return slices.Contains(shared, d) })
}

// limitRootHints names the hosts whose rootDeviceHints change, where the plan knows no disks: offline, or under a new name.
func (p *planner) limitRootHints(old, hosts []*unstructured.Unstructured) {
	var names []string
	had := sameServers(old, hosts)
	for _, host := range hosts {
		if was := had[host]; was != nil && specDiffers(was, host, "rootDeviceHints") && (!p.before.Live || was.GetName() != host.GetName()) {
			names = append(names, host.GetName())
		}
	}
	if len(names) > 0 {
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
