package harmless

import (
	"encoding/json"
	"testing"
)

const hostile = "é\x1b[2J\u009b2J\x7f\u202ea\u200bb\u2028\U000e0041\r\n  c"

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{Line(hostile), "é [2J 2J  a b      c"},
		{Lines(hostile), "é [2J 2J  a b   \n  c"},
		{Words(hostile), "é [2J 2J a b c"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	document, err := json.MarshalIndent([]string{hostile}, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	got := JSON(document)
	if want := "[\n\t" + `"é\u001b[2J\u009b2J\u007f\u202ea\u200bb\u2028\udb40\udc41\r\n  c"` + "\n]"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var back []string
	if err := json.Unmarshal(got, &back); err != nil || back[0] != hostile {
		t.Errorf("it reads back as %q: %v", back, err)
	}
}
