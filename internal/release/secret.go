package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Hash returns a short name for plain data. Names made from it reach machines,
// so it must never change.
func Hash(content any) string {
	text, _ := json.Marshal(content) // maps, lists and scalars always marshal
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:5])
}

// Salt is a cluster's secret_salt. It keys each hash of a secret that is shown,
// so that nobody can test guesses against the hash. The empty one keys nothing.
type Salt string

// Digest returns a digest of secrets that is fit to show.
func (s Salt) Digest(digest string) string {
	if s == "" {
		return digest
	}
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(digest))
	return hex.EncodeToString(mac.Sum(nil))
}

// Secret returns a Secret whose name is the prefix and a hash of the data.
// The name reaches machines, so the way to make it must never change.
func (s Salt) Secret(namespace, prefix string, data map[string]string) *unstructured.Unstructured {
	encoded := map[string]any{}
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": encoded}}
	secret.SetNamespace(namespace)
	secret.SetName(prefix + "-" + s.hash(encoded))
	return secret
}

func (s Salt) hash(encoded map[string]any) string {
	hash := Hash(encoded)
	if s == "" {
		return hash
	}
	text, _ := json.Marshal(encoded) // strings always marshal
	return s.Digest(string(text))[:len(hash)]
}

// Named reports whether a Secret's name ends in the hash of its data, as Salt.Secret makes it.
func (s Salt) Named(secret *unstructured.Unstructured) bool {
	return strings.HasSuffix(secret.GetName(), "-"+s.hash(Map(secret.Object, "data")))
}
