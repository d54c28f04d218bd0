// Package cosign verifies the signatures that `cosign sign --key` leaves in a
// registry, with sigstore's library. Like Sylva's own check, it consults no
// transparency log and no certificate.
package cosign

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"
	"github.com/sigstore/sigstore/pkg/signature/payload"
)

const (
	// Up to version 2, cosign tags a manifest whose layers are signed payloads.
	payloadMediaType    = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureAnnotation = "dev.cosignproject.cosign/signature"

	// Since version 3, it attaches a Sigstore bundle as a referrer.
	bundleMediaType = "application/vnd.dev.sigstore.bundle"
	statementType   = "application/vnd.in-toto+json"
	signPredicate   = "https://sigstore.dev/cosign/sign/v1"

	largestBlob = 1 << 20
)

// Why a manifest is not accepted.
var (
	ErrUnsigned = errors.New("it has no cosign signature")
	ErrWrong    = errors.New("none of its signatures was made for it with the key in cosign_publickey")
)

// Verify returns nil if the key, in PEM, has signed this very manifest.
func Verify(manifest name.Digest, publicKey string, options ...remote.Option) error {
	keys, err := loadKey(publicKey)
	if err != nil {
		return err
	}
	v := verifier{manifest: manifest, keys: keys, options: options}
	for _, search := range []func() (bool, error){v.tagged, v.attached} {
		if ok, err := search(); ok {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read its signatures: %w", err)
		}
	}
	if v.seen == 0 {
		return ErrUnsigned
	}
	return ErrWrong
}

// loadKey returns a verifier for each hash that cosign uses with a key: the
// key's own, and SHA-256, which its older versions take for any.
func loadKey(text string) ([]signature.Verifier, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(strings.TrimSpace(text)))
	if err != nil {
		return nil, errors.New("cosign_publickey is not a public key: paste the content of cosign.pub after `cosign_publickey: |`")
	}
	own, ownErr := signature.LoadDefaultVerifier(key)
	older, olderErr := signature.LoadVerifier(key, crypto.SHA256)
	if err := cmp.Or(ownErr, olderErr); err != nil {
		return nil, fmt.Errorf("cosign_publickey is not a key that cosign signs with: %w", err)
	}
	return []signature.Verifier{own, older}, nil
}

type verifier struct {
	manifest name.Digest
	keys     []signature.Verifier
	options  []remote.Option
	seen     int
}

func (v *verifier) tagged() (bool, error) {
	tag := v.manifest.Tag(strings.Replace(v.manifest.DigestStr(), ":", "-", 1) + ".sig")
	return v.anyLayer(tag, payloadMediaType, func(layer v1.Descriptor, content []byte) bool {
		signed, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
		if err != nil || !slices.ContainsFunc(v.keys, func(key signature.Verifier) bool {
			return key.VerifySignature(bytes.NewReader(signed), bytes.NewReader(content)) == nil
		}) {
			return false
		}
		var claim payload.SimpleContainerImage
		err = json.Unmarshal(content, &claim)
		return err == nil && claim.Critical.Type == payload.CosignSignatureType && claim.Critical.Image.DockerManifestDigest == v.manifest.DigestStr()
	})
}

func (v *verifier) attached() (bool, error) {
	referrers, err := remote.Referrers(v.manifest, v.options...)
	if err != nil {
		return false, err
	}
	index, err := referrers.IndexManifest()
	if err != nil {
		return false, err
	}
	// Registries disagree on a referrer's artifactType, so the layers decide.
	for _, referrer := range index.Manifests {
		if ok, err := v.anyLayer(v.manifest.Digest(referrer.Digest.String()), bundleMediaType, v.bundle); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

func (v *verifier) bundle(_ v1.Descriptor, content []byte) bool {
	var bundle struct {
		Envelope json.RawMessage `json:"dsseEnvelope"`
	}
	err := json.Unmarshal(content, &bundle)
	return err == nil && slices.ContainsFunc(v.keys, func(key signature.Verifier) bool {
		var statement []byte
		envelope := dsse.WrapVerifier(key, dsse.WithExpectedPayloadType(statementType), dsse.WithDecodedPayload(&statement))
		err := envelope.VerifySignature(bytes.NewReader(bundle.Envelope), nil)
		return err == nil && v.vouchedBy(statement)
	})
}

// vouchedBy reports whether an in-toto statement signs the manifest. An attestation, such as a failed scan, does not.
func (v *verifier) vouchedBy(content []byte) bool {
	type subject struct {
		Digest map[string]string `json:"digest"`
	}
	var statement struct {
		PredicateType string    `json:"predicateType"`
		Subject       []subject `json:"subject"`
	}
	err := json.Unmarshal(content, &statement)
	return err == nil && statement.PredicateType == signPredicate &&
		slices.ContainsFunc(statement.Subject, func(s subject) bool { return "sha256:"+s.Digest["sha256"] == v.manifest.DigestStr() })
}

// anyLayer reports whether a manifest exists, and has a valid layer of a media type.
func (v *verifier) anyLayer(ref name.Reference, mediaType string, valid func(v1.Descriptor, []byte) bool) (bool, error) {
	found, err := remote.Get(ref, v.options...)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(found.Manifest, &manifest); err != nil {
		return false, err
	}
	for _, layer := range manifest.Layers {
		if !strings.HasPrefix(string(layer.MediaType), mediaType) {
			continue
		}
		v.seen++
		content, err := v.blob(layer.Digest)
		if err != nil {
			return false, err
		}
		if valid(layer, content) {
			return true, nil
		}
	}
	return false, nil
}

func (v *verifier) blob(digest v1.Hash) ([]byte, error) {
	layer, err := remote.Layer(v.manifest.Digest(digest.String()), v.options...)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, largestBlob))
}
