// Package bench measures the coppice binary as a user runs it, process start included.
package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

const sharedValues = `
proxies: {https_proxy: "http://proxy.example.net:3128"}
ntp: {enabled: true, servers: [%s]}
cluster:
  k8s_version: v1.34.3
  nodeDeletionTimeout: %s
  machine_deployments:
    md0: {replicas: 2}
`

func write(b *testing.B, path, content string) {
	b.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
}

// site writes a site whose clusters all have the given values. With no workload clusters, they are the management cluster's.
func site(b *testing.B, workloads int, values string) string {
	b.Helper()
	dir := b.TempDir()
	if workloads == 0 {
		write(b, filepath.Join(dir, "values.yaml"), values)
		return dir
	}
	write(b, filepath.Join(dir, "values.yaml"), "cluster: {k8s_version: v1.34.3}")
	write(b, filepath.Join(dir, "workload-clusters", "values.yaml"), values)
	for i := range workloads {
		write(b, filepath.Join(dir, "workload-clusters", fmt.Sprint("edge-", i), "values.yaml"), fmt.Sprintf("proxies: {no_proxy: .edge-%d.example.net}", i))
	}
	return dir
}

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "coppice")
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", binary, "../../cmd/coppice").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return binary
}

// measure reports the memory and the processor time of a command, whose output must hold want.
func measure(b *testing.B, want string, command func() *exec.Cmd) {
	var peak int64
	var cpu float64
	for b.Loop() {
		cmd := command()
		if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte(want)) {
			b.Fatalf("%v\n%.2000s", err, out)
		}
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	if runtime.GOOS == "darwin" {
		peak /= 1024 // it counts bytes, and Linux kilobytes
	}
	b.ReportMetric(float64(peak)/1024, "peak-MB")
	b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
}

// BenchmarkPlan plans one edit that replaces every machine, beside one that is harmless.
func BenchmarkPlan(b *testing.B) {
	binary := build(b)
	for _, workloads := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint("workloads=", workloads), func(b *testing.B) {
			before := site(b, workloads, fmt.Sprintf(sharedValues, "192.0.2.1", "1m"))
			after := site(b, workloads, fmt.Sprintf(sharedValues, "192.0.2.2", "2m"))
			want := fmt.Sprint(5*max(1, workloads), " machines will be replaced")
			measure(b, want, func() *exec.Cmd { return exec.Command(binary, "plan", after, "--from", before) })
		})
	}
}
