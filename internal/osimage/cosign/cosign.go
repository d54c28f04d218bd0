// Package cosign verifies the signatures that `cosign sign --key` leaves in a
// registry. It consults no transparency log and no certificate.
package cosign

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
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
)

const (
	// Up to version 2, cosign tags a manifest whose layers are signed payloads.
	payloadMediaType    = "application/vnd.dev.cosign.simplesigning.v1+json"
	payloadType         = "cosign container image signature"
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
	key, err := parseKey(publicKey)
	if err != nil {
		return err
	}
	v := verifier{manifest: manifest, key: key, options: options}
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

func parseKey(text string) (crypto.PublicKey, error) {
	if block, _ := pem.Decode([]byte(strings.TrimSpace(text))); block != nil {
		if key, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
			return key, nil
		}
	}
	return nil, errors.New("cosign_publickey is no public key: paste the content of cosign.pub after `cosign_publickey: |`")
}

type verifier struct {
	manifest name.Digest
	key      crypto.PublicKey
	options  []remote.Option
	seen     int
}

func (v *verifier) tagged() (bool, error) {
	tag := v.manifest.Tag(strings.Replace(v.manifest.DigestStr(), ":", "-", 1) + ".sig")
	return v.anyLayer(tag, payloadMediaType, func(layer v1.Descriptor, payload []byte) bool {
		var claim struct {
			Critical struct {
				Type  string `json:"type"`
				Image struct {
					Digest string `json:"docker-manifest-digest"`
				} `json:"image"`
			} `json:"critical"`
		}
		signature, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
		return err == nil && v.signed(payload, signature) && json.Unmarshal(payload, &claim) == nil &&
			claim.Critical.Type == payloadType && claim.Critical.Image.Digest == v.manifest.DigestStr()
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
	type signature struct {
		Sig []byte `json:"sig"`
	}
	type subject struct {
		Digest map[string]string `json:"digest"`
	}
	var bundle struct {
		Envelope struct {
			Payload     []byte      `json:"payload"`
			PayloadType string      `json:"payloadType"`
			Signatures  []signature `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	var statement struct {
		PredicateType string    `json:"predicateType"`
		Subject       []subject `json:"subject"`
	}
	if json.Unmarshal(content, &bundle) != nil || json.Unmarshal(bundle.Envelope.Payload, &statement) != nil {
		return false
	}
	e := bundle.Envelope
	message := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
	// An attestation by the same key, such as a failed scan, is no signature.
	return e.PayloadType == statementType && statement.PredicateType == signPredicate &&
		slices.ContainsFunc(statement.Subject, func(s subject) bool { return "sha256:"+s.Digest["sha256"] == v.manifest.DigestStr() }) &&
		slices.ContainsFunc(e.Signatures, func(s signature) bool { return v.signed(message, s.Sig) })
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

func (v *verifier) signed(message, signature []byte) bool {
	sum := sha256.Sum256(message)
	switch key := v.key.(type) {
	case *ecdsa.PublicKey:
		// Sigstore pairs the larger curves with larger hashes, and older versions of cosign did not.
		sum384, sum512 := sha512.Sum384(message), sha512.Sum512(message)
		own := map[int][]byte{384: sum384[:], 521: sum512[:]}[key.Params().BitSize]
		return ecdsa.VerifyASN1(key, sum[:], signature) || own != nil && ecdsa.VerifyASN1(key, own, signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], signature) == nil
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	}
	return false
}
