package values

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func FuzzPathReadsBack(f *testing.F) {
	for _, seed := range []string{"a/b.c/[2]", `a\/b`, "[a]/x[1]", "[1]/[2]/]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, keys string) {
		path := Path(strings.FieldsFunc(keys, func(r rune) bool { return r == '/' }))
		if got := ParsePath(path.String()); utf8.ValidString(keys) && !slices.Equal(got, path) {
			t.Errorf("%q is written %s, which reads as %q", path, path, got)
		}
	})
}

// A tree is the same however its file was saved, and once it has been stored.
func FuzzParseIsStable(f *testing.F) {
	for _, seed := range []string{"a: [1.30, {b: ~}, yes]\n", "a: &a {x: 1}\nb: {<<: [*a]}\n", "a: |\n  é\n\n  z\n", "a: 'x\n  y'\n"} {
		f.Add(seed)
	}
	read := func(text string) *Node {
		var problems Problems
		if n := Parse(Source{Name: "v.yaml"}, []byte(text), &problems); !problems.Failed() {
			return n
		}
		return nil
	}
	f.Fuzz(func(t *testing.T, text string) {
		n := read(text)
		if n == nil || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff\ufffd") {
			return
		}
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, saved := range []string{crlf, "\ufeff" + text, wide} {
			if again := read(saved); !reflect.DeepEqual(again.Masked(), n.Masked()) {
				t.Errorf("%q gives %v, and %q gives %v", text, n.Masked(), saved, again.Masked())
			}
		}
		var stored Stored
		if err := json.Unmarshal([]byte(asJSON(Store(n))), &stored); err != nil {
			t.Fatal(err)
		}
		if again, err := stored.Tree(); err != nil || !reflect.DeepEqual(again.Masked(), n.Masked()) {
			t.Errorf("%q is stored as %v: %v", text, again.Masked(), err)
		}
	})
}
