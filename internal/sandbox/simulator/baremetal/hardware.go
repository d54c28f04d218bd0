package baremetal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// hardware is what an inspection reports.
type hardware struct {
	Vendor struct {
		Manufacturer string `json:"manufacturer"`
	} `json:"systemVendor"`
	Cards []card `json:"nics"`
	Disks []disk `json:"storage"`
}

type card struct {
	Name string `json:"name"`
	MAC  string `json:"mac"`
}

type disk struct {
	Name            string   `json:"name"`
	AlternateNames  []string `json:"alternateNames"`
	Size            int64    `json:"sizeBytes"`
	Rotational      bool     `json:"rotational"`
	HCTL            string   `json:"hctl,omitempty"`
	Model           string   `json:"model,omitempty"`
	Vendor          string   `json:"vendor,omitempty"`
	Serial          string   `json:"serialNumber,omitempty"`
	WWN             string   `json:"wwn,omitempty"`
	WWNExtension    string   `json:"wwnVendorExtension,omitempty"`
	WWNAndExtension string   `json:"wwnWithExtension,omitempty"`
}

// diskHints are a host's rootDeviceHints.
type diskHints struct {
	Name            string `json:"deviceName"`
	MinGigabytes    int64  `json:"minSizeGigabytes"`
	Rotational      bool   `json:"rotational"`
	HCTL            string `json:"hctl"`
	Model           string `json:"model"`
	Vendor          string `json:"vendor"`
	Serial          string `json:"serialNumber"`
	WWN             string `json:"wwn"`
	WWNExtension    string `json:"wwnVendorExtension"`
	WWNAndExtension string `json:"wwnWithExtension"`
}

// diskGigabytes is the size of a disk, unless the host asks for more.
const diskGigabytes = 1000

// buildHardware makes a server to order, so that any site can start: it has a few
// common cards and disks, and those that its host and the cards given call for.
func buildHardware(host *Host, cards []orderedCard) *hardware {
	h := &hardware{}
	h.Vendor.Manufacturer = "simulated"
	macs := []string{strings.ToLower(host.Spec.BootMAC)}
	for key, mac := range host.GetAnnotations() {
		if strings.HasPrefix(key, "mac.coppice.dev/") && !slices.Contains(macs, mac) {
			macs = append(macs, mac)
		}
	}
	slices.Sort(macs[1:])
	// A card that a pool asks for by name has the address that the host gives for the same link.
	names, mapped := []string{"eno1", "eno2", "eno3", "eno4"}, map[string]string{}
	for _, c := range cards {
		names = append(names, c.name)
		mapped[c.name] = cmp.Or(mapped[c.name], host.GetAnnotations()["mac.coppice.dev/"+c.link])
	}
	for i := range macs[1:] {
		names = append(names, fmt.Sprintf("sim%d", i))
	}
	macs = slices.DeleteFunc(macs, func(mac string) bool { return mac == "" || slices.Contains(slices.Collect(maps.Values(mapped)), mac) })
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		sum := sha256.Sum256([]byte(host.Spec.BMC.Address + " " + name))
		mac := net.HardwareAddr(append([]byte{2}, sum[:5]...)).String()
		switch {
		case mapped[name] != "":
			mac = mapped[name]
		case len(macs) > 0:
			mac, macs = macs[0], macs[1:]
		}
		h.Cards = append(h.Cards, card{name, mac})
	}

	root := host.Spec.RootDevice
	h.addDisk(host.Spec.rootDisk(), disk{
		Size: root.MinGigabytes << 30, Rotational: root.Rotational, HCTL: root.HCTL, Model: root.Model, Vendor: root.Vendor,
		Serial: root.Serial, WWN: root.WWN, WWNExtension: root.WWNExtension, WWNAndExtension: root.WWNAndExtension,
	})
	for _, mount := range append([]string{"/dev/sda", "/dev/sdb", "/dev/sdc"}, strings.Fields(host.GetAnnotations()["coppice.dev/longhorn-mounts"])...) {
		device, _, _ := strings.Cut(mount, "=")
		h.addDisk(device, disk{})
	}
	return h
}

// addDisk adds a disk that has a name, unless one does. As the operator does, it lists all of a disk's names as alternates.
func (h *hardware) addDisk(name string, d disk) {
	if slices.ContainsFunc(h.Disks, func(other disk) bool { return slices.Contains(other.AlternateNames, name) }) {
		return
	}
	d.Name, d.AlternateNames, d.Size = name, []string{name}, max(d.Size, diskGigabytes<<30)
	if path.Dir(name) != "/dev" {
		d.AlternateNames = []string{fmt.Sprintf("/dev/sim%d", len(h.Disks)), name}
	}
	h.Disks = append(h.Disks, d)
}

// orderedCard is the card that a link of a data template names.
type orderedCard struct{ link, name string }

// orderedCards returns the cards that the data templates of a namespace look for on a host.
// Flux applies those before the hosts, since their API group comes first.
func orderedCards(ctx context.Context, api client.Reader, namespace string) ([]orderedCard, error) {
	templates := simulator.List(schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: "Metal3DataTemplate"})
	if err := api.List(ctx, templates, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	var cards []orderedCard
	for i := range templates.Items {
		var template struct {
			Spec struct {
				NetworkData struct {
					Links map[string][]struct {
						ID  string `json:"id"`
						MAC struct {
							Card string `json:"fromHostInterface"`
						} `json:"macAddress"`
					} `json:"links"`
				} `json:"networkData"`
			} `json:"spec"`
		}
		if err := simulator.Decode(&templates.Items[i], &template); err != nil {
			return nil, err
		}
		for _, links := range template.Spec.NetworkData.Links {
			for _, link := range links {
				if link.MAC.Card != "" {
					cards = append(cards, orderedCard{link.ID, link.MAC.Card})
				}
			}
		}
	}
	return cards, nil
}
