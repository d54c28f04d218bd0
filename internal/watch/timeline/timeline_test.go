package timeline

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/watch/event"
)

func TestThePageInChromium(t *testing.T) {
	recording, err := os.ReadFile("../event/testdata/format-1.jsonl")
	check(t, err)
	var timeline Timeline
	check(t, event.Read(bytes.NewReader(recording), func(events []event.Event) error {
		for _, e := range events {
			timeline.Add(e)
		}
		return nil
	}))
	var page bytes.Buffer
	check(t, timeline.Write(&page))
	path := filepath.Join(t.TempDir(), "timeline.html")
	check(t, os.WriteFile(path, page.Bytes(), 0o600))

	b := startBrowser(t)
	b.call("Page.navigate", params{"url": "file://" + path})
	b.await(`document.readyState == "complete" && location.protocol == "file:"`)
	b.eval(`row = name => document.querySelector('[aria-label$="/' + name + '"]');
		shown = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
		box = e => e.getBoundingClientRect(); 0`)
	expect := func(expression string, want any) {
		t.Helper()
		if got := b.eval(expression); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s is %v, want %v", expression, got, want)
		}
	}
	expect(`document.getElementById("result").innerText`, "Finished in 6m6s.")
	expect(`shown(".critical .name").map(e => e.innerText)`, "[cluster calico m1]")
	// calico waited five minutes and worked one, and its bars are in that proportion, one after the other.
	expect(`[...row("calico").querySelectorAll(".figure")].map(e => e.innerText)`, "[5m 1m]")
	expect(`{ const [a, b] = [".waiting", ".working"].map(c => box(row("calico").querySelector(".bar" + c))); [Math.round(a.width / b.width), Math.abs(a.right - b.left) < 1] }`, "[5 true]")
	expect(`shown(".details").length`, 0)

	b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": 400, "y": b.eval(`box(row("m1")).top + 8`)})
	b.await(`shown(".details").length == 1 && shown(".details")[0].innerText.includes("needs a free host")`)
	b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": 1, "y": 1})
	b.await(`shown(".details").length == 0`)

	for tabs := 0; b.eval(`document.activeElement == row("ui")`) != true; tabs++ {
		if tabs > 20 {
			t.Fatal("the keyboard does not reach the row")
		}
		b.call("Input.dispatchKeyEvent", params{"type": "rawKeyDown", "key": "Tab", "windowsVirtualKeyCode": 9})
	}
	const markup = `<img src=x onerror="document.title='run'"></td><script>document.title='run'</script>`
	if details := fmt.Sprint(b.eval(`shown(".details").map(e => e.innerText)`)); !strings.Contains(details, markup) {
		t.Errorf("the message is not there as text: %s", details)
	}
	expect(`document.querySelectorAll("img, script").length + " " + document.title`, "0 coppice apply site")

	b.eval(`document.getElementById("only-critical").click()`)
	expect(`shown(".object").length`, 3)
	if !slices.Equal(b.requested, []string{"file://" + path}) {
		t.Errorf("the page asked for %v", b.requested)
	}
}

func TestARunWithNothingInIt(t *testing.T) {
	var timeline Timeline
	var page strings.Builder
	timeline.Add(event.Event{Type: event.Start})
	check(t, timeline.Write(&page))
	if html := page.String(); !strings.Contains(html, "No unit or machine was followed") || strings.Contains(html, "NaN") {
		t.Errorf("got:\n%s", html)
	}
}
