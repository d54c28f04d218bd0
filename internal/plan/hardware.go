package plan

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// hardware is what Ironic found when it inspected a host.
type hardware struct {
	Cards []card `json:"nics"`
	Disks []disk `json:"storage"`
}

type card struct {
	Name string `json:"name"`
	MAC  string `json:"mac"`
}

// hardwareBlockers checks each host that a new machine may get for the cards and disks that the values give it.
// Metal3 finds out only after it has wiped the host, and then waits for ever.
func (p *planner) hardwareBlockers(candidates []candidate) {
	if !p.before.Live {
		return
	}
	var uninspected []string
	for _, c := range candidates {
		pools := p.takers(c)
		if len(pools) == 0 {
			continue
		}
		var found hardware
		reported := release.Map(c.object.Object, "status", "hardware")
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(reported, &found); err != nil || len(reported) == 0 {
			uninspected = append(uninspected, c.name)
			continue
		}
		for _, pool := range pools {
			p.cardBlockers(pool, c.object, found.Cards)
		}
		p.diskBlockers(c.object, found.Disks)
	}
	if len(uninspected) > 0 && p.out.Disrupts() {
		p.out.AddLimits(Limit{Code: "hosts-uninspected", Message: "no inspection has reported the cards and disks of " + listFields(uninspected) + ", so they are not checked"})
	}
}

// cardBlockers looks up each link's MAC address as the provider does when it writes a machine's network settings.
func (p *planner) cardBlockers(pool *rollout.Pool, host *unstructured.Unstructured, cards []card) {
	template := pool.Template(dataTemplateKind)
	if template == nil {
		return
	}
	var byName, byAddress []string
	for _, c := range cards {
		byName, byAddress = append(byName, c.Name), append(byAddress, c.Name+" "+c.MAC)
	}
	// A card with two IP addresses is listed twice.
	has := func(list []string) string {
		return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(list))), ", "), "none")
	}
	own := []string{"cluster", "machine_deployments", pool.Name}
	if pool.Name == rollout.ControlPlane {
		own = []string{"cluster", "control_plane"}
	}
	// Bonds and VLANs take the address of one of these.
	for _, link := range release.Maps(template.Object, "spec", "networkData", "links", "ethernets") {
		id := release.Text(link, "id")
		at := p.whereKeys(
			[]string{"cluster", "baremetal_hosts", host.GetName(), "interface_mappings", id}, []string{"cluster", "baremetal_host_default", "interface_mappings", id},
			append(slices.Clone(own), "network_interfaces", id), []string{"cluster", "machine_deployment_default", "network_interfaces", id},
		)
		name, annotation := release.Text(link, "macAddress", "fromHostInterface"), release.Text(link, "macAddress", "fromAnnotation", "annotation")
		mac, mapped := host.GetAnnotations()[annotation], host.GetAnnotations()[release.MACAnnotation(id)]
		switch {
		case name != "" && !slices.Contains(byName, name):
			p.block("no-such-card", at, "pool %s needs a card named %s, and its host %s has %s: correct the name, map it in the host's interface_mappings, or take the host out of the pool",
				pool.Name, name, host.GetName(), has(byName))
		case name != "" && mapped != "" && !slices.ContainsFunc(cards, func(c card) bool { return c.Name == name && strings.EqualFold(c.MAC, mapped) }):
			p.block("no-such-card", at, "pool %s takes the card named %s for %s, and on its host %s that is not the one with the address %s. It has %s: give every host of the pool a mac_address for it",
				pool.Name, name, id, host.GetName(), mapped, has(byAddress))
		case annotation == "":
		case mac == "":
			p.block("no-such-card", at, "pool %s finds its card %s by the annotation %s, which its host %s lacks: give the host that card's MAC address there, or take it out of the pool",
				pool.Name, id, annotation, host.GetName())
		case len(cards) > 0 && !slices.ContainsFunc(cards, func(c card) bool { return strings.EqualFold(c.MAC, mac) }):
			p.block("no-such-card", at, "pool %s needs a card with the address %s for %s, and its host %s has %s: correct the host's interface_mappings",
				pool.Name, mac, id, host.GetName(), has(byAddress))
		}
	}
}

// disk is one of a host's disks.
type disk struct {
	Name             string   `json:"name"`
	OtherNames       []string `json:"alternateNames"`
	Bytes            int64    `json:"sizeBytes"`
	Rotational       bool     `json:"rotational"`
	HCTL             string   `json:"hctl"`
	Model            string   `json:"model"`
	Vendor           string   `json:"vendor"`
	Serial           string   `json:"serialNumber"`
	WWN              string   `json:"wwn"`
	WWNExtension     string   `json:"wwnVendorExtension"`
	WWNWithExtension string   `json:"wwnWithExtension"`
}

func (d disk) isNamed(name string) bool { return d.Name == name || slices.Contains(d.OtherNames, name) }

func (d disk) String() string {
	names := slices.Compact(slices.Sorted(slices.Values(append([]string{d.Name}, d.OtherNames...))))
	return fmt.Sprintf("%s (%d GiB)", strings.Join(names, " or "), d.Bytes>>30)
}

// rootHints say which disk gets the OS. It must match all that are set.
type rootHints struct {
	Name             string `json:"deviceName"`
	MinGiB           int64  `json:"minSizeGigabytes"`
	Rotational       *bool  `json:"rotational"`
	HCTL             string `json:"hctl"`
	Model            string `json:"model"`
	Vendor           string `json:"vendor"`
	Serial           string `json:"serialNumber"`
	WWN              string `json:"wwn"`
	WWNExtension     string `json:"wwnVendorExtension"`
	WWNWithExtension string `json:"wwnWithExtension"`
}

func (h rootHints) match(d disk) bool {
	is := func(hint, have string) bool { return hint == "" || strings.EqualFold(hint, have) }
	within := func(part, whole string) bool { return strings.Contains(strings.ToLower(whole), strings.ToLower(part)) }
	// Ironic's agent knows a longer form of a serial number and of a WWN than the one that it reports.
	serial := h.Serial == "" || d.Serial != "" && within(d.Serial, h.Serial)
	wwn := is(h.WWN, d.WWN) || is(h.WWN, d.WWNWithExtension)
	return (h.Name == "" || d.isNamed(h.Name)) && d.Bytes >= h.MinGiB<<30 && (h.Rotational == nil || *h.Rotational == d.Rotational) &&
		is(h.HCTL, d.HCTL) && within(h.Model, d.Model) && within(h.Vendor, d.Vendor) && serial && wwn &&
		is(h.WWNExtension, d.WWNExtension) && is(h.WWNWithExtension, d.WWNWithExtension)
}

// dataDisk is a device that a host has for Longhorn, and the path by which Longhorn knows it.
type dataDisk struct{ device, path string }

func (d dataDisk) isBlock() bool { return d.path == d.device }

func dataDisks(host *unstructured.Unstructured) (disks []dataDisk) {
	for mount := range strings.FieldsSeq(host.GetAnnotations()[release.LonghornMountsAnnotation]) {
		device, path, _ := strings.Cut(mount, "=")
		disks = append(disks, dataDisk{device: device, path: path})
	}
	// A block device is not mounted. coppice wrote the annotation, and without one there is none.
	var described []struct{ Path, DiskType string }
	text, _ := base64.StdEncoding.DecodeString(host.GetAnnotations()[release.LonghornDisksAnnotation])
	_ = json.Unmarshal(text, &described)
	for _, d := range described {
		if d.DiskType == "block" {
			disks = append(disks, dataDisk{device: d.Path, path: d.Path})
		}
	}
	return disks
}

// inspectedDevice matches the names that an inspection reports, or a partition of one. Its groups are the disk.
var inspectedDevice = regexp.MustCompile(`^(?:(/dev/(?:sd|vd|xvd)[a-z]+)\d*|(/dev/nvme\d+n\d+)(?:p\d+)?|(/dev/disk/by-path/.+?)(?:-part\d+)?)$`)

func (p *planner) diskBlockers(host *unstructured.Unstructured, disks []disk) {
	if len(disks) == 0 {
		return
	}
	var names []string
	for _, d := range disks {
		names = append(names, d.String())
	}
	has := strings.Join(names, ", ")
	where := func(keys ...string) [][]string {
		return [][]string{append([]string{"cluster", "baremetal_hosts", host.GetName()}, keys...), append([]string{"cluster", "baremetal_host_default"}, keys...)}
	}
	var hints rootHints
	written := release.Map(host.Object, "spec", "rootDeviceHints")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(written, &hints) // the API server has checked their types
	problem := "no disk that matches its rootDeviceHints"
	if written == nil && rollout.Field(host, "status.hardwareProfile") == "unknown" {
		hints.Name, problem = "/dev/sda", "no /dev/sda, which gets the OS if there are no rootDeviceHints"
	}
	roots := slices.DeleteFunc(slices.Clone(disks), func(d disk) bool { return !hints.match(d) })
	if len(roots) == 0 {
		p.block("no-such-disk", p.whereKeys(where("bmh_spec", "rootDeviceHints")...), "the host %s has %s. It has %s: name one of those in its rootDeviceHints", host.GetName(), problem, has)
	}
	for _, data := range dataDisks(host) {
		match := inspectedDevice.FindStringSubmatch(data.device)
		if match == nil {
			continue
		}
		device, at := cmp.Or(match[1:]...), p.whereKeys(where("longhorn_disk_config")...)
		switch isIt := func(d disk) bool { return d.isNamed(device) }; {
		case !slices.ContainsFunc(disks, isIt):
			p.block("no-such-disk", at, "the host %s has no disk %s for Longhorn. It has %s: correct its longhorn_disk_config", host.GetName(), device, has)
		case device == data.device && len(roots) == 1 && isIt(roots[0]):
			p.block("no-such-disk", at, "the disk %s of host %s is for Longhorn, and is also the one that gets the OS: correct its longhorn_disk_config or its rootDeviceHints", device, host.GetName())
		case device == data.device && hints != rootHints{} && slices.ContainsFunc(roots, isIt):
			p.block("no-such-disk", at, "the disk %s of host %s is for Longhorn, and is among those that its rootDeviceHints allow for the OS: add the serialNumber or the wwn of the root disk", device, host.GetName())
		}
	}
}
