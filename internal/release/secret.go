package release

import (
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

// NewSecret returns a Secret whose name is the prefix and a hash of the data.
func NewSecret(namespace, prefix string, data map[string]string) *unstructured.Unstructured {
	encoded := map[string]any{}
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": encoded}}
	secret.SetNamespace(namespace)
	secret.SetName(prefix + "-" + Hash(encoded))
	return secret
}
