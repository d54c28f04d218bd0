package transfer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// server stands for the network, so that tests can run on synctest's clock.
type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(request *http.Request) (*http.Response, error) { return s(request) }

type reader func([]byte) (int, error)

func (r reader) Read(p []byte) (int, error) { return r(p) }

// send returns the status and the body, or the error.
func send(ctx context.Context, transport Transport, method, url string, body io.Reader) string {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err.Error()
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", string(content)))
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		// Each answer is a status and perhaps a Retry-After, or reset. The last one is repeated.
		answers          []string
		stream, harmless bool
		want             string
		took             time.Duration
	}{
		"busy for a moment":     {method: "PUT", answers: []string{"502", "reset", "201"}, want: "201 body", took: 750 * time.Millisecond},
		"busy for good":         {method: "GET", answers: []string{"503"}, want: "503 body", took: 7750 * time.Millisecond},
		"a wait in seconds":     {method: "POST", answers: []string{"429 90", "200"}, want: "200 body", took: 90 * time.Second},
		"a date on its clock":   {method: "GET", answers: []string{"503 Sat, 01 Mar 2025 10:00:30 GMT", "200"}, want: "200 body", took: 30 * time.Second},
		"a wait that is none":   {method: "GET", answers: []string{"429 soon", "200"}, want: "200 body", took: 250 * time.Millisecond},
		"too long a wait":       {method: "GET", answers: []string{"429 21600"}, want: "busy, and asks for a wait of 6h0m0s"},
		"a refusal":             {method: "GET", answers: []string{"403", "200"}, want: "403"},
		"what may be half done": {method: "POST", answers: []string{"502", "200"}, want: "502"},
		"unless it is harmless": {method: "POST", answers: []string{"502", "200"}, harmless: true, want: "200 body", took: 250 * time.Millisecond},
		"a body that is spent":  {method: "PUT", answers: []string{"429", "200"}, stream: true, want: "429"},
		"past the deadline":     {method: "GET", answers: []string{"429 100"}, want: "deadline exceeded", took: 150 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := Transport{Harmless: func(*http.Request) bool { return c.harmless }, Next: server(func(request *http.Request) (*http.Response, error) {
				code, wait, _ := strings.Cut(c.answers[0], " ")
				c.answers = c.answers[min(1, len(c.answers)-1):]
				echo, _ := io.ReadAll(request.Body)
				status, err := strconv.Atoi(code)
				if err != nil {
					return nil, syscall.ECONNRESET
				}
				header := http.Header{"Retry-After": {wait}, "Date": {"Sat, 01 Mar 2025 10:00:00 GMT"}}
				return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(string(echo)))}, nil
			})}
			var body io.Reader = strings.NewReader("body")
			if c.stream {
				body = iotest.OneByteReader(body)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
			defer cancel()
			start := time.Now()
			if got := send(ctx, transport, c.method, "/", body); !strings.Contains(got, c.want) || time.Since(start) != c.took {
				t.Errorf("%s: got %q after %s, want %q after %s", name, got, time.Since(start), c.want, c.took)
			}
		})
	}
}

func TestOnlyTheServersSilenceEndsARequest(t *testing.T) {
	const silent = "nothing arrived for 2m0s"
	// slow gives three bytes, each after a pause.
	slow := func(ctx context.Context, pause time.Duration) io.Reader {
		content := iotest.OneByteReader(strings.NewReader("abc"))
		return reader(func(p []byte) (int, error) {
			select {
			case <-time.After(pause):
				return content.Read(p)
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		})
	}
	for name, c := range map[string]struct {
		sending, thinking, answering time.Duration
		want                         string
	}{
		"no answer":           {thinking: time.Hour, want: silent},
		"half an answer":      {answering: time.Hour, want: silent},
		"a slow answer":       {thinking: time.Minute, answering: time.Minute, want: "200 abc"},
		"a slow upload's end": {sending: time.Hour, want: "200 abc"},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := Transport{Next: server(func(request *http.Request) (*http.Response, error) {
				if _, err := io.Copy(io.Discard, io.MultiReader(request.Body, io.LimitReader(slow(request.Context(), c.thinking), 1))); err != nil {
					return nil, err
				}
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(slow(request.Context(), c.answering))}, nil
			})}
			if got := send(t.Context(), transport, http.MethodPut, "/", slow(t.Context(), c.sending)); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

// cutting drops the connection after some bytes of the body.
type cutting struct {
	http.ResponseWriter
	after int
}

func (c cutting) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.after)])
	if n < len(p) {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestADownloadContinuesWhereItWasCut(t *testing.T) {
	const content = "0123456789"
	for name, c := range map[string]struct {
		// later is how much each request but the first gets, and its ETag.
		later     int
		tag, want string
		requests  int32
	}{
		"again and again":     {3, `"a"`, "200 " + content, 4},
		"it has changed":      {10, `"b"`, "unexpected EOF", 2},
		"it gets nowhere now": {0, `"a"`, "unexpected EOF", 2},
	} {
		var requests atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			after, tag := c.later, c.tag
			if requests.Add(1) == 1 {
				after, tag = 3, `"a"`
			}
			w.Header().Set("ETag", tag)
			http.ServeContent(cutting{w, after}, r, "", time.Time{}, strings.NewReader(content))
		}))
		if got := send(t.Context(), Transport{Next: Base(nil)}, http.MethodGet, web.URL, nil); got != c.want || requests.Load() != c.requests {
			t.Errorf("%s: got %q in %d requests", name, got, requests.Load())
		}
		web.Close()
	}
}
