package fetch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	maxReferrerPages = 100
	// maxPageSize is the size of a manifest that the distribution specification asks everyone to take.
	maxPageSize = 4 << 20
)

var (
	referrersPath = regexp.MustCompile(`/referrers/\w+:\w+$`)
	nextPage      = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)
)

// allReferrers joins the pages of a list of referrers. The client library reads
// only the first, and a signature may come after many attestations.
type allReferrers struct{ next http.RoundTripper }

func (t allReferrers) RoundTrip(request *http.Request) (*http.Response, error) {
	first, err := t.next.RoundTrip(request)
	if err != nil || first.StatusCode != http.StatusOK || !referrersPath.MatchString(request.URL.Path) || !nextPage.MatchString(first.Header.Get("Link")) {
		return first, err
	}
	all, response := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}, first
	for pages := 1; ; pages++ {
		page, err := readPage(response)
		if err != nil {
			return nil, err
		}
		all.Manifests = append(all.Manifests, page.Manifests...)
		link := nextPage.FindStringSubmatch(response.Header.Get("Link"))
		if link == nil {
			break
		}
		address, err := request.URL.Parse(link[1])
		if err != nil || pages == maxReferrerPages {
			return nil, fmt.Errorf("the registry's list of referrers does not end within %d pages", maxReferrerPages)
		}
		// The request has the login, so it stays with the host.
		request = request.Clone(request.Context())
		request.URL.Path, request.URL.RawPath, request.URL.RawQuery = address.Path, address.RawPath, address.RawQuery
		if response, err = t.next.RoundTrip(request); err != nil {
			return nil, err
		}
	}
	content, err := json.Marshal(all)
	first.Body, first.ContentLength = io.NopCloser(bytes.NewReader(content)), int64(len(content))
	return first, err
}

func readPage(response *http.Response) (*v1.IndexManifest, error) {
	defer response.Body.Close()
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		return nil, err
	}
	return v1.ParseIndexManifest(io.LimitReader(response.Body, maxPageSize))
}
