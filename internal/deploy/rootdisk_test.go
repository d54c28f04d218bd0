package deploy

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/release"
)

func TestTheNextImageCannotGoToALonghornDiskThatTakesTheRootDisksName(t *testing.T) {
	const (
		longhorn = release.LonghornDisksAnnotation + ": W10="
		byName   = "rootDeviceHints: {deviceName: /dev/sda}"
		disks    = "{name: /dev/sdb, serialNumber: S2}, {name: /dev/disk/by-path/pci-1, alternateNames: [/dev/sda, /dev/disk/by-path/pci-1], serialNumber: S1}"
		volumes  = "{name: /dev/sda, serialNumber: R, wwnWithExtension: W1}, {name: /dev/sdb, serialNumber: R, wwnWithExtension: W2}"
	)
	for _, c := range []struct{ name, marks, spec, disks, state, want string }{
		{"by name", longhorn, byName, disks, "provisioned", "map[deviceName:/dev/sda serialNumber:S1]"},
		{"the operator's default", longhorn, "", disks, "provisioned", "map[deviceName:/dev/sda serialNumber:S1]"},
		{"volumes of one controller", longhorn, byName, volumes, "provisioned", "map[deviceName:/dev/sda wwnWithExtension:W1]"},
		{"disks with no identity", longhorn, byName, "{name: /dev/sda}, {name: /dev/sdb}", "provisioned", "map[deviceName:/dev/sda]"},
		{"by path", longhorn, "rootDeviceHints: {deviceName: /dev/disk/by-path/pci-1}", disks, "provisioned", "map[deviceName:/dev/disk/by-path/pci-1]"},
		{"an identity of your own", longhorn, "rootDeviceHints: {deviceName: /dev/sda, wwn: W}", disks, "provisioned", "map[deviceName:/dev/sda wwn:W]"},
		{"taken away again", longhorn + ", " + release.RootSerialAnnotation + ": S1", byName, disks, "provisioned", "map[deviceName:/dev/sda]"},
		{"no data disk", "", byName, disks, "provisioned", "map[deviceName:/dev/sda]"},
		{"no data yet", longhorn, byName, disks, "provisioning", "map[deviceName:/dev/sda]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			host := &unstructured.Unstructured{}
			text := fmt.Sprintf(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: host, namespace: edge, annotations: {%s}},
				spec: {consumerRef: {kind: Metal3Machine, name: a}, %s}, status: {hardware: {storage: [%s]}, provisioning: {state: %s, %s}}}`, c.marks, c.spec, c.disks, c.state, byName)
			if err := yaml.Unmarshal([]byte(text), &host.Object); err != nil {
				t.Fatal(err)
			}
			cluster := &unstructured.Unstructured{Object: map[string]any{"kind": "Metal3Cluster"}}
			d := &delivery{
				api:     fake.NewClientBuilder().WithObjects(host).WithReturnManagedFields().Build(),
				release: &release.Release{Namespace: "edge", Units: []release.Unit{{Name: release.ClusterUnit, Objects: []*unstructured.Unstructured{cluster}}}},
			}
			if err := errors.Join(d.settleHosts(t.Context()), d.api.Get(t.Context(), client.ObjectKeyFromObject(host), host)); err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(release.At(host.Object, "spec", "rootDeviceHints")); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
