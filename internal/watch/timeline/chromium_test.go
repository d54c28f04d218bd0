package timeline

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"
)

// patience only ends a test that would hang.
const patience = 3 * time.Minute

// browser drives one tab of Chromium by the DevTools protocol, over a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	// requested holds the URLs that the tab has asked for.
	requested []string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on PATH, such as Debian's package of that name")
	}
	// Chromium's helpers may write to the profile for a moment after it has gone, so its removal is tried more than once.
	profile := t.TempDir()
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--window-size=1280,800", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirIn, commands, inErr := os.Pipe()
	replies, theirOut, outErr := os.Pipe()
	check(t, errors.Join(inErr, outErr))
	cmd := exec.Command(program, args...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	check(t, errors.Join(cmd.Start(), theirIn.Close(), theirOut.Close(), replies.SetDeadline(time.Now().Add(patience))))
	t.Cleanup(func() {
		// It ends when its pipe closes.
		kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		_, _, _ = commands.Close(), cmd.Wait(), replies.Close()
		for tries := 0; os.RemoveAll(profile) != nil && tries < 50; tries++ {
			time.Sleep(100 * time.Millisecond)
		}
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", params{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}).SessionID
	b.call("Network.enable", params{})
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	return b
}

type params map[string]any

type result struct {
	TargetID, SessionID string
	Result              struct{ Value any }
	ExceptionDetails    any
}

func (b *browser) call(method string, p params) result {
	b.t.Helper()
	b.sent++
	request := params{"id": b.sent, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	check(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	check(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		check(b.t, err)
		var reply struct {
			ID     int
			Method string
			Params struct{ Request struct{ URL string } }
			Result result
			Error  any
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, reply.Params.Request.URL)
		case reply.Error != nil, reply.Result.ExceptionDetails != nil:
			b.t.Fatalf("%s %v: %s", method, p, text)
		case reply.ID == b.sent:
			return reply.Result
		}
	}
}

func (b *browser) eval(expression string) any {
	b.t.Helper()
	return b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true}).Result.Value
}

// await waits for an expression to be true, since input and loading are not done when their commands return.
func (b *browser) await(expression string) {
	b.t.Helper()
	for end := time.Now().Add(patience / 3); b.eval(expression) != true; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			b.t.Fatalf("never true: %s", expression)
		}
	}
}
