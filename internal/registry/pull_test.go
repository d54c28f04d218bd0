package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

func TestPull(t *testing.T) {
	s := serve(t, (*httptest.Server).Start, "")
	r := open(t, settings.Registry{Push: s.address, PlainHTTP: true})
	wanted, other := pack(t, "sub/file"), pack(t, "other")
	for _, artifact := range []*release.Artifact{wanted, other} {
		if err := r.Push(t.Context(), "ns/c", artifact); err != nil {
			t.Fatal(err)
		}
	}
	url := "oci://" + s.address + "/ns/c"
	for _, source := range []Source{{URL: url, Tag: wanted.Name(), PlainHTTP: true}, {URL: url, Tag: other.Name(), Digest: wanted.Digest.String(), PlainHTTP: true}} {
		dir := t.TempDir()
		if err := Pull(t.Context(), source, dir); err != nil {
			t.Fatal(err)
		}
		if content, err := os.ReadFile(filepath.Join(dir, "sub", "file")); string(content) != "content" {
			t.Errorf("%s: got %q, %v", source, content, err)
		}
	}
	if err := Pull(t.Context(), Source{URL: url, Tag: wanted.Name()}, t.TempDir()); err == nil || !strings.Contains(err.Error(), "plain HTTP") {
		t.Errorf("got %v without TLS, which Flux would refuse", err)
	}
}

// layer packs entries. It ends at the header of one that is larger than a byte.
func layer(t *testing.T, entries ...tar.Header) []byte {
	t.Helper()
	var packed bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	tw := tar.NewWriter(zw)
	for _, entry := range entries {
		entry.Mode = 0o700
		if err := tw.WriteHeader(&entry); err != nil {
			t.Fatal(err)
		}
		_, _ = tw.Write(make([]byte, min(entry.Size, 1)))
	}
	_ = tw.Flush()
	if err := zw.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestAnArchiveStaysInItsFolder(t *testing.T) {
	parent := t.TempDir()
	for name, c := range map[string]struct {
		entries []tar.Header
		refused bool
	}{
		"a parent":        {[]tar.Header{{Name: "a/../../escaped"}}, true},
		"an absolute":     {[]tar.Header{{Name: filepath.Join(parent, "escaped")}}, true},
		"a hard link":     {[]tar.Header{{Name: "link", Typeflag: tar.TypeLink, Linkname: "../escaped"}, {Name: "link", Size: 1}}, false},
		"a symbolic link": {[]tar.Header{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: parent}, {Name: "link/escaped"}}, false},
	} {
		dir := filepath.Join(parent, "dir")
		err := unpack(bytes.NewReader(layer(t, c.entries...)), dir)
		if left, _ := filepath.Glob(filepath.Join(parent, "e*")); (err != nil) != c.refused || len(left) > 0 {
			t.Errorf("%s: got %v, and %v outside", name, err, left)
		}
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAnArchiveHasLimits(t *testing.T) {
	var end bytes.Buffer
	zw := gzip.NewWriter(&end)
	if _, err := zw.Write(make([]byte, 1<<20)); errors.Join(err, zw.Close()) != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]io.Reader{
		"a large file":        bytes.NewReader(layer(t, tar.Header{Name: "a", Size: maxArtifactSize + 1})),
		"sizes that overflow": bytes.NewReader(layer(t, tar.Header{Name: "a", Size: 1}, tar.Header{Name: "b", Size: math.MaxInt64})),
		"many entries":        bytes.NewReader(layer(t, slices.Repeat([]tar.Header{{Name: "a", Typeflag: tar.TypeSymlink}}, maxArtifactEntries+1)...)),
		"a layer without end": io.MultiReader(&end, zeros{}),
	} {
		if err := unpack(content, t.TempDir()); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
