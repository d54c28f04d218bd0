package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/osimage/usage"
)

type running struct {
	*Server
	t   testing.TB
	ctx context.Context
	// stop may be called more than once.
	stop func()
}

func start(t testing.TB, dir string) running {
	t.Helper()
	client, err := fetch.New(osimage.Access{LoopbackOnly: true})
	imagetest.Check(t, err)
	release, err := store.Store(dir).Claim()
	imagetest.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	s := New(Options{Store: store.Store(dir), Open: client.Open, Backoff: 10 * time.Millisecond, Log: slog.New(slog.DiscardHandler)})
	stop := func() {
		cancel()
		s.running.Wait()
		imagetest.Check(t, release())
	}
	t.Cleanup(stop)
	return running{s, t, ctx, stop}
}

func (r running) ask(sha256 string, uris ...string) {
	r.t.Helper()
	image := &usage.Image{Wanted: true, Filename: "disk.raw"}
	for _, uri := range uris {
		image.Sources = append(image.Sources, osimage.Image{osimage.URI: uri, osimage.SHA256: sha256})
	}
	imagetest.Check(r.t, r.want(r.ctx, &usage.Usage{Images: map[string]*usage.Image{sha256: image}}))
}

// eventually waits without a limit of its own: the test's deadline is one.
func eventually(done func() bool) {
	for !done() {
		time.Sleep(5 * time.Millisecond)
	}
}

func (r running) await(sha256 string, state status.State) (image status.Image) {
	r.t.Helper()
	eventually(func() bool {
		current, err := r.status()
		imagetest.Check(r.t, err)
		image = current.Images[sha256]
		return image.State == state
	})
	return image
}

func (r running) request(method, path string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(r.ctx, method, path, nil), httptest.NewRecorder()
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	r.ServeHTTP(response, request)
	return response
}

func (r running) expectFailure(sha256, want string) {
	r.t.Helper()
	if got := r.await(sha256, status.Failed).Message; !strings.Contains(got, want) {
		r.t.Errorf("got %s, want %s", got, want)
	}
	if code := r.request(http.MethodGet, "/"+sha256+"/disk.raw").Code; code != http.StatusNotFound {
		r.t.Errorf("an image that failed answers %d", code)
	}
}

func (r running) expectServed(disk []byte) {
	r.t.Helper()
	r.await(imagetest.Sum(disk), status.Served)
	if got := r.request(http.MethodGet, "/"+imagetest.Sum(disk)+"/disk.raw"); !bytes.Equal(got.Body.Bytes(), disk) {
		r.t.Errorf("got %d, with %d bytes", got.Code, got.Body.Len())
	}
}

func expectFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	got, err := filepath.Glob(filepath.Join(dir, "*"))
	for i := range got {
		got[i] = filepath.Base(got[i])
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the directory has %v, want %v (%v)", got, want, err)
	}
}

func TestWhatIronicAsksOfAURL(t *testing.T) {
	// Holes at the start, in the middle and at the end must all come back as zeros.
	data, _ := imagetest.Disk(300 << 10)
	hole := make([]byte, 600<<10)
	disk := bytes.Join([][]byte{hole, data, hole, data, hole}, nil)
	sha256, s := imagetest.Sum(disk), start(t, t.TempDir())
	s.ask(sha256, imagetest.NewRegistry(t).Push("disk:1", disk, sha256).URI)
	s.expectServed(disk)

	path := "/" + sha256 + "/disk.raw"
	if got := s.request(http.MethodHead, path); got.Header().Get("Content-Length") != fmt.Sprint(len(disk)) || got.Header().Get("Last-Modified") == "" || got.Body.Len() > 0 {
		t.Errorf("HEAD: %v", got.Header())
	}
	if got := s.request(http.MethodGet, path, "Range", "bytes=700000-700099"); got.Code != http.StatusPartialContent || !bytes.Equal(got.Body.Bytes(), disk[700000:700100]) {
		t.Errorf("a range: %d", got.Code)
	}
	if got := s.request(http.MethodGet, path+".sha256sum").Body.String(); got != sha256+"  disk.raw\n" {
		t.Errorf("the checksum file: %q", got)
	}
	if got := s.request(http.MethodGet, statusPath).Body.String(); !strings.Contains(got, `"state":"served"`) || strings.Contains(got, "oci://") {
		t.Errorf("the status: %s", got)
	}
	for request, want := range map[string]int{
		"GET /healthz": 200, "PUT " + path: 405, "GET /": 404, "GET /lock": 404, "GET /" + sha256 + "/": 404, "GET /" + sha256 + "/../lock": 404,
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := s.request(method, path).Code; got != want {
			t.Errorf("%s: got %d, want %d", request, got, want)
		}
	}
}

func TestAWrongChecksumIsNeverServed(t *testing.T) {
	registry, dir := imagetest.NewRegistry(t), t.TempDir()
	disk, sha256 := imagetest.Disk(1 << 20)
	s, wrong := start(t, dir), registry.Push("disk:wrong", disk[1:], sha256).URI
	s.ask(sha256, wrong)
	s.expectFailure(sha256, "wrong checksum")
	s.ask(sha256, wrong, registry.Push("disk:right", disk, sha256).URI)
	s.expectServed(disk)
	s.stop()
	expectFiles(t, dir, sha256, "format", "lock")
}

func TestACutConnectionIsTriedAgain(t *testing.T) {
	registry, s := imagetest.NewRegistry(t), start(t, t.TempDir())
	disk, sha256 := imagetest.Disk(1 << 20)
	uri := registry.Push("disk:1", disk, sha256).URI
	registry.Cut.Store(true)
	s.ask(sha256, uri)
	s.expectFailure(sha256, "the download was cut")
	registry.Cut.Store(false)
	s.expectServed(disk)
}

// The kernel refuses the writes, as it does on a full disk, but with a limit that needs no privilege.
func TestAFullDiskKeepsWhatIsServed(t *testing.T) {
	registry, dir := imagetest.NewRegistry(t), t.TempDir()
	small, smallSum := imagetest.Disk(1 << 10)
	large, largeSum := imagetest.Disk(17 << 20)
	s := start(t, dir)
	s.ask(smallSum, registry.Push("disk:small", small, smallSum).URI)
	s.expectServed(small)

	var limit syscall.Rlimit
	imagetest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	restore := func() { imagetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
	defer restore()
	imagetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 16 << 20, Max: limit.Max}))
	s.ask(largeSum, registry.Push("disk:large", large, largeSum).URI)
	s.expectFailure(largeSum, "the disk is full: run `coppice images prune`")
	s.expectServed(small)
	restore()
	s.expectServed(large)
}

func TestIronicFindsTheChecksumOfAnUnusualName(t *testing.T) {
	disk, sha256 := imagetest.Disk(10)
	s := start(t, t.TempDir())
	imagetest.Check(t, s.opts.Store.Add(sha256, bytes.NewReader(disk)))
	for _, name := range []string{"rke2-1.31.8+rke2r1.raw", "my%20disk.raw"} {
		if got := s.request(http.MethodGet, "/"+sha256+"/"+name+osimage.SumSuffix).Body.String(); got != sha256+"\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnErrorPageDoesNotFillTheStatus(t *testing.T) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("blocked ", 1000), http.StatusTeapot)
	}))
	defer page.Close()
	s, sha256 := start(t, t.TempDir()), imagetest.Sum(nil)
	s.ask(sha256, "oci://"+page.Listener.Addr().String()+"/disk:1")
	if got := s.await(sha256, status.Failed).Message; len(got) != longestMessage || !strings.Contains(got, "418") {
		t.Errorf("got %d bytes: %.200s", len(got), got)
	}
}

func TestADirectoryOfALaterFormatIsLeftAlone(t *testing.T) {
	dir, sha256 := store.Store(t.TempDir()), imagetest.Sum(nil)
	for name, content := range map[string]string{"format": "2\n", "partial-1": "", sha256: ""} {
		imagetest.Check(t, os.WriteFile(filepath.Join(string(dir), name), []byte(content), 0o600))
	}
	_, claimErr := dir.Claim()
	_, listErr := Stored(dir)
	if got := fmt.Sprint(claimErr, listErr); strings.Count(got, "has format 2, and this coppice knows 1") != 2 {
		t.Errorf("got %s", got)
	}
	expectFiles(t, string(dir), sha256, "format", "lock", "partial-1")
}

func TestARestartKeepsWholeImagesAndNothingElse(t *testing.T) {
	disk, sha256 := imagetest.Disk(1 << 20)
	begun, dir := make(chan bool), t.TempDir()
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, bytes.NewReader(disk[:len(disk)-1]))
		close(begun)
		<-r.Context().Done()
	}))
	defer slow.Close()
	s := start(t, dir)
	s.ask(sha256, slow.URL)
	if <-begun; s.request(http.MethodGet, "/"+sha256+"/disk.raw").Code != http.StatusServiceUnavailable {
		t.Error("while it is downloaded, Ironic is not told to try again")
	}
	if _, err := store.Store(dir).Claim(); !strings.Contains(fmt.Sprint(err), "another server") {
		t.Errorf("a second server: %v", err)
	}
	s.stop()
	expectFiles(t, dir, "format", "lock")

	imagetest.Check(t, os.WriteFile(filepath.Join(dir, "partial-of-a-killed-server"), disk[:10], 0o600))
	s = start(t, dir)
	s.ask(sha256, imagetest.NewRegistry(t).Push("disk:1", disk, sha256).URI)
	s.expectServed(disk)
	s.stop()
	expectFiles(t, dir, sha256, "format", "lock")
	start(t, dir).expectServed(disk)
}
