package site

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"coppice.dev/coppice/internal/sops"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// reader reads the files of one site.
type reader struct {
	ctx      context.Context
	root     string
	problems *values.Problems
	// decrypted holds what sops made of each encrypted text.
	decrypted map[string]decryption
	// overrun is set once kustomize has passed a limit, which the site's other environments would likely pass too.
	overrun bool
	trace   *Trace
	asSylva bool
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

// file reads a layer that was found in the site, or returns nil.
func (r *reader) file(path string, source values.Source) *values.Node {
	r.trace.read(path)
	return r.read(textfile.ReadRegular, path, source)
}

func (r *reader) read(read func(string, int) ([]byte, error), path string, source values.Source) *values.Node {
	content, err := read(path, textfile.MaxSize)
	if err != nil {
		r.unreadable(values.Position{Source: &source}, "Check its name and its permissions.", err)
		return nil
	}
	content, decrypted, ok := r.decrypt(source, path, content)
	if !ok {
		return nil
	}
	source.Secret = source.Secret || decrypted
	return r.parse(source, content)
}

func (r *reader) unreadable(at values.Position, hint string, err error) {
	if broken, notText := errors.AsType[*textfile.EncodingError](err); notText {
		at.Line = broken.Line
		r.problems.Errorf(at, "Save it as UTF-8.", "it is neither UTF-8, nor UTF-16 with a byte order mark")
		return
	}
	if _, tooLarge := errors.AsType[textfile.TooLargeError](err); tooLarge {
		hint = "Split it, or keep large data out of the values."
	}
	r.problems.Errorf(at, hint, "cannot read it: %v", err)
}

// decrypt passes a text through the user's sops if it is encrypted. A fleet may share a file, which is then decrypted once.
func (r *reader) decrypt(source values.Source, path string, text []byte) (plain []byte, decrypted, ok bool) {
	if !sops.Encrypted(text) {
		return text, false, true
	}
	known, tried := r.decrypted[string(text)]
	if !tried {
		known.plain, known.err = sops.Decrypt(r.ctx, path, text)
		if r.decrypted == nil {
			r.decrypted = map[string]decryption{}
		}
		r.decrypted[string(text)] = known
	}
	if known.err != nil {
		r.problems.Errorf(values.Position{Source: &source}, "Check that `sops --decrypt` works on this file.", "%v", known.err)
	}
	return known.plain, true, known.err == nil
}

type decryption struct {
	plain []byte
	err   error
}

// parse reads a layer that is not encrypted, or no longer.
func (r *reader) parse(source values.Source, content []byte) *values.Node {
	layer := values.Parse(source, content, r.problems)
	if n := ciphertext(layer, true); n != nil {
		r.problems.Errorf(n.Pos, "Encrypt a whole file of YAML with sops, and keep the `sops:` key that it adds.", "this value is encrypted, and its file has nothing to decrypt it by")
		return nil
	}
	if r.asSylva {
		return asHelmReads(layer, content, source.Secret, r.problems)
	}
	return layer
}

// ciphertext finds an encrypted value. An object with metadata of its own is for Flux to decrypt.
func ciphertext(n *values.Node, top bool) *values.Node {
	switch {
	case n == nil || !top && n.Fields["sops"] != nil:
		return nil
	case sops.IsCiphertext(n.Text):
		return n
	}
	for _, key := range n.AllKeys() {
		if found := ciphertext(n.Fields[key], false); found != nil {
			return found
		}
	}
	for _, item := range n.Items {
		if found := ciphertext(item, false); found != nil {
			return found
		}
	}
	return nil
}
