// Package serve is the image server: it downloads the images that are wanted,
// serves those that are whole, and removes one only when asked to.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/osimage/usage"
)

const (
	parallelDownloads = 3
	longestBackoff    = 10 * time.Minute
	// longestMessage keeps the status within a ConfigMap's size, though an error may quote a whole page.
	longestMessage = 1000
)

var errNoSource = errors.New("no os-images-info ConfigMap says where to get it: add it to a cluster's os_images, and apply")

// Options describes a server.
type Options struct {
	// Store must have been claimed.
	Store store.Store
	// Open returns an image's content, which ends with io.EOF only if it is the right one.
	Open func(context.Context, osimage.Image) (io.ReadCloser, error)
	// Remark, if set, gives the message of an image that is served.
	Remark func(sha256 string) string
	// Backoff is the wait after a first failure, and doubles with each. It defaults to two seconds.
	Backoff time.Duration
	Log     *slog.Logger
}

// Server is an image server. It is safe for concurrent use.
type Server struct {
	opts Options
	// changed is signalled when the status may have changed.
	changed chan struct{}
	turns   chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	known  map[string]*entry
	pruned status.Answer
}

// entry is what the server knows of an image beside its content.
type entry struct {
	filename string
	// remembered is a source that is not secret. It outlives the ConfigMap that gave it.
	remembered osimage.Image
	download   *download
}

type download struct {
	sources []osimage.Image
	stop    context.CancelFunc
	failure error
}

// New returns a server of what the store holds.
func New(opts Options) *Server {
	opts.Backoff = cmp.Or(opts.Backoff, 2*time.Second)
	return &Server{opts: opts, changed: make(chan struct{}, 1), turns: make(chan struct{}, parallelDownloads), known: map[string]*entry{}}
}

func (s *Server) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// entry must be called with the lock held.
func (s *Server) entry(sha256 string) *entry {
	if s.known[sha256] == nil {
		s.known[sha256] = &entry{}
	}
	return s.known[sha256]
}

func (s *Server) isOnItsWay(sha256 string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.known[sha256]
	return e != nil && e.download != nil && e.download.failure == nil
}

// want starts to download the wanted images that the store lacks, and stops
// the downloads that nobody wants any more. It removes no image.
func (s *Server) want(ctx context.Context, u *usage.Usage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.opts.Store.Sizes()
	if err != nil {
		return err
	}
	for sha256, image := range u.Images {
		if image.Wanted {
			s.entry(sha256)
		}
	}
	for sha256, e := range s.known {
		image := cmp.Or(u.Images[sha256], &usage.Image{})
		e.filename = cmp.Or(image.Filename, e.filename)
		if len(image.Sources) > 0 {
			e.remembered = image.Sources[0]
		}
		sources := slices.Concat(image.Sources, image.SecretSources)
		if len(sources) == 0 && e.remembered != nil {
			sources = append(sources, e.remembered)
		}
		_, has := stored[sha256]
		// A new source is tried at once, but does not interrupt a download that is going well.
		if d := e.download; d != nil && (!image.Wanted || d.failure != nil && !reflect.DeepEqual(d.sources, sources)) {
			d.stop()
			e.download = nil
		}
		switch {
		case has:
		case !image.Wanted && len(u.Faults) == 0:
			delete(s.known, sha256)
		case image.Wanted && e.download == nil:
			s.start(ctx, sha256, e, sources)
		}
	}
	return nil
}

func (s *Server) start(ctx context.Context, sha256 string, e *entry, sources []osimage.Image) {
	ctx, stop := context.WithCancel(ctx)
	d := &download{sources: sources, stop: stop}
	e.download = d
	log := s.opts.Log.With("image", e.filename, "sha256", osimage.Short(sha256))
	s.running.Go(func() {
		defer stop()
		for wait := s.opts.Backoff; ; wait = min(2*wait, longestBackoff) {
			err := s.obtain(ctx, log, sha256, sources)
			if ctx.Err() != nil {
				return
			}
			s.mu.Lock()
			if d.failure = err; err == nil && e.download == d {
				e.download = nil
			}
			s.mu.Unlock()
			if s.signal(); err == nil {
				log.Info("serving")
				return
			}
			log.Warn("not served", "error", err, "retry", wait)
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
	})
}

// obtain tries each source once. They all give the same content, or an error.
func (s *Server) obtain(ctx context.Context, log *slog.Logger, sha256 string, sources []osimage.Image) error {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var first error
	for _, source := range sources {
		log.Info("downloading")
		content, err := s.opts.Open(ctx, source)
		if err == nil {
			err = s.opts.Store.Add(sha256, content)
			_ = content.Close() // what was read has been judged
		}
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, errNoSource)
}

// status returns what the server has, and what it is still after.
func (s *Server) status() (status.Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current, err := Stored(s.opts.Store)
	if err != nil {
		return current, err
	}
	for sha256, e := range s.known {
		image, has := current.Images[sha256]
		switch {
		case has && s.opts.Remark != nil:
			image.Message = s.opts.Remark(sha256)
		case has:
		case e.download == nil:
			image.State, image.Message = status.Failed, "it is no longer on the server's disk"
		case e.download.failure != nil:
			image.State, image.Message = status.Failed, fmt.Sprintf("%.*s", longestMessage, e.download.failure)
		default:
			image.State = status.Downloading
		}
		image.Filename, image.Source = e.filename, maps.Clone(e.remembered)
		current.Images[sha256] = image
	}
	current.Pruned = s.pruned
	return current, nil
}

// Stored returns the status of a directory, whether or not a server runs on it.
func Stored(dir store.Store) (status.Status, error) {
	sizes, err := dir.Sizes()
	current := status.Status{Format: status.Format, Images: map[string]status.Image{}}
	for sha256, size := range sizes {
		current.Images[sha256] = status.Image{State: status.Served, Size: size}
	}
	return current, err
}
