package values

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"
)

const (
	madeUpHash = "$6$abcdefgh$MadeUpMadeUpMadeUpMadeUp0123456789"
	madeUpKey  = "-----BEGIN EC PRIVATE KEY-----\nTWFkZSB1cA==\n-----END EC PRIVATE KEY-----\n"
)

func TestACredentialIsASecretInAnyFile(t *testing.T) {
	for text, want := range map[string]bool{
		"password: a${b}c":                                             true,
		"passwd: anything":                                             true,
		"adminPassword: 1234":                                          true,
		"vault_token: abc":                                             true,
		"env: [{name: DB_PASSWORD, value: abc}]":                       true,
		"o: {kind: Secret, stringData: {a: b}}":                        true,
		"command: usermod -p '" + madeUpHash + "' ops":                 true,
		"any: " + strconv.Quote("text\n"+madeUpKey):                    true,
		"url: https://madeup0123456789token@example.net":               true,
		`content: "[db]\npassword = abc\n"`:                            true,
		"bgp_peers: 192.0.2.1:65000:abc:false":                         true,
		"any: " + base64.StdEncoding.EncodeToString([]byte(madeUpKey)): true,

		"lock_passwd: false":                                  false,
		"lock_passwd: '{{ .Values.lock }}'":                   false,
		"usePassword: yes":                                    false,
		"passwordSecret: bgp":                                 false,
		"secretKey: password":                                 false,
		"token: Bearer ${API_TOKEN}":                          false,
		"password: ${DB_PASSWORD}":                            false,
		"password: {(raw): shown}":                            false,
		"password: ''":                                        false,
		"command: echo $1$2 $6$x":                             false,
		"command: grep '-----BEGIN PRIVATE KEY-----' f":       false,
		"url: https://git@example.net":                        false,
		`content: "passwd: files\nPasswordAuthentication no"`: false,
		`content: "use_password=no\n# password=abc"`:          false,
		"bgp_peers: '[2001:db8::1]:65000::false'":             false,
	} {
		if got := mustParse(t, "values.yaml", text).HasSecret(); got != want {
			t.Errorf("%s: secret is %v", text, got)
		}
	}
	if !ParseSet(Source{Name: "--set"}, "a.password=abc", nil, &Problems{}).HasSecret() {
		t.Error("a password of --set is not a secret")
	}
}

func TestACredentialThatWasStoredAsPublicIsASecret(t *testing.T) {
	stored := &Stored{Type: "map", Fields: map[string]*Stored{
		"password": {Type: "text", Text: "abc", File: "values.yaml"}, "any": {Type: "text", Text: madeUpHash, File: "values.yaml"},
	}}
	tree, err := stored.Tree()
	if err != nil || !tree.At("password").Secret || !tree.At("any").Secret {
		t.Errorf("got %v, %v", tree.Masked(), err)
	}
}

func TestAMistakeDoesNotQuoteACredential(t *testing.T) {
	for _, text := range []string{"a: usermod -p " + madeUpHash, "a: {name: DB_PASSWORD, value: MadeUp}"} {
		var problems Problems
		tree := mustParse(t, "values.yaml", text)
		Decoder{Problems: &problems}.Public(nil, tree)
		if err := problems.Err(); err == nil || strings.Contains(err.Error(), "MadeUp") {
			t.Errorf("got %v", err)
		}
	}
}
