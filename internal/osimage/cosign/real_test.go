package cosign_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"coppice.dev/coppice/internal/osimage/cosign"
	"coppice.dev/coppice/internal/osimage/imagetest"
)

const recordingFile = "testdata/cosign.json"

// recording is what the real cosign wrote to a registry, for one image.
type recording struct {
	Key, Manifest string
	Writes        []write
}

type write struct {
	Method, URL, ContentType string
	Body                     []byte
}

// runs are the ways in which cosign signs.
var runs = map[string]struct {
	// version is cosign's major version.
	version string
	curve   elliptic.Curve
	args    string
	want    error
}{
	"a tag by cosign 2":            {"2", nil, "sign", nil},
	"a tag by cosign 2 with P-384": {"2", elliptic.P384(), "sign", nil},
	"a tag by cosign 3":            {"3", nil, "sign --use-signing-config=false --new-bundle-format=false", nil},
	"a bundle":                     {"3", nil, "sign --use-signing-config=false", nil},
	"a bundle with P-384":          {"3", elliptic.P384(), "sign --use-signing-config=false", nil},
	"an attestation":               {"3", nil, "attest --use-signing-config=false --type https://example.net/scan --predicate scan.json", cosign.ErrWrong},
}

func TestWhatTheRealCosignSigned(t *testing.T) {
	var recordings map[string]recording
	content, err := os.ReadFile(recordingFile)
	imagetest.Check(t, err)
	imagetest.Check(t, json.Unmarshal(content, &recordings))
	for title, run := range runs {
		t.Run(title, func(t *testing.T) {
			recorded, registry := recordings[title], imagetest.NewRegistry(t)
			for _, w := range recorded.Writes {
				request, response := httptest.NewRequest(w.Method, w.URL, bytes.NewReader(w.Body)), httptest.NewRecorder()
				request.Header.Set("Content-Type", w.ContentType)
				registry.Handler.ServeHTTP(response, request)
			}
			manifest, err := name.NewDigest(registry.Host + "/disk@" + recorded.Manifest)
			imagetest.Check(t, err)
			if err := cosign.Verify(manifest, recorded.Key); !errors.Is(err, run.want) {
				t.Errorf("with its key: got %v, want %v", err, run.want)
			}
			if err := cosign.Verify(manifest, imagetest.NewKey(t).Public); !errors.Is(err, cosign.ErrWrong) {
				t.Errorf("with another key: got %v", err)
			}
		})
	}
}

// TestRecord makes the recordings anew. COPPICE_COSIGN_2 and COPPICE_COSIGN_3 name the two programs.
func TestRecord(t *testing.T) {
	if os.Getenv("COPPICE_COSIGN_2") == "" || os.Getenv("COPPICE_COSIGN_3") == "" {
		t.Skip("set COPPICE_COSIGN_2 and COPPICE_COSIGN_3 to record cosign again")
	}
	recordings := map[string]recording{}
	for title, run := range runs {
		var recorded recording
		var mu sync.Mutex
		registry, dir := imagetest.NewRegistry(t), t.TempDir()
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if r.Method == http.MethodPut || r.Method == http.MethodPatch {
				body, _ := io.ReadAll(r.Body) // the registry refuses what is cut
				r.Body = io.NopCloser(bytes.NewReader(body))
				recorded.Writes = append(recorded.Writes, write{r.Method, r.URL.String(), r.Header.Get("Content-Type"), body})
			}
			registry.Handler.ServeHTTP(w, r)
		}))
		t.Cleanup(front.Close)
		registry.Host = front.Listener.Addr().String()
		disk, sha256 := imagetest.Disk(10)
		recorded.Manifest = registry.Push("disk:1", disk, sha256).Digest()
		program := func(args string) {
			cmd := exec.Command(os.Getenv("COPPICE_COSIGN_"+run.version), strings.Fields(args)...)
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "COSIGN_PASSWORD="}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: cosign %s: %v\n%s", title, args, err, out)
			}
		}
		imagetest.Check(t, os.WriteFile(filepath.Join(dir, "scan.json"), []byte(`{"passed": false}`), 0o600))
		if run.curve == nil {
			program("generate-key-pair")
		} else {
			private, err := ecdsa.GenerateKey(run.curve, rand.Reader)
			imagetest.Check(t, err)
			der, err := x509.MarshalECPrivateKey(private)
			imagetest.Check(t, err)
			imagetest.Check(t, os.WriteFile(filepath.Join(dir, "own.pem"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
			program("import-key-pair --key own.pem --output-key-prefix cosign")
		}
		program(run.args + " --yes --key cosign.key --tlog-upload=false --allow-http-registry " + registry.Host + "/disk@" + recorded.Manifest)
		key, err := os.ReadFile(filepath.Join(dir, "cosign.pub"))
		imagetest.Check(t, err)
		recorded.Key = string(key)
		recordings[title] = recorded
	}
	content, err := json.MarshalIndent(recordings, "", " ")
	imagetest.Check(t, err)
	imagetest.Check(t, os.WriteFile(recordingFile, append(content, '\n'), 0o600))
}
