package serve

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/status"
)

const (
	statusPath = "/status.json"
	// grace is how long a host's download may go on once the server is told to stop.
	grace = 25 * time.Second
)

// ServeHTTP serves /SHA256/FILENAME and its checksum file. The checksum alone
// finds the image, so a URL outlives the ConfigMap that gave its file name.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sha256, filename, isImage := osimage.SplitPath(r.URL.Path)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are allowed", http.StatusMethodNotAllowed)
	case isImage:
		s.serveImage(w, r, sha256, filename)
	case r.URL.Path == statusPath:
		s.serveStatus(w)
	case r.URL.Path != osimage.HealthPath:
		http.NotFound(w, r)
	}
}

func (s *Server) serveImage(w http.ResponseWriter, r *http.Request, sha256, filename string) {
	file, err := s.opts.Store.Open(sha256)
	if errors.Is(err, fs.ErrNotExist) && s.isOnItsWay(sha256) {
		// Ironic's agent tries again after this, and not after a 404.
		w.Header().Set("Retry-After", "30")
		http.Error(w, "this image is still being downloaded", http.StatusServiceUnavailable)
		return
	} else if errors.Is(err, fs.ErrNotExist) {
		http.Error(w, "this image is not served: see `coppice images list`", http.StatusNotFound)
		return
	} else if err != nil {
		s.fail(w, err)
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		s.fail(w, err)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if name, isSum := strings.CutSuffix(filename, osimage.SumSuffix); isSum {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		http.ServeContent(w, r, "", info.ModTime(), strings.NewReader(checksumFile(sha256, name)))
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("ETag", `"`+sha256+`"`)
	http.ServeContent(w, r, "", info.ModTime(), file)
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// checksumFile is as sha256sum writes it. Ironic looks in it for the end of the image's
// URL, still escaped and taken for a pattern, so an unusual name is left out, which it accepts too.
func checksumFile(sha256, name string) string {
	if !plainName.MatchString(name) {
		return sha256 + "\n"
	}
	return sha256 + "  " + name + "\n"
}

func (s *Server) serveStatus(w http.ResponseWriter) {
	current, err := s.status()
	if err != nil {
		s.fail(w, err)
		return
	}
	// Anyone who can reach the port may ask, so sources and errors stay out.
	public := status.Status{Format: current.Format, Images: current.Images}
	for sha256, image := range public.Images {
		public.Images[sha256] = status.Image{State: image.State, Filename: image.Filename, Size: image.Size}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(public) // only a client that has left makes it fail
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	s.opts.Log.Error("cannot answer a request", "error", err)
	http.Error(w, "cannot read the images: see the server's log", http.StatusInternalServerError)
}

// Certificate returns the TLS settings for a pair of PEM files. They are read
// at each handshake, so a renewed certificate needs no restart.
func Certificate(certFile, keyFile string) (*tls.Config, error) {
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use the TLS certificate and key: %w", err)
		}
		return &pair, nil
	}
	_, err := load(nil)
	return &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}, err
}

// listen answers on a listener until ctx ends.
func (s *Server) listen(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
