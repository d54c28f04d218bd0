package site

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// reader reads the files of one site.
type reader struct {
	ctx      context.Context
	root     string
	problems *values.Problems
}

// name returns a path relative to the site.
func (r *reader) name(path string) string {
	if relative, err := filepath.Rel(r.root, path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

func (r *reader) position(path string) values.Position {
	return values.Position{Source: &values.Source{Name: r.name(path)}}
}

// exists is also true of what cannot be read, so that reading it gives the error.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// misnamed reports a NAME.yml, which would otherwise be passed over in silence.
func (r *reader) misnamed(path string) bool {
	short := strings.TrimSuffix(path, ".yaml") + ".yml"
	if !exists(short) {
		return false
	}
	r.problems.Errorf(r.position(short), "Rename it to "+filepath.Base(path)+".", "coppice does not read a file of this name")
	return true
}

// file reads one layer, or returns nil.
func (r *reader) file(path string, source values.Source) *values.Node {
	content, err := readLimited(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		r.problems.Errorf(values.Position{Source: &source}, "Check its name and its permissions.", "cannot read it: %v", err)
		return nil
	}
	return r.parse(source, path, content)
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, values.MaxFileSize+1))
}

// parse reads a layer, through the user's sops if it is encrypted.
func (r *reader) parse(source values.Source, path string, content []byte) *values.Node {
	layer := values.Parse(source, content, r.problems)
	if layer.At("sops", "mac") == nil {
		return layer
	}
	at := layer.Where("sops")
	plain, err := exec.CommandContext(r.ctx, "sops", "--decrypt", "--input-type", "yaml", "--output-type", "yaml", path).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		first, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		r.problems.Errorf(at, "Check that `sops --decrypt` works on this file.", "sops could not decrypt the file: %s", first)
		return nil
	} else if err != nil {
		r.problems.Errorf(at, "Install sops and put it on PATH.", "the file is encrypted, and sops cannot be run: %v", err)
		return nil
	}
	source.Secret = true
	return values.Parse(source, plain, r.problems)
}
