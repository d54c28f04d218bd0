// Package store keeps OS images in a directory, each in a file named by its
// checksum. A file gets that name only once it is whole and on the disk.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"coppice.dev/coppice/internal/osimage"
)

const (
	partialPrefix = "partial-"
	lockFile      = "lock"
	// formatFile holds the version of the layout. A directory without it is in the first.
	formatFile, format = "format", "1"
	blockSize          = 256 << 10
)

// Store is the path of a directory of images.
type Store string

// Claim makes this process the only one that adds images, until release is
// called. It removes what an interrupted download has left.
func (s Store) Claim() (release func() error, err error) {
	if err := os.MkdirAll(string(s), 0o750); err != nil {
		return nil, fmt.Errorf("cannot create the images' directory: %w", err)
	}
	lock := flock.New(s.path(lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the images' directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another server uses %s: stop it, or give another --dir", s)
	}
	if err = s.checkFormat(); err == nil {
		err = os.WriteFile(s.path(formatFile), []byte(format+"\n"), 0o640)
	}
	// A server whose disk is full still serves what it has.
	if err != nil && !isFull(err) {
		return nil, errors.Join(err, lock.Unlock())
	}
	left, err := fs.Glob(os.DirFS(string(s)), partialPrefix+"*")
	for _, name := range left {
		err = errors.Join(err, os.Remove(s.path(name)))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock.Unlock, nil
}

func (s Store) checkFormat() error {
	content, err := os.ReadFile(s.path(formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the images' directory: %w", err)
	}
	if found := strings.TrimSpace(string(content)); found != "" && found != format {
		return fmt.Errorf("%s has format %.20s, and this coppice knows %s: use the coppice that wrote it, or give another --dir", s, found, format)
	}
	return nil
}

func (s Store) path(name string) string { return filepath.Join(string(s), name) }

func (s Store) imagePath(sha256 string) (string, error) {
	if !osimage.IsChecksum(sha256) {
		return "", fmt.Errorf("%q is no checksum: %w", sha256, fs.ErrNotExist)
	}
	return s.path(sha256), nil
}

// Sizes returns the size of each image, by checksum.
func (s Store) Sizes() (map[string]int64, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return nil, fmt.Errorf("cannot read the images' directory: %w", err)
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		if !osimage.IsChecksum(entry.Name()) || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sizes, nil
}

// Open opens an image. Its error is fs.ErrNotExist if the store lacks it.
func (s Store) Open(sha256 string) (*os.File, error) {
	path, err := s.imagePath(sha256)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Remove deletes an image. A download of it that has begun still finishes.
func (s Store) Remove(sha256 string) error {
	path, err := s.imagePath(sha256)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// Add stores content if it ends with io.EOF, and leaves nothing otherwise.
// Checking the checksum is the reader's part.
func (s Store) Add(sha256 string, content io.Reader) error {
	path, err := s.imagePath(sha256)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(string(s), partialPrefix+"*")
	if err != nil {
		return explain(err)
	}
	if err = errors.Join(fill(file, content), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(explain(err), os.Remove(file.Name()))
	}
	return nil
}

// fill copies content, leaving holes for zeros: most of a raw disk is empty.
func fill(file *os.File, content io.Reader) error {
	block, zeros := make([]byte, blockSize), make([]byte, blockSize)
	var size int64
	for {
		// io.ReadFull would make a cut download look like a short last block.
		var n int
		var readErr error
		for read := 0; n < blockSize && readErr == nil; n += read {
			read, readErr = content.Read(block[n:])
		}
		if readErr != nil && readErr != io.EOF { // an error that wraps EOF is no clean end
			return readErr
		}
		if !bytes.Equal(block[:n], zeros[:n]) {
			if _, err := file.WriteAt(block[:n], size); err != nil {
				return err
			}
		}
		if size += int64(n); readErr != nil {
			return errors.Join(file.Truncate(size), file.Sync())
		}
	}
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

func explain(err error) error {
	if isFull(err) {
		return fmt.Errorf("the disk is full: run `coppice images prune`, or give the server more room: %w", err)
	}
	return err
}
