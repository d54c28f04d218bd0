package session

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzReplay gives any file to the view and to the timeline.
func FuzzReplay(f *testing.F) {
	example, err := os.ReadFile("../event/testdata/format-1.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	const start, at = `{"format":1,"time":"2025-01-01T10:00:00Z","type":"start"}` + "\n", `{"time":"2025-01-01T10:00:01Z",`
	f.Add(string(example))
	for _, seed := range []string{
		`{"time":"9999-01-01T00:00:00Z","type":"end"}`,
		`{"time":"0002-01-01T00:00:00Z","type":"step"}`,
		at + `"type":"leave","scope":"never followed","message":"\u001b[2J"}`,
		at + `"type":"follow"}` + "\n" + at + `"type":"object","object":{"id":"a","role":"unit","phase":"\u009b","dependsOn":["a","b"],"contains":["a"]}}`,
		at + `"type":"follow"}` + "\n" + at + `"type":"summary","summary":{"units":{"ready":-5,"total":-1},"machines":{"ready":9},"more":-1,"blockers":[{"waiters":-1}]}}`,
	} {
		f.Add(start + seed + "\n")
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, recording string) {
		path := filepath.Join(dir, "recording")
		if err := os.WriteFile(path, []byte(recording), 0o600); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		played := Replay(t.Context(), ReplayOptions{Recording: path, Out: &out, Err: &out})
		drawn := Replay(t.Context(), ReplayOptions{Recording: path, Out: &out, Err: &out, Save: filepath.Join(dir, "page.html")})
		if (played == nil) != (drawn == nil) {
			t.Errorf("playing it gives %v, and drawing it %v", played, drawn)
		}
		if strings.ContainsAny(out.String(), "\x1b\u009b\r") {
			t.Errorf("it can drive a terminal: %q", &out)
		}
	})
}
