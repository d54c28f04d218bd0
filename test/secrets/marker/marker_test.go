package marker

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestAMarkerIsFoundUnderAnyTwoEncodings(t *testing.T) {
	encodings := map[string]func(string) string{
		"plain":      func(s string) string { return s },
		"quoted":     strconv.QuoteToASCII,
		"query":      url.QueryEscape,
		"percent":    func(s string) string { return strings.ReplaceAll(fmt.Sprintf(" % x", s), " ", "%") },
		"hex":        func(s string) string { return "a" + hex.EncodeToString([]byte(s)) },
		"bytes":      func(s string) string { return fmt.Sprintf("%d", []byte(s)) },
		"base64":     func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base64 + 1": func(s string) string { return "key" + base64.URLEncoding.EncodeToString([]byte("u"+s)) },
		"base64 + 2": func(s string) string { return base64.StdEncoding.EncodeToString([]byte("u:" + s)) },
		"gzip": func(s string) string {
			var out bytes.Buffer
			w := gzip.NewWriter(&out)
			fmt.Fprint(w, strings.Repeat(s, 9))
			if err := w.Close(); err != nil {
				t.Fatal(err)
			}
			return "header" + out.String() + "trailer"
		},
	}
	for inner, first := range encodings {
		for outer, second := range encodings {
			if Find([]byte(second(first(Text("a"))))) == "" {
				t.Errorf("it is missed in %s of %s", outer, inner)
			}
			if found := Find([]byte(second(first("nothing that is a secret")))); found != "" {
				t.Errorf("%s of %s: found %s", outer, inner, found)
			}
		}
	}
}
