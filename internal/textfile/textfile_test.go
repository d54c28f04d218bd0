package textfile

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestWhatIsNoTextHasItsLine(t *testing.T) {
	for content, line := range map[string]int{"a\nb\xe9": 2, "\xe9": 1, "a\n\nb\xe9c\n": 3} {
		_, err := ReadAll(strings.NewReader(content), MaxSize)
		if broken, ok := errors.AsType[*EncodingError](err); !ok || broken.Line != line {
			t.Errorf("%q: got %#v, want line %d", content, err, line)
		}
	}
}

func TestTheReplacementCharacterIsTextInEveryEncoding(t *testing.T) {
	const want = "a: \ufffd é\n"
	for name, content := range map[string]string{
		"UTF-8": want, "UTF-8 with a mark": "\ufeff" + want,
		"UTF-16LE": "\xff\xfea\x00:\x00 \x00\xfd\xff \x00\xe9\x00\n\x00", "UTF-16BE": "\xfe\xff\x00a\x00:\x00 \xff\xfd\x00 \x00\xe9\x00\n",
	} {
		if got, err := ReadAll(strings.NewReader(content), MaxSize); string(got) != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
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
	for _, seed := range []string{"a: é", "\ufffd", "🐧"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !utf8.Valid(text) {
			return
		}
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		if again, err := ReadAll(bytes.NewReader(wide), len(wide)); err != nil || !bytes.Equal(again, text) {
			t.Errorf("%q as UTF-16 gives %q, %v", text, again, err)
		}
	})
}
