package osimage

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coppice.dev/coppice/internal/values"
)

func TestALockAsPeopleSaveIt(t *testing.T) {
	// Without its quotes, YAML takes this checksum for a number.
	sum := "1e" + strings.Repeat("0", 61) + "2"
	attributes := Image{SHA256: sum, "os-release": "24.10", "hardened": "no"}
	want := Lock{"oci://example.net/a:1": {Digest: "sha256:" + sum, Attributes: attributes}, "oci://example.net/b:1": {Digest: "sha256:" + sum, Attributes: attributes}}
	clean := string(want.Marshal())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	first, _, _ := strings.Cut(clean, "  oci://example.net/b:1:")
	for name, c := range map[string]struct{ text, says string }{
		"CRLF":               {text: strings.ReplaceAll(clean, "\n", "\r\n")},
		"a byte order mark":  {text: "\ufeff" + clean},
		"UTF-16":             {text: wide},
		"document markers":   {text: "---\n" + clean + "...\n"},
		"no quotes":          {text: strings.ReplaceAll(clean, `"`, "")},
		"an anchor":          {text: strings.Replace(first, "a:1:", "a:1: &a", 1) + "  oci://example.net/b:1: {<<: *a}\n"},
		"empty":              {says: "the lock is empty"},
		"a duplicate":        {text: strings.Replace(clean, "b:1", "a:1", 1), says: "duplicate key oci://example.net/a:1"},
		"a digest cut short": {text: strings.Replace(clean, "sha256:1e", "sha256:", 1), says: "digest does not have 64"},
	} {
		var problems values.Problems
		var got Lock
		if tree := values.Parse(values.Source{Name: LockFile}, []byte(c.text), &problems); tree != nil {
			got = ReadLock(tree, &problems)
		}
		if said := fmt.Sprint(problems.All()); !strings.Contains(said, c.says) || c.says == "" && (said != "[]" || !reflect.DeepEqual(got, want)) {
			t.Errorf("%s: got %v, and %s", name, got, said)
		}
	}
}
