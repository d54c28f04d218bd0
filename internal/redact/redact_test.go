package redact

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestRedactor(t *testing.T) {
	r := New("from the values", "pin1", "", "on")
	for _, text := range []string{
		"proxyconnect http://user:marker@proxy:3128 refused", `Get "https://user:a/b@c:marker@host/x": EOF`, "http://user:123/marker@host",
		"oci://u:marker@registry/image@sha256:abc", "clone https://marker@git.example.net/repo", "a=http://u:marker@x,b=http://u:marker@y",
		"https://s3/x?X-Amz-Signature=marker&a=b", "https://blob/x?sig=marker", "--password=marker", `{"token": "a marker"}`, `{\"password\":\"marker\"}`,
		"adminPassword: marker", "Authorization: Bearer marker0123456789abcdef", "eyJhbGciOiJI.eyJzdWIiOiIx.marker",
		"-----BEGIN EC PRIVATE KEY-----\nmarker\n", "said from the values", "from+the+values", "ZnJvbSB0aGUgdmFsdWVz", "got pin1.",
	} {
		got := r.Text(text)
		if !strings.Contains(got, Hidden) || strings.Contains(got, "marker") || strings.Contains(got, "values") || r.Text(got) != got {
			t.Errorf("%q became %q, and then %q", text, got, r.Text(got))
		}
	}
	for _, text := range []string{
		"oci://registry:5000/image@sha256:abc", "main@sha1:abc", "ssh://git@example.net/repo", `secrets "pull" not found`,
		"failed to get token: connection refused", "spin1 is on",
	} {
		if got := r.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAKnownSecretIsHiddenHoweverItIsSpelt(t *testing.T) {
	r := New("pa55!", "#pin", "été1", `a"long<one\x`, "two\n  lines")
	for _, form := range []string{
		"pa55!", "pa55%21", "cGE1NSE=", "#pin", "été1", `a\"long<one\\x`, `a\"long\u003cone\\x`, `a\\\"long\\u003cone\\\\x`, `two\n  lines`, "two lines", "two%0A%20%20lines",
	} {
		if got := r.Text("got " + form + " here"); got != "got "+Hidden+" here" {
			t.Errorf("%s became %q", form, got)
		}
	}
}

func TestAKnownSecretIsHiddenInsideAnEncodedText(t *testing.T) {
	const secret = "it's a long one"
	r := New(secret)
	for _, before := range []string{"", "u", "u:"} {
		for _, encode := range []func([]byte) string{base64.StdEncoding.EncodeToString, hex.EncodeToString} {
			text := encode([]byte(before + secret + "!"))
			if got := r.Text(text); !strings.Contains(got, Hidden) || len(got)-len(Hidden) > 6 {
				t.Errorf("%s became %s", text, got)
			}
		}
	}
}

func TestThePasswordOfAKnownURLIsHiddenAlone(t *testing.T) {
	r := New("http://user:a%2Fmarker@proxy:3128")
	for _, form := range []string{"a%2Fmarker", "a/marker"} {
		if got := r.Text("refused " + form); got != "refused "+Hidden {
			t.Errorf("%s became %q", form, got)
		}
	}
}

func TestTwoRedactorsInTurn(t *testing.T) {
	first, second := New("the first").KnownOnly(), New("two words")
	if got := second.Text(first.Text("the first password=two words")); got != "(secret) password=(secret)" {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorKeepsItsCause(t *testing.T) {
	r := New("the marker")
	if err := r.Err(fmt.Errorf("refused the marker: %w", io.EOF)); err.Error() != "refused (secret): EOF" || !errors.Is(err, io.EOF) || r.Err(nil) != nil {
		t.Errorf("got %v", err)
	}
}

func TestPasswords(t *testing.T) {
	for text, want := range map[string][]string{
		"http://u:p@host:3128":                  {"p"},
		"http://u:1234@host":                    {"1234"},
		"http://u:a/b@c@host":                   {"a/b@c"},
		"curl -x http://u:p@host https://v:q@b": {"p", "q"},
		"http://a:80,http://u:p@b":              {"p"},
		"ssh://git@host:22/repo":                nil,
		"oci://host:5000/image@sha256:ab":       nil,
		"oci://[::1]:5000/image@sha256:ab":      nil,
		`{"url":"http://a:80","to":"me@b"}`:     nil,
		"see http://host:80 or write to a@b":    nil,
	} {
		if got := Passwords(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAMistypedAddressLosesItsPassword(t *testing.T) {
	for _, text := range []string{"u:marker@host:3128", "HTTP_PROXY=u:marker@host", "http://u:a marker@host", "http:/u:marker@host", "http://u:12/marker@host"} {
		if got := Addresses(text); strings.Contains(got, "marker") || !strings.Contains(got, "@host") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func FuzzAKnownSecretIsGone(f *testing.F) {
	f.Add("a long\nsecret", "got ", " here")
	f.Add("http://u:%ff%fe%fd%fc@h", "", "")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		got := New(secret).Text(before + secret + after)
		if secret = strings.TrimSpace(secret); len(secret) >= shortSecret && secret == strings.ToValidUTF8(secret, "") && !strings.Contains(got, Hidden) {
			t.Errorf("%q stays in %q", secret, got)
		}
	})
}
