package kind

import (
	"errors"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

func TestMetalConfig(t *testing.T) {
	server := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: apps/v1, kind: Deployment,
		spec: {template: {spec: {containers: [{ports: [{containerPort: 8443, hostPort: 443}, {containerPort: 9090}]}]}}}}`), server); err != nil {
		t.Fatal(err)
	}
	bootstrap := &release.Release{Units: []release.Unit{{Name: "server", Objects: []*unstructured.Unstructured{server}}}}
	if ports := HostPorts(bootstrap); ports != nil {
		t.Errorf("without Ironic, %v are published", ports)
	}
	bootstrap.Units = append(bootstrap.Units, release.Unit{Name: ironicUnit})
	opts := Options{Settings: settings.Default(), Ports: HostPorts(bootstrap)}

	fakeDocker(t, "")
	if _, err := Connect(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "metal3.bootstrap_ip") {
		t.Errorf("without an address: %v", err)
	}
	opts.Address = "192.0.2.5"
	got, err := yaml.Marshal(opts.config())
	want, readErr := os.ReadFile("testdata/metal.yaml")
	if err := errors.Join(err, readErr); err != nil || string(got) != string(want) {
		t.Errorf("got %v:\n%s", err, got)
	}
}
