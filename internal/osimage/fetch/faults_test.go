package fetch

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/imagetest"
)

// archive packs entries, whose content is their name. It ends at the header of one that has a size of its own.
func archive(t *testing.T, entries ...tar.Header) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, entry := range entries {
		if entry.Size == 0 && entry.Typeflag == 0 {
			entry.Size = int64(len(entry.Name))
		}
		imagetest.Check(t, w.WriteHeader(&entry))
		_, _ = io.WriteString(w, entry.Name)
	}
	_ = w.Close()
	return packed.Bytes()
}

func TestArchives(t *testing.T) {
	const name = "../../disk.raw"
	disk := tar.Header{Name: name}
	for title, c := range map[string]struct {
		entries    []tar.Header
		size, want string
	}{
		"made on macOS":         {entries: []tar.Header{{Name: "._disk.raw"}, disk}},
		"with a link":           {entries: []tar.Header{{Name: "latest.raw", Typeflag: tar.TypeSymlink, Linkname: name}, disk}},
		"with another disk":     {entries: []tar.Header{{Name: "efi.raw"}, disk}, size: strconv.Itoa(len(name))},
		"too large a disk":      {entries: []tar.Header{{Name: name, Size: maxUnstatedSize + 1}}, want: "larger than 128 GiB"},
		"too much before it":    {entries: []tar.Header{{Name: "padding", Size: maxOtherSize}}, want: "more than 4 GiB"},
		"too many before it":    {entries: append(slices.Repeat([]tar.Header{{Name: "d/", Typeflag: tar.TypeDir}}, maxOtherEntries+1), disk), want: "10000 entries"},
		"a size past the limit": {entries: []tar.Header{disk}, size: strconv.Itoa(maxSize + 1), want: "up to 1 TiB"},
		"a size with a unit":    {entries: []tar.Header{disk}, size: "20G", want: "write it in bytes"},
	} {
		image := osimage.Image{osimage.URI: constant(t, archive(t, c.entries...)), osimage.SHA256: imagetest.Sum([]byte(name)), osimage.Format: "raw", osimage.Size: c.size}
		if _, err := read(t, osimage.Access{}, image); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", title, err, c.want)
		}
	}
}

func TestAStreamWithoutASizeEnds(t *testing.T) {
	content := newVerified(strings.NewReader("ab"), nil, nil, 0)
	content.read = maxUnstatedSize - 1
	if _, err := io.ReadAll(content); !strings.Contains(fmt.Sprint(err), "give the image its size") {
		t.Errorf("got %v", err)
	}
}

func TestSourcesThatLimitTheRate(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	disk, sha256 := imagetest.Disk(1000)
	registry.Push("disk:1", disk, sha256)
	var seen sync.Map
	address := web(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, again := seen.LoadOrStore(r.URL.Path, true); {
		case !again:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/disk.raw", http.StatusFound)
		case r.URL.Path != "/disk.raw":
			registry.Handler.ServeHTTP(w, r)
		case r.Referer() != "":
			t.Errorf("a redirect passes on %s", r.Referer())
		default:
			_, _ = w.Write(disk)
		}
	})
	for _, uri := range []string{address + "/moved?token=hunter2", strings.Replace(address, "http", "oci", 1) + "/disk:1"} {
		if _, err := read(t, osimage.Access{}, osimage.Image{osimage.URI: uri, osimage.SHA256: sha256}); err != nil {
			t.Errorf("%s: %v", uri, err)
		}
	}
}

func TestASignatureOnALaterPageOfReferrers(t *testing.T) {
	registry, key := imagetest.NewRegistry(t), imagetest.NewKey(t)
	disk, sha256 := imagetest.Disk(10)
	artifact := registry.Push("disk:1", disk, sha256)
	registry.Attach(artifact, key, "https://sigstore.dev/cosign/sign/v1")
	// The registry has no referrers API, so their index is under a tag.
	stored := httptest.NewRecorder()
	registry.Handler.ServeHTTP(stored, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v2/disk/manifests/"+strings.Replace(artifact.Digest(), ":", "-", 1), nil))
	for pages, want := range map[int]string{3: "<nil>", maxReferrerPages + 1: "does not end"} {
		address := web(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.URL.Path, "/referrers/") {
				registry.Handler.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", string(types.OCIImageIndex))
			if page, _ := strconv.Atoi(r.URL.Query().Get("page")); page+1 < pages {
				w.Header().Set("Link", fmt.Sprintf(`<%s?page=%d>; rel="next"`, r.URL.Path, page+1))
				_ = json.NewEncoder(w).Encode(v1.IndexManifest{SchemaVersion: 2})
				return
			}
			_, _ = w.Write(stored.Body.Bytes())
		})
		if _, err := client(t, osimage.Access{}).Describe(t.Context(), strings.Replace(address, "http", "oci", 1)+"/disk:1", []string{key.Public}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d pages: got %v", pages, err)
		}
	}
}

func TestARegistryThatRepeatsThePassword(t *testing.T) {
	address := web(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="images"`)
		_, password, _ := r.BasicAuth()
		http.Error(w, "refused "+password, http.StatusUnauthorized)
	})
	host := strings.TrimPrefix(address, "http://")
	opts := osimage.Access{Logins: map[string]authn.AuthConfig{host: {Username: "ann", Password: "hunter2"}}}
	_, describeErr := client(t, opts).Describe(t.Context(), "oci://"+host+"/disk:1", nil)
	_, readErr := read(t, opts, osimage.Image{osimage.URI: "oci://" + host + "/disk:1", osimage.SHA256: imagetest.Sum(nil)})
	if got := fmt.Sprint(describeErr, readErr); strings.Count(got, "refused (secret)") != 2 {
		t.Errorf("got %s", got)
	}
}

func TestALoginForDockerHub(t *testing.T) {
	repository, err := name.NewRepository("docker.io/ann/disk")
	imagetest.Check(t, err)
	login, err := keychain{LoopbackOnly: true, Logins: map[string]authn.AuthConfig{"docker.io": {Username: "ann"}}}.Resolve(repository)
	if err != nil || login == authn.Anonymous {
		t.Errorf("got %v, %v", login, err)
	}
}
