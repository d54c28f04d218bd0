package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const metalFleetValues = `
os_images:
  image: {uri: "https://images.example.net/a.raw", filename: a.raw, image-format: raw, sha256: %s}
ntp: {enabled: true, servers: [%s]}
cluster:
  k8s_version: v1.34.3+rke2r1
  nodeDeletionTimeout: %s
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  capm3:
    image_key: image
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.19, interface: eth0}
  control_plane: {network_interfaces: {eth0: {type: phy}}}
  machine_deployments:
    md0: {replicas: 2, network_interfaces: {eth0: {type: phy}}}
  baremetal_host_default:
    credentials: {username: admin, password: a-password}
`

// metalFleet writes a site of Metal3 clusters with 7 hosts each.
func metalFleet(b *testing.B, workloads int, ntp, timeout string) string {
	dir, shared := b.TempDir(), fmt.Sprintf(metalFleetValues, strings.Repeat("a", 64), ntp, timeout)
	hosts := func(cluster int) (text string) {
		for i := range 7 {
			text += fmt.Sprintf("    host%d: {bmh_spec: {bootMACAddress: \"52:54:00:%02x:%02x:0%[1]d\", bmc: {address: \"redfish-virtualmedia://bmc-%[4]d-%[1]d.example.net/1\"}}}\n", i, cluster>>8, cluster&255, cluster)
		}
		return "  baremetal_hosts:\n" + text + "cluster_virtual_ip: 192.0.2.2\n"
	}
	write(b, filepath.Join(dir, "values.yaml"), shared+hosts(workloads))
	write(b, filepath.Join(dir, "workload-clusters", "values.yaml"), shared)
	for i := range workloads {
		write(b, filepath.Join(dir, "workload-clusters", fmt.Sprint("edge-", i), "values.yaml"), "cluster:\n"+hosts(i))
	}
	return dir
}

// BenchmarkMetalFleet is BenchmarkPlan on bare metal.
func BenchmarkMetalFleet(b *testing.B) {
	binary := build(b)
	for _, workloads := range []int{100, 1000} {
		b.Run(fmt.Sprint("workloads=", workloads), func(b *testing.B) {
			args := []string{"plan", metalFleet(b, workloads, "192.0.2.2", "2m"), "--from", metalFleet(b, workloads, "192.0.2.1", "1m")}
			measure(b, fmt.Sprint(5*(workloads+1), " machines will be replaced"), func() *exec.Cmd { return exec.Command(binary, args...) })
		})
	}
}
