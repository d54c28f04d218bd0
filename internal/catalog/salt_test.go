package catalog_test

import (
	"strings"
	"testing"
)

func TestASaltThatLetsOthersTestAGuessIsRefused(t *testing.T) {
	const (
		salt     = "made-up-salt-of-the-site"
		password = "_internal: {password: made-up}\n"
		refused  = "so the names of Secrets would let others test guesses"
	)
	for name, tc := range map[string]struct{ values, secrets, set, want string }{
		"a long one among the secrets":   {"", password + "secret_salt: " + salt, "", ""},
		"one from the command line":      {"", password, "secret_salt=" + salt, ""},
		"a template that reads a secret": {"secret_salt: '{{ .Values._internal.a }}'", "_internal: {a: " + salt + "}", "", ""},
		"a short one":                    {"", password + "secret_salt: short", "", "is short, so it may be guessed"},
		"one in values.yaml":             {"secret_salt: " + salt, password, "", "is not in a secrets file, " + refused},
		"a raw one there":                {"secret_salt: {(raw): " + salt + "}", password, "", "is not in a secrets file, " + refused},
		"one beside all the passwords":   {password + "secret_salt: " + salt, "", "", "is not in a secrets file, so it protects nothing"},
		"a template of public values":    {"secret_salt: '{{ .Values.cluster.name }}'", password, "", "is made of public values, " + refused},
	} {
		t.Run(name, func(t *testing.T) {
			s, messages := load(t, files{"values.yaml": tc.values, "secrets.yaml": tc.secrets}, strings.Fields(tc.set)...)
			if !strings.Contains(messages, tc.want) || (tc.want == "") != (messages == "") || strings.Contains(messages, salt) || (s == nil) != strings.HasSuffix(tc.want, refused) {
				t.Errorf("got %q and a site: %t, want %q", messages, s != nil, tc.want)
			}
		})
	}
}
