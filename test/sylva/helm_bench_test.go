package sylva

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// cost runs a command, and returns how long it took and its peak memory in MB.
func cost(b *testing.B, command ...string) (time.Duration, float64) {
	b.Helper()
	cmd, start := exec.Command(command[0], command[1:]...), time.Now()
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "HOME="+b.TempDir()), &stderr
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return time.Since(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// BenchmarkBesideHelm times whole processes on the management context. HELM3 and HELM4 name Helm's programs.
// Each Helm runs once, and coppice five times, of which the median counts.
func BenchmarkBesideHelm(b *testing.B) {
	if os.Getenv("HELM3") == "" || os.Getenv("HELM4") == "" {
		b.Skip("run `make bench-helm`")
	}
	program := filepath.Join(b.TempDir(), "coppice")
	if out, err := exec.Command("go", "build", "-o", program, "../../cmd/coppice").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	revisions := []string{"fd968edcf"}
	for patch := range 11 {
		revisions = append(revisions, fmt.Sprint("1.3.", patch))
	}
	for _, name := range revisions {
		b.Run(name, func(b *testing.B) {
			dir := filepath.Join(checkout(b, name), chartDir)
			args := []string{"template", "sylva-units", dir, "-f", filepath.Join(dir, "management.values.yaml")}
			for b.Loop() {
				time3, memory3 := cost(b, append([]string{os.Getenv("HELM3")}, args...)...)
				var times []time.Duration
				var memory float64
				for range 5 {
					took, peak := cost(b, append([]string{program}, args...)...)
					times, memory = append(times, took), max(memory, peak)
				}
				slices.SortFunc(times, cmp.Compare)
				// Helm 4's check refuses the chart's own defaults.
				time4, memory4 := cost(b, slices.Concat([]string{os.Getenv("HELM4")}, args, []string{"--skip-schema-validation"})...)
				for unit, value := range map[string]float64{
					"ns/op": 0, "coppice-s": times[2].Seconds(), "helm3-s": time3.Seconds(), "helm4-s": time4.Seconds(),
					"times-faster": min(time3, time4).Seconds() / times[2].Seconds(), "coppice-MB": memory, "helm-MB": min(memory3, memory4),
				} {
					b.ReportMetric(value, unit)
				}
			}
		})
	}
}
