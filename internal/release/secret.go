package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"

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
	hash := Hash(encoded)
	if s != "" {
		text, _ := json.Marshal(encoded) // strings always marshal
		hash = s.Digest(string(text))[:len(hash)]
	}
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": encoded}}
	secret.SetNamespace(namespace)
	secret.SetName(prefix + "-" + hash)
	return secret
}
