package fetch

import (
	"archive/tar"
	"bytes"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/cosign"
	"coppice.dev/coppice/internal/osimage/imagetest"
)

func client(t *testing.T, opts osimage.Access) *Client {
	t.Helper()
	c, err := New(opts)
	imagetest.Check(t, err)
	return c
}

func read(t *testing.T, opts osimage.Access, image osimage.Image) ([]byte, error) {
	content, err := client(t, opts).Open(t.Context(), image)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func web(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func constant(t *testing.T, content []byte) string {
	return web(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
}

func TestEveryPackingIsUndoneAndNoPartOfOnePasses(t *testing.T) {
	disk := []byte("a disk\n")
	pack := func(open func(io.Writer) (io.WriteCloser, error)) []byte {
		var packed bytes.Buffer
		w, err := open(&packed)
		imagetest.Check(t, err)
		_, err = w.Write(disk)
		imagetest.Check(t, errors.Join(err, w.Close()))
		return packed.Bytes()
	}
	archive := pack(func(w io.Writer) (io.WriteCloser, error) {
		archive := tar.NewWriter(w)
		return archive, errors.Join(archive.WriteHeader(&tar.Header{Name: "README"}), archive.WriteHeader(&tar.Header{Name: "out/disk.raw", Size: int64(len(disk))}))
	})
	bz2, err := hex.DecodeString("425a6839314159265359da75953800000151800010400024280800200022180218088a76e177245385090da7595380")
	imagetest.Check(t, err)
	for name, packed := range map[string][]byte{
		"plain": disk, "gz": imagetest.Gzip(disk), "tar.gz": imagetest.Gzip(archive), "bz2": bz2,
		"xz":  pack(func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }),
		"zst": pack(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }),
	} {
		image := osimage.Image{osimage.URI: constant(t, packed), osimage.SHA256: imagetest.Sum(disk), osimage.Format: "raw"}
		if got, err := read(t, osimage.Access{}, image); err != nil || !bytes.Equal(got, disk) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		image[osimage.URI] = constant(t, packed[:len(packed)/3])
		if _, err := read(t, osimage.Access{}, image); err == nil {
			t.Errorf("%s: a third of it passes", name)
		}
	}
	packed := imagetest.Gzip(disk)
	if got, err := read(t, osimage.Access{}, osimage.Image{osimage.URI: constant(t, packed), osimage.SHA256: imagetest.Sum(packed), osimage.Compression: "none"}); err != nil || !bytes.Equal(got, packed) {
		t.Errorf("compression none: %v", err)
	}
}

func TestFailuresSayWhyAndShowNoSecret(t *testing.T) {
	disk, sha256 := imagetest.Disk(1000)
	closed := httptest.NewServer(nil)
	closed.Close()
	for want, c := range map[string]struct {
		address string
		opts    osimage.Access
	}{
		"404 Not Found":      {address: web(t, http.NotFound)},
		"wrong checksum":     {address: constant(t, disk[1:])},
		"larger than":        {address: constant(t, append(disk, 0))},
		"connection refused": {address: closed.URL},
		"is no URL":          {address: "http://127.0.0.1:port"},
		"the download was cut: unexpected EOF": {address: web(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write(disk[:500])
		})},
		"nothing arrived for": {opts: osimage.Access{Patience: time.Second}, address: web(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})},
	} {
		uri := strings.Replace(c.address, "://", "://user:hunter2@", 1) + "/disk.raw?token=hunter2"
		_, err := read(t, c.opts, osimage.Image{osimage.URI: uri, osimage.SHA256: sha256, osimage.Size: "1000"})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnLoopback(t *testing.T) {
	for uri, want := range map[string]bool{
		"http://127.0.0.1:80/a": true, "oci://localhost:5000/a:1": true, "https://[::1]/a": true,
		"https://127.0.0.1@example.net/a": false, "https://localhost.example.net/a": false, "": false,
	} {
		if OnLoopback(uri) != want {
			t.Errorf("%s: want %t", uri, want)
		}
	}
}

func TestALockedImageIsPulledByItsDigest(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	disk, sha256 := imagetest.Disk(1000)
	artifact := registry.Push("disk:1", disk, sha256)
	locked, err := client(t, osimage.Access{}).Describe(t.Context(), artifact.URI, nil)
	if err != nil || locked.Digest != artifact.Digest() || locked.Attributes[osimage.SHA256] != sha256 || len(locked.Attributes) != 8 {
		t.Fatalf("got %v, %v", locked, err)
	}
	other, otherSum := imagetest.Disk(1000)
	registry.Push("disk:1", other, otherSum)
	image := osimage.Image{osimage.URI: artifact.URI, osimage.SHA256: sha256}
	if _, err := read(t, osimage.Access{}, image); !errors.Is(err, ErrChecksum) {
		t.Errorf("by the tag that has moved: %v", err)
	}
	image[osimage.Digest] = locked.Digest
	if got, err := read(t, osimage.Access{}, image); err != nil || !bytes.Equal(got, disk) {
		t.Errorf("by its digest: %v", err)
	}
}

func TestSignatures(t *testing.T) {
	const signature = "https://sigstore.dev/cosign/sign/v1"
	registry, key, other := imagetest.NewRegistry(t), imagetest.NewKey(t), imagetest.NewKey(t)
	for name, c := range map[string]struct {
		sign func(imagetest.Artifact)
		want error
	}{
		"tag":                     {func(a imagetest.Artifact) { registry.Sign(a, key, a.Digest()) }, nil},
		"bundle":                  {func(a imagetest.Artifact) { registry.Attach(a, other, signature); registry.Attach(a, key, signature) }, nil},
		"none":                    {func(imagetest.Artifact) {}, cosign.ErrUnsigned},
		"tag by another key":      {func(a imagetest.Artifact) { registry.Sign(a, other, a.Digest()) }, cosign.ErrWrong},
		"tag of another manifest": {func(a imagetest.Artifact) { registry.Sign(a, key, "sha256:"+imagetest.Sum(nil)) }, cosign.ErrWrong},
		"bundle by another key":   {func(a imagetest.Artifact) { registry.Attach(a, other, signature) }, cosign.ErrWrong},
		"attestation":             {func(a imagetest.Artifact) { registry.Attach(a, key, "https://example.net/scan") }, cosign.ErrWrong},
	} {
		disk, sha256 := imagetest.Disk(10)
		artifact := registry.Push("disk:1", disk, sha256)
		c.sign(artifact)
		if _, err := client(t, osimage.Access{}).Describe(t.Context(), artifact.URI, []string{key.Public}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAPrivateRegistry(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	disk, sha256 := imagetest.Disk(10)
	registry.Push("disk:1", disk, sha256)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="images"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.Handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	host, docker := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", docker)
	t.Setenv("HOME", docker)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	try := func(opts osimage.Access, want string) {
		t.Helper()
		if _, err := read(t, opts, osimage.Image{osimage.URI: "oci://" + host + "/disk:1", osimage.SHA256: sha256}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	try(osimage.Access{}, "oci_registry_extra_ca_certs")
	try(osimage.Access{CA: ca}, "docker login")
	try(osimage.Access{Insecure: true, Logins: map[string]authn.AuthConfig{host: {Username: "user", Password: "hunter2"}}}, "<nil>")
	config := fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": "hunter2"}}}`, host)
	imagetest.Check(t, os.WriteFile(filepath.Join(docker, "config.json"), []byte(config), 0o600))
	try(osimage.Access{CA: ca}, "<nil>")
	try(osimage.Access{CA: ca, LoopbackOnly: true}, "docker login")
}
