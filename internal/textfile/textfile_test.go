package textfile

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestWhatIsNoTextHasItsLine(t *testing.T) {
	for content, line := range map[string]int{"a\nb\xe9": 2, "\ufeff\xe9": 1, "a\x00": 1, "\xff\xfea\x00\n\x00b": 2, "\ufeff\xff\xfea\x00": 1} {
		if _, err := Decode([]byte(content)); err == nil {
			t.Errorf("%q is taken for text", content)
		} else if broken, ok := errors.AsType[*EncodingError](err); !ok || broken.Line != line {
			t.Errorf("%q: got %#v, want line %d", content, err, line)
		}
	}
}

func TestReadAllTakesTheLimitAndNoMore(t *testing.T) {
	if got, err := ReadAll(strings.NewReader("abc"), 3); string(got) != "abc" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := ReadAll(strings.NewReader("abcd"), 3); !errors.Is(err, TooLargeError(3)) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a: é", "\xff\xfea\x00", "\ufeff🐧", "\xfe\xff\xd8\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		text, err := Decode(content)
		if err != nil || strings.ContainsRune(string(text), utf8.RuneError) && utf8.Valid(text) {
			return
		}
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		if again, err := Decode(wide); !utf8.Valid(text) || err != nil || string(again) != string(text) {
			t.Errorf("%q gives %q, and as UTF-16 %q, %v", content, text, again, err)
		}
	})
}
