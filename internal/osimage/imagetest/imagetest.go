// Package imagetest gives tests a real OCI registry on loopback, with OS images
// laid out as Sylva's are and signed as cosign signs.
package imagetest

import (
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Check ends a test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Disk returns content that does not compress, and its checksum.
func Disk(size int) (content []byte, sha256 string) {
	content = make([]byte, size)
	_, _ = rand.Read(content) // it never fails
	return content, Sum(content)
}

// Sum returns the checksum of some content.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Gzip compresses content.
func Gzip(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content) // a buffer takes any write
	_ = w.Close()
	return packed.Bytes()
}

// Registry is a registry that lives as long as a test.
type Registry struct {
	Host string
	// Handler is the registry itself, to put behind TLS or a login.
	Handler http.Handler
	// Cut makes it drop the connection halfway through each blob.
	Cut atomic.Bool

	t testing.TB
}

// NewRegistry starts a registry.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t, Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !r.Cut.Load() || request.Method != http.MethodGet || !strings.Contains(request.URL.Path, "/blobs/") {
			r.Handler.ServeHTTP(w, request)
			return
		}
		whole := httptest.NewRecorder()
		r.Handler.ServeHTTP(whole, request)
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2)) // the client may have left
	}))
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	return r
}

// Artifact is an image in a Registry.
type Artifact struct {
	URI        string
	descriptor v1.Descriptor
	ref        name.Reference
}

// Digest returns that of its manifest.
func (a Artifact) Digest() string { return a.descriptor.Digest.String() }

func (r *Registry) write(ref name.Reference, subject *v1.Descriptor, annotations map[string]string, layer mutate.Addendum) v1.Descriptor {
	image, err := mutate.Append(mutate.MediaType(empty.Image, types.OCIManifestSchema1), layer)
	Check(r.t, err)
	image = mutate.Annotations(image, annotations).(v1.Image)
	if subject != nil {
		image = mutate.Subject(image, *subject).(v1.Image)
	}
	Check(r.t, remote.Write(ref, image))
	descriptor, err := remote.Head(ref)
	Check(r.t, err)
	return *descriptor
}

// Push stores a disk, compressed, under REPOSITORY:TAG. Its manifest claims the given checksum.
func (r *Registry) Push(tag string, disk []byte, sha256 string) Artifact {
	ref, err := name.ParseReference(r.Host + "/" + tag)
	Check(r.t, err)
	annotations := map[string]string{"org.opencontainers.image.created": "2025-01-01T00:00:00Z"}
	for key, value := range map[string]string{
		"filename": "disk.raw", "sha256": sha256, "size": fmt.Sprint(len(disk)), "compression": "gz", "image-format": "raw",
		"os": "ubuntu", "k8s-flavor": "kubeadm", "k8s-version": "1.34.3",
	} {
		annotations["sylvaproject.org/diskimage/"+key] = value
	}
	descriptor := r.write(ref, nil, annotations, mutate.Addendum{Layer: static.NewLayer(Gzip(disk), types.OCIUncompressedLayer)})
	return Artifact{URI: "oci://" + ref.String(), descriptor: descriptor, ref: ref}
}

// Key is a cosign key pair.
type Key struct {
	// Public is in PEM.
	Public  string
	private *ecdsa.PrivateKey
}

// NewKey returns a key of the kind that `cosign generate-key-pair` makes.
func NewKey(t testing.TB) Key {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	public, err := x509.MarshalPKIXPublicKey(&private.PublicKey)
	Check(t, err)
	return Key{Public: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})), private: private}
}

func (r *Registry) sign(key Key, message string) string {
	sum := sha256.Sum256([]byte(message))
	signature, err := ecdsa.SignASN1(rand.Reader, key.private, sum[:])
	Check(r.t, err)
	return base64.StdEncoding.EncodeToString(signature)
}

// Sign puts beside an artifact a signature of a digest, as cosign 2 does.
func (r *Registry) Sign(a Artifact, key Key, digest string) {
	payload := fmt.Sprintf(`{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"},"optional":null}`, a.ref.Context(), digest)
	r.write(a.ref.Context().Tag("sha256-"+a.descriptor.Digest.Hex+".sig"), nil, nil, mutate.Addendum{
		Layer:       static.NewLayer([]byte(payload), "application/vnd.dev.cosign.simplesigning.v1+json"),
		Annotations: map[string]string{"dev.cosignproject.cosign/signature": r.sign(key, payload)},
	})
}

// Attach gives an artifact a bundle with a statement of some type, as cosign 3 does.
func (r *Registry) Attach(a Artifact, key Key, predicate string) {
	const payloadType = "application/vnd.in-toto+json"
	statement := fmt.Sprintf(`{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":%q,"predicate":{}}`, a.descriptor.Digest.Hex, predicate)
	signature := r.sign(key, fmt.Sprintf("DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(statement), statement))
	bundle, err := json.Marshal(map[string]any{"dsseEnvelope": map[string]any{
		"payload": []byte(statement), "payloadType": payloadType, "signatures": []any{map[string]string{"sig": signature}},
	}})
	Check(r.t, err)
	r.write(a.ref.Context().Tag(Sum(bundle)), &a.descriptor, nil, mutate.Addendum{Layer: static.NewLayer(bundle, "application/vnd.dev.sigstore.bundle.v0.3+json")})
}
