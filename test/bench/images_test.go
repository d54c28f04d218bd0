package bench

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice.dev/coppice/internal/osimage/imagetest"
)

const metalValues = `
cluster_virtual_ip: 192.0.2.2
os_image_server: {ephemeral: true}
os_images:
  disk: {uri: %q, filename: disk.raw, sha256: %q, image-format: raw}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3}
  control_plane_replicas: 1
  capm3:
    image_key: disk
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.19, interface: eth0}
  control_plane:
    network_interfaces: {eth0: {type: phy}}
  baremetal_hosts:
    a: {credentials: {username: a, password: a}, bmh_spec: {bootMACAddress: "52:54:00:00:00:01", bmc: {address: "redfish-virtualmedia://203.0.113.1/1"}}}
`

// BenchmarkImagesServe has the server download, unpack, verify and serve a disk
// of 20 GB. One part in 200 is data, so the sparse file takes about 100 MB.
func BenchmarkImagesServe(b *testing.B) {
	const partSize, parts = 200 * 256 << 10, 382
	data, _ := imagetest.Disk(256 << 10)
	part := append(data, make([]byte, partSize-len(data))...)
	hash := sha256.New()
	for range parts {
		hash.Write(part)
	}
	sum := fmt.Sprintf("%x", hash.Sum(nil))
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := packer.Write(part)
	imagetest.Check(b, err)
	imagetest.Check(b, packer.Close())
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range parts {
			_, _ = w.Write(member.Bytes())
		}
	}))
	defer origin.Close()

	binary, dir := filepath.Join(b.TempDir(), "coppice"), site(b, 0, fmt.Sprintf(metalValues, origin.URL, sum))
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/coppice").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.SetBytes(partSize * parts)
	var peak int64
	for b.Loop() {
		peak = max(peak, serveOnce(b, exec.CommandContext(b.Context(), binary, "images", "serve", dir, "--dir", b.TempDir(), "--listen=127.0.0.1:0"), sum, partSize*parts))
	}
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	if peak > 100e6 {
		b.Errorf("the server took %d bytes of memory", peak)
	}
}

// serveOnce returns the server's peak of resident memory, in bytes.
func serveOnce(b *testing.B, cmd *exec.Cmd, sum string, size int64) int64 {
	out, err := cmd.StdoutPipe()
	imagetest.Check(b, err)
	cmd.Stderr = b.Output()
	imagetest.Check(b, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	imagetest.Check(b, err)
	for read := int64(0); read != size; time.Sleep(200 * time.Millisecond) {
		response, err := http.Get(strings.Fields(line)[2] + "/" + sum + "/disk.raw")
		imagetest.Check(b, err)
		read, err = io.Copy(io.Discard, response.Body)
		imagetest.Check(b, err)
		imagetest.Check(b, response.Body.Close())
	}
	// Linux's rusage also counts what this process held when it forked.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	imagetest.Check(b, cmd.Process.Signal(os.Interrupt))
	imagetest.Check(b, cmd.Wait())
	if runtime.GOOS != "linux" {
		return cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	}
	var kilobytes int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kilobytes)
	imagetest.Check(b, err)
	return kilobytes << 10
}
