package watch

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
)

const units = 2000

// bigUnit is about as large as one of Sylva's: five dependencies, 4 KiB of patches, and 40 objects in its inventory.
func bigUnit(b *testing.B, i int) (o *unstructured.Unstructured, status any) {
	var dependencies, inventory []string
	for d := max(0, i-5); d < i; d++ {
		dependencies = append(dependencies, fmt.Sprintf("{name: u%d}", d))
	}
	for j := range 40 {
		inventory = append(inventory, fmt.Sprintf("{id: bench_object-%d-%d_apps_Deployment, v: v1}", i, j))
	}
	spec := fmt.Sprintf("dependsOn: [%s], patches: [{patch: %s}]", strings.Join(dependencies, ", "), strings.Repeat("x", 4096))
	o = parse(b, strings.ReplaceAll(unit(fmt.Sprint("u", i), "empty", spec), "NS", "bench"))
	return o, parse(b, fmt.Sprintf("{observedGeneration: 1, inventory: {entries: [%s]}, conditions: [%s]}", strings.Join(inventory, ", "), condition("True", "ok"))).Object
}

func condition(status, message string) string {
	return fmt.Sprintf(`{"type": "Ready", "status": %q, "reason": "Simulated", "message": %q, "observedGeneration": 1, "lastTransitionTime": "2025-01-01T00:00:00Z"}`, status, message)
}

// BenchmarkChange times a change from its write to its line in coppice's output,
// with --record and --save on. The API server is real, and the statuses are simulated.
func BenchmarkChange(b *testing.B) {
	binary, ctx := filepath.Join(b.TempDir(), "coppice"), b.Context()
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "../../cmd/coppice").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	c := newCluster(b)
	check(b, kube.EnsureNamespace(ctx, c.api, "bench"))
	source := parse(b, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: source, namespace: bench}, spec: {url: 'oci://127.0.0.1/none', interval: 24h}}")
	check(b, c.api.Create(ctx, source))
	source.Object["status"] = parse(b, "{observedGeneration: 1, conditions: ["+condition("True", "ok")+"]}").Object
	check(b, c.api.Status().Update(ctx, source))
	// One unit is never ready, so that the watch goes on.
	check(b, c.api.Create(ctx, parse(b, strings.ReplaceAll(unit("last", "empty", ""), "NS", "bench"))))
	var creation errgroup.Group
	creation.SetLimit(8)
	for i := range units {
		o, status := bigUnit(b, i)
		creation.Go(func() error {
			if err := c.api.Create(ctx, o); err != nil {
				return err
			}
			o.Object["status"] = status
			return c.api.Status().Update(ctx, o)
		})
	}
	check(b, creation.Wait())

	cmd := exec.CommandContext(ctx, binary, "watch", "--kubeconfig", c.KubeconfigFile, "--record", filepath.Join(c.dir, "events"), "--save", filepath.Join(c.dir, "timeline.html"))
	out, err := cmd.StdoutPipe()
	check(b, err)
	lines := bufio.NewScanner(out)
	says := func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		b.Fatalf("coppice ended without saying %q", text)
	}
	began := time.Now()
	check(b, cmd.Start())
	says(fmt.Sprintf("%d of %d units ready", units, units+1))
	first := time.Since(began)

	var delays []time.Duration
	for i := 0; b.Loop(); i++ {
		o, message := parse(b, strings.ReplaceAll(unit(fmt.Sprint("u", i*37%units), "empty", ""), "NS", "bench")), fmt.Sprintf("change %d.", i)
		patch := `{"status": {"conditions": [` + condition("False", message) + `]}}`
		began = time.Now()
		check(b, c.api.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(patch))))
		says(message)
		delays = append(delays, time.Since(began))
	}
	check(b, cmd.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, out)
	check(b, err)
	_ = cmd.Wait() // it exits with 1 when interrupted
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		peak /= 1024 // it counts bytes, and Linux kilobytes
	}
	b.ReportMetric(first.Seconds(), "first-view-s")
	b.ReportMetric(float64(slices.Max(delays).Milliseconds()), "slowest-ms")
	b.ReportMetric(float64(peak)/1024, "peak-MB")
}
