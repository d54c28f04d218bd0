package cosign

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"testing"
)

func TestEachCurveWithItsHash(t *testing.T) {
	for curve, hash := range map[elliptic.Curve]crypto.Hash{elliptic.P256(): crypto.SHA256, elliptic.P384(): crypto.SHA384, elliptic.P521(): crypto.SHA512} {
		key, err := ecdsa.GenerateKey(curve, rand.Reader)
		if err != nil {
			t.Fatal(err)
		}
		sum := hash.New()
		sum.Write([]byte("message"))
		signature, err := ecdsa.SignASN1(rand.Reader, key, sum.Sum(nil))
		if v := (verifier{key: &key.PublicKey}); err != nil || !v.signed([]byte("message"), signature) || v.signed([]byte("another"), signature) {
			t.Errorf("%s is misjudged: %v", curve.Params().Name, err)
		}
	}
}
