// Package gitserver serves one Git repository over HTTP, with Git's own backend.
package gitserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"sync"
)

// Path is that of the repository on the server.
const Path = "/releases.git"

const maxPush = 256 << 20

// New returns a handler that lets its callers read and push. It makes the repository
// in dir on the first request, so that only delivery from Git needs the program.
func New(dir string) http.Handler {
	// The user's configuration could bring hooks.
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=sandbox"}
	backend := sync.OnceValues(func() (http.Handler, error) {
		create := exec.Command("git", "init", "--quiet", "--bare", "--template=", filepath.Join(dir, Path))
		create.Env = env
		if out, err := create.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("the sandbox cannot make its Git repository: %w: %s", err, out)
		}
		return &cgi.Handler{Path: create.Path, Args: []string{"http-backend"}, Dir: dir, Env: env}, nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, err := backend()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		// Git sends a large push in chunks, and CGI needs its length.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPush))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r = r.Clone(r.Context())
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		handler.ServeHTTP(w, r)
	})
}
