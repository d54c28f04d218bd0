package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// sizedSite writes one Metal3 cluster with a number of pools, of hosts for each, and of units of its own.
func sizedSite(b *testing.B, hosts, pools, units int, ntp string) string {
	var text strings.Builder
	fmt.Fprintf(&text, `cluster_virtual_ip: 10.1.0.2
os_images:
  image: {uri: "https://images.example.net/a.raw", filename: a.raw, image-format: raw, sha256: %s}
ntp: {enabled: true, servers: [%s]}
cluster:
  k8s_version: v1.34.3+rke2r1
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  capm3:
    image_key: image
    networks:
      primary: {subnet: 10.1.0.0/16, gateway: 10.1.0.1, start: 10.1.1.0, end: 10.1.200.0, interface: eth0}
  control_plane:
    network_interfaces: {eth0: {type: phy}}
    capm3: {hostSelector: {matchLabels: {pool: control-plane}}}
  baremetal_host_default:
    credentials: {username: admin, password: a-password}
  machine_deployments:
`, strings.Repeat("a", 64), ntp)
	for i := range pools {
		fmt.Fprintf(&text, "    md%d: {replicas: %d, network_interfaces: {eth0: {type: phy}}, capm3: {hostSelector: {matchLabels: {pool: md%[1]d}}}}\n", i, hosts/pools-1)
	}
	text.WriteString("  baremetal_hosts:\n")
	for i := range hosts + 4 {
		pool := fmt.Sprint("md", i%pools)
		if i >= hosts {
			pool = "control-plane"
		}
		fmt.Fprintf(&text, "    host%d: {bmh_metadata: {labels: {pool: %s}}, bmh_spec: {bootMACAddress: \"52:54:00:00:%02x:%02x\", bmc: {address: \"redfish-virtualmedia://bmc-%[1]d.example.net/1\"}}}\n", i, pool, i>>8, i&255)
	}
	text.WriteString("units:\n  own0: {enabled: true, objects: {ns: {apiVersion: v1, kind: Namespace, metadata: {name: own}}}}\n")
	for i := 1; i < units; i++ {
		fmt.Fprintf(&text, `  own%d:
    enabled: '{{ tuple . "own0" | include "unit-enabled" }}'
    depends_on: {own%d: true}
    objects:
      settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: own%[1]d, namespace: default}, data: {on: '{{ .Values.units.own0.enabled }}', time: '{{ first .Values.ntp.servers }}'}}
`, i, i/2)
	}
	dir := b.TempDir()
	write(b, filepath.Join(dir, "values.yaml"), text.String())
	return dir
}

// BenchmarkSize runs each offline command on a large cluster, then on ten and a hundred times as much.
func BenchmarkSize(b *testing.B) {
	binary := build(b)
	for _, command := range []string{"lint", "render", "plan"} {
		for _, times := range []int{1, 10, 100} {
			hosts, pools, units := 50*times, 5*times, 30*times
			b.Run(fmt.Sprintf("%s/hosts=%d,pools=%d,units=%d", command, hosts, pools, units), func(b *testing.B) {
				args := []string{command, sizedSite(b, hosts, pools, units, "192.0.2.2")}
				want := map[string]string{"lint": "No errors", "render": fmt.Sprint("name: host", hosts), "plan": fmt.Sprint(hosts-pools+3, " machines will be replaced")}[command]
				if command == "plan" {
					args = append(args, "--from", sizedSite(b, hosts, pools, units, "192.0.2.1"))
				}
				measure(b, want, func() *exec.Cmd { return exec.Command(binary, args...) })
			})
		}
	}
}
