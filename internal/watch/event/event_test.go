package event

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/redact"
)

func example(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/format-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func rewrite(recording []byte) ([]byte, error) {
	var out bytes.Buffer
	err := Read(bytes.NewReader(recording), func(events []Event) error { return Write(&out, events) })
	return out.Bytes(), err
}

func TestFormat1IsReadAndWrittenAsItWas(t *testing.T) {
	if got, err := rewrite(example(t)); err != nil || !bytes.Equal(got, example(t)) {
		t.Errorf("got %v, and:\n%s", err, got)
	}
}

func TestARecordingIsReadUpToAnyCut(t *testing.T) {
	whole := example(t)
	for cut := bytes.IndexByte(whole, '\n'); cut < len(whole)-1; cut++ {
		// A line that lacks only its newline is whole.
		want := whole[:bytes.LastIndexByte(whole[:cut+1], '\n')+1]
		if got, err := rewrite(whole[:cut]); !errors.Is(err, ErrCut) || !bytes.Equal(got, want) {
			t.Fatalf("cut at byte %d: got %v, and:\n%s", cut, err, got)
		}
	}
}

func TestJSONCannotDriveATerminal(t *testing.T) {
	const message = "é\x1b[2J\u009b2J\u009d0;title\u009c\u202e"
	var out bytes.Buffer
	if err := Write(&out, []Event{{Message: message}}); err != nil || !strings.Contains(out.String(), `"é\u001b[2J\u009b2J\u009d0;title\u009c\u202e"`) {
		t.Errorf("got %v, and %q", err, &out)
	}
}

func TestWhatIsNoRecording(t *testing.T) {
	const start = `{"format":1,"time":"2025-01-01T10:00:00Z","type":"start"}` + "\n"
	for text, want := range map[string]string{
		"":                                 "not a recording",
		"kind: List\n":                     "not a recording",
		`{"format":1,"clusters":[]}`:       "not a recording",
		`{"format":2,"type":["anything"]}`: "use a newer one",
		start + "{oops\n" + start:          "line 2 is damaged",
		start + `{"time":"2025-01-01T10:00:00Z","type":"object"}` + "\n": "line 2 is damaged",
	} {
		if _, err := rewrite([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestALongMessageIsCutAfterItsSecretsAreGone(t *testing.T) {
	o := &Object{Message: strings.Repeat("é", longestMessage/2-10) + " http://user:marker-and-more@host" + strings.Repeat("x", 100)}
	got := Event{Object: o}.Redacted(redact.Redactor{}).Object.Message
	if strings.Contains(got, "marker") || len(got) > longestMessage+len("…") || !strings.Contains(o.Message, "marker") {
		t.Errorf("got %q", got)
	}
}
