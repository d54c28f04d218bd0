package release

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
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

// Salt keys each hash of a secret that is shown, so that nobody can test guesses
// against the hash. The zero value keys nothing, and is only for what is public.
type Salt struct {
	// Key is the cluster's secret_salt.
	Key string
	// Own is set when the site gives the key, and coppice did not make it.
	Own bool
	// StandIns names the Secrets while there is no key.
	StandIns *StandIns
}

// PendingKey stands for the key that the next apply will make.
const PendingKey = "not made yet"

// Keyed reports whether the key is at hand.
func (s Salt) Keyed() bool { return s.Key != "" && s.Key != PendingKey }

// OfSite returns the site's own salt, which every clone has offline too, or else the zero value.
func (s Salt) OfSite() Salt {
	if s.Own {
		return s
	}
	return Salt{}
}

// Digest keys a digest. Without a key it returns it as it is, so it must then be of nothing secret.
func (s Salt) Digest(digest string) string {
	if !s.Keyed() {
		return digest
	}
	mac := hmac.New(sha256.New, []byte(s.Key))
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
	secret.SetName(prefix + "-" + s.suffix(prefix, encoded, (*StandIns).number))
	return secret
}

func (s Salt) suffix(prefix string, encoded map[string]any, number func(*StandIns, string, string) int) string {
	hash := Hash(encoded)
	text, _ := json.Marshal(encoded) // strings always marshal
	switch {
	case s.Keyed():
		return s.Digest(string(text))[:len(hash)]
	case s.StandIns != nil:
		return s.standIn(number(s.StandIns, prefix, string(text)))
	}
	return hash
}

// Named reports whether a Secret's name ends as Salt.Secret makes it for its data.
func (s Salt) Named(secret *unstructured.Unstructured) bool {
	return secret.GetName() == s.NameOf(secret)
}

// NameOf returns the name that this salt would give a Secret that another one has named.
func (s Salt) NameOf(secret *unstructured.Unstructured) string {
	name := secret.GetName()
	prefix := name[:max(0, strings.LastIndex(name, "-"))]
	return prefix + "-" + s.suffix(prefix, Map(secret.Object, "data"), (*StandIns).find)
}

var hashSuffix = regexp.MustCompile(`-[0-9a-f]{10}$`)

// SameButForHash reports whether two names are those that Salt.Secret makes from one prefix.
func SameButForHash(a, b string) bool {
	return hashSuffix.MatchString(a) && hashSuffix.MatchString(b) && hashSuffix.ReplaceAllString(a, "") == hashSuffix.ReplaceAllString(b, "")
}

// HasStandIns reports whether a Secret of the release still lacks its real name.
func (r *Release) HasStandIns() bool {
	if r == nil || r.Salt.Keyed() {
		return false
	}
	return slices.ContainsFunc(r.Units, func(u Unit) bool {
		return slices.ContainsFunc(u.Secrets, func(s Secret) bool { return r.Salt.Named(s.Object) })
	})
}
