package cli

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/plan"
)

const bareMetal = `
cluster_virtual_ip: 192.0.2.2
os_image_server: {ephemeral: true}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capm3}
  control_plane_replicas: 1
  capm3:
    os_image_selector: {os: ubuntu}
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.19, interface: eth0}
  control_plane:
    network_interfaces: {eth0: {type: phy}}
  baremetal_host_default:
    credentials: {username: admin, password: admin}
  baremetal_hosts:
    a: {bmh_spec: {bootMACAddress: "52:54:00:00:00:01", bmc: {address: "redfish-virtualmedia://203.0.113.1/1"}}}
    b: {bmh_spec: {bootMACAddress: "52:54:00:00:00:02", bmc: {address: "redfish-virtualmedia://203.0.113.2/1"}}}
`

func writeText(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	imagetest.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// expect runs a command line, and requires its status and some patterns in its output. It returns stdout.
func expect(t *testing.T, line string, status int, patterns ...string) string {
	t.Helper()
	var out, all bytes.Buffer
	got := Run(t.Context(), strings.Fields(line), Streams{Out: io.MultiWriter(&out, &all), Err: &all})
	if got != status {
		t.Fatalf("%s exited with %d, want %d:\n%s", line, got, status, &all)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(all.Bytes()) {
			t.Errorf("%s: nothing matches %s in:\n%s", line, pattern, &all)
		}
	}
	if strings.Contains(all.String(), "hunter2") {
		t.Errorf("%s shows a secret:\n%s", line, &all)
	}
	return out.String()
}

func TestImagesLock(t *testing.T) {
	registry, key, site := imagetest.NewRegistry(t), imagetest.NewKey(t), t.TempDir()
	build := func(signer imagetest.Key) string {
		disk, sha256 := imagetest.Disk(100)
		artifact := registry.Push("ubuntu:1", disk, sha256)
		registry.Sign(artifact, signer, artifact.Digest())
		return sha256
	}
	readLock := func() string {
		content, _ := os.ReadFile(filepath.Join(site, osimage.LockFile))
		return string(content)
	}
	writeText(t, site, "values.yaml", bareMetal+fmt.Sprintf(`
os_images_oci_registries: {own: {url: "oci://%s", tag: "1", cosign_publickey: %q}}
sylva_diskimagebuilder_images: {ubuntu: {os_images_oci_registry: own}}`, registry.Host, key.Public))
	lock := "images lock " + site
	expect(t, "lint "+site, 1, "coppice images lock")
	expect(t, lock, 1, "cannot lock oci://.*/ubuntu:1: .*NAME_UNKNOWN")

	build(imagetest.NewKey(t))
	if expect(t, lock, 1, "none of its signatures", "The lock was not changed"); readLock() != "" {
		t.Error("an image with a wrong signature was locked")
	}
	first := build(key)
	expect(t, lock, 0, `added +oci://.*/ubuntu:1 \(\w{12}, signed\)`)
	locked := readLock()
	expect(t, "render "+site, 0, "url: https://192.0.2.2/"+first+"/disk.raw", osimage.Digest+": sha256:")
	expect(t, lock, 0, "unchanged")

	second := build(key)
	if expect(t, lock, 1, `moved .* \(\w{12} -> \w{12}\)`, "--update"); readLock() != locked {
		t.Error("the lock followed a tag unasked")
	}
	expect(t, lock+" --update", 0, "updated")
	expect(t, "images list "+site, 0, osimage.Short(second)+" +disk.raw +unknown +- +management-cluster")

	locked = readLock()
	writeText(t, site, osimage.LockFile, "<<<<<<< HEAD\n: [")
	if expect(t, lock, 0, "is damaged"); readLock() != locked {
		t.Error("the same images gave another lock")
	}
	expect(t, lock+" --set os_images.a.uri=oci://user:hunter2@"+registry.Host+"/a:1", 1, "is a secret")
	expect(t, lock+" --set os_images.a.uri=oci://"+registry.Host+"/ubuntu:1,os_images.a.sha256="+first, 1, "is not the one in its manifest")
	expect(t, lock+" --set os_images_oci_registries.own.enabled=false", 0, "removed")
}

func TestImagesServeASiteWithTLS(t *testing.T) {
	disk, sha256 := imagetest.Disk(1000)
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "hunter2" {
			_, _ = w.Write(imagetest.Gzip(disk))
		}
	}))
	defer origin.Close()
	site, dir := t.TempDir(), t.TempDir()
	writeText(t, site, "values.yaml", bareMetal+fmt.Sprintf(`
os_images:
  ubuntu: {uri: "https://user:hunter2@%s/a.gz", filename: disk.raw, sha256: %q, image-format: raw, os: ubuntu, k8s-flavor: kubeadm, k8s-version: 1.34.3}`, origin.Listener.Addr(), sha256))
	expect(t, "render "+site, 0, "name: "+osimage.SourcesSecret)
	private, err := x509.MarshalPKCS8PrivateKey(origin.TLS.Certificates[0].PrivateKey)
	imagetest.Check(t, err)
	cert := writeText(t, dir, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})))
	key := writeText(t, dir, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))

	ctx, stop := context.WithCancel(t.Context())
	out, printed := io.Pipe()
	ended := make(chan int)
	go func() {
		status := Run(ctx, []string{"images", "serve", site, "--dir", dir, "--listen=127.0.0.1:0", "--ca-file", cert, "--tls-cert", cert, "--tls-key", key}, Streams{Out: printed, Err: t.Output()})
		printed.Close()
		ended <- status
	}()
	line, err := bufio.NewReader(out).ReadString('\n')
	imagetest.Check(t, err)
	for served := false; !served; time.Sleep(5 * time.Millisecond) {
		response, err := origin.Client().Get(strings.Fields(line)[2] + "/" + sha256 + "/disk.raw")
		imagetest.Check(t, err)
		content, err := io.ReadAll(response.Body)
		imagetest.Check(t, err)
		imagetest.Check(t, response.Body.Close())
		if served = response.StatusCode == http.StatusOK; served && !bytes.Equal(content, disk) {
			t.Error("it serves another content")
		}
	}
	expect(t, "images list "+site+" --dir "+dir, 0, "disk.raw +served +1.0 kB +management-cluster")
	expect(t, "images list "+site+" --dir "+dir+" -o json", 0, `"format": 1`, `"kind": "Metal3MachineTemplate"`)
	expect(t, "images serve "+site+" --dir "+dir, 1, "another server")
	expect(t, "images serve --dir "+dir, 1, "nothing says what to serve")
	expect(t, "images prune "+site+" --dir "+dir+" --kubeconfig "+filepath.Join(dir, "none"), 1, "Nothing was removed")
	if stop(); <-ended != 0 {
		t.Error("an interrupt is an error")
	}
}

func TestAnImageThatNobodyCanServeIsABlocker(t *testing.T) {
	site, sum := t.TempDir(), imagetest.Sum(nil)
	values := strings.Replace(bareMetal, "os_image_server: {ephemeral: true}\n", "", 1)
	writeText(t, site, "values.yaml", values+`
os_images:
  ubuntu: {uri: "https://images.example.net/a.raw", sha256: `+sum+`, image-format: raw, os: ubuntu, k8s-flavor: kubeadm, k8s-version: 1.34.3}`)
	change := "plan " + site + " --from " + site + " --set "
	rebuilt := "os_images.ubuntu.sha256=" + imagetest.Sum([]byte("new"))
	expect(t, change+rebuilt, 0, "has no replicated storage")
	expect(t, change+rebuilt+",os_images.ubuntu.uri=null,os_images.ubuntu.filename=a.raw,os_images.ubuntu.openstack_glance_uuid=1", 1, "nothing says where to get it")
	expect(t, change+rebuilt+",units.os-image-server.enabled=false", 1, "nothing serves the image")
	expect(t, change+rebuilt+",units.os-image-server.enabled=false,cluster.capm3.image_provisioning_host=images.example.net", 0)
	expect(t, change+"units.longhorn.enabled=true", 0)
	expect(t, change+rebuilt+",units.longhorn.enabled=true", 1, "apply the storage by itself first")
}

func TestTheImageServerMayGoOnceNoPoolAsksIt(t *testing.T) {
	images := "\nos_images: {ubuntu: {uri: 'https://images.example.net/a.raw', sha256: " + imagetest.Sum(nil) +
		", image-format: raw, os: ubuntu, k8s-flavor: kubeadm, k8s-version: 1.34.3}}\n"
	for host, status := range map[string]int{"images.example.net": 0, "192.0.2.2:8443": 1, "": 1} {
		site := t.TempDir()
		pool := "control_plane:\n    capm3: {image_provisioning_host: '" + host + "'}"
		writeText(t, site, "values.yaml", strings.Replace(bareMetal, "control_plane:", pool, 1)+images)
		out := expect(t, "plan "+site+" --from "+site+" --set units.os-image-server.enabled=false", status)
		if blocked := strings.Contains(out, "the next machine would ask it"); blocked != (status == 1) {
			t.Errorf("with images from %s, the plan is:\n%s", host, out)
		}
	}
}

func TestAClusterWithoutAnImageOfItsOwnIsBlamedOnTheManagementValues(t *testing.T) {
	const site = "../../../shared/sites/metal"
	text, err := os.ReadFile(filepath.Join(site, "values.yaml"))
	if err != nil {
		t.Skip("needs ../shared/sites/metal beside the repository")
	}
	expect(t, "lint "+site, 0, `edge-b/values.yaml:\d+:\d+: warning: .* from the management cluster, so a new build there replaces the machines of edge-b`)

	// The kubeadm image is the last that the file names.
	at, edited := strings.LastIndex(string(text), "sha256: ")+len("sha256: "), t.TempDir()
	imagetest.Check(t, os.CopyFS(edited, os.DirFS(site)))
	writeText(t, edited, "values.yaml", string(text[:at])+imagetest.Sum(nil)+string(text[at+64:]))
	var planned plan.Plan
	imagetest.Check(t, json.Unmarshal([]byte(expect(t, "plan "+edited+" --from "+site+" -o json", 0)), &planned))
	var got []string
	for _, c := range planned.Clusters {
		for _, p := range c.Pools {
			for _, cause := range p.Causes {
				got = append(got, fmt.Sprint(c.Name, " ", p.Name, " ", p.Replace, " ", cause.Source))
			}
		}
	}
	line := 1 + bytes.Count(text[:at], []byte("\n"))
	if want := fmt.Sprintf("[edge-b control-plane 3 values.yaml:%d edge-b md0 2 values.yaml:%[1]d]", line); fmt.Sprint(got) != want || planned.Summary.MachinesReplaced != 5 {
		t.Errorf("got %v, want %s", got, want)
	}
}
