package matrix

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, text string) string {
	t.Helper()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return wide
}

func TestALibraryAsPeopleSaveIt(t *testing.T) {
	const clean = "format: 1\noptions:\n  on:\n    implies: [ha]\n    values: {version: 1.30}\n"
	for name, c := range map[string]struct{ text, says string }{
		"clean":             {text: clean},
		"CRLF":              {text: strings.ReplaceAll(clean, "\n", "\r\n")},
		"a byte order mark": {text: "\ufeff" + clean},
		"UTF-16":            {text: utf16(t, clean)},
		"document markers":  {text: "---\n" + clean + "...\n"},
		"an anchor":         {text: strings.Replace(clean, "on:", "other: &other", 1) + "  on: {<<: *other}\n"},
		"empty":             {says: "does not say its format"},
		"a duplicate":       {text: clean + "  on: {implies: [misc]}\n", says: "duplicate key on"},
		"two documents":     {text: clean + "---\n" + clean, says: "a second YAML document"},
	} {
		lib, err := LoadLibrary(libraryFileWith(t, c.text))
		if (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%s: got %v", name, err)
		} else if err == nil {
			job := resolve(t, lib, "☁ capd 🚀 kadm 🐧 suse 🛠 on")
			if got := fmt.Sprint(job.Options, job.Base[len(job.Base)-1].Values.At("version").AsText()); got != "[ha on]1.30" {
				t.Errorf("%s: got %s", name, got)
			}
		}
	}
}

func TestALongDescriptionIsNeverCut(t *testing.T) {
	_, _, err := library(t).Parse("mr.md", strings.NewReader(utf16(t, "* [x] ☁ capd 🚀 kadm 🐧 suse\n"+strings.Repeat("a", maxDescription/2))))
	requireError(t, err, "mr.md: it is larger than 4 MiB")
}
