package transfer

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

func canResume(request *http.Request, response *http.Response) bool {
	return request.Method == http.MethodGet && response.StatusCode == http.StatusOK && !response.Uncompressed &&
		response.Header.Get("Accept-Ranges") == "bytes" && version(response) != ""
}

// version is what If-Range takes to tell that the content is still the same.
func version(response *http.Response) string {
	if tag := response.Header.Get("ETag"); strings.HasPrefix(tag, `"`) {
		return tag
	}
	return response.Header.Get("Last-Modified")
}

// resuming is a download that asks for the rest when it is cut, as long as each part brings something.
type resuming struct {
	transport Transport
	request   *http.Request
	version   string
	body      io.ReadCloser
	// start is the offset of body.
	start, offset int64
	err           error
}

func (r *resuming) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.body.Read(p)
		r.offset += int64(n)
		if err != nil && (errors.Is(err, io.EOF) || r.offset == r.start || !r.resume()) {
			r.err = err
		}
		if n > 0 || err == nil {
			return n, r.err
		}
	}
	return 0, r.err
}

func (r *resuming) resume() bool {
	request := r.request.Clone(r.request.Context())
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", r.offset))
	request.Header.Set("If-Range", r.version)
	response, err := r.transport.insist(request) //nolint:bodyclose // it becomes r.body
	if err != nil {
		return false
	}
	_ = r.body.Close() // it has failed already
	r.body, r.start = response.Body, r.offset
	return response.StatusCode == http.StatusPartialContent && strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", r.offset))
}

func (r *resuming) Close() error { return r.body.Close() }
