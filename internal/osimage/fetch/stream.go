package fetch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"

	"coppice.dev/coppice/internal/osimage"
)

// ErrChecksum is the error of content that is not the image.
var ErrChecksum = errors.New("wrong checksum")

const (
	// maxSize is the largest image that Glance takes by default.
	maxSize = 1 << 40
	// maxUnstatedSize ends an image that does not say its size.
	maxUnstatedSize = 128 << 30
)

// size is what an image says of its unpacked size, or zero.
type size int64

func sizeOf(image osimage.Image) (size, error) {
	stated, err := strconv.ParseInt(cmp.Or(image[osimage.Size], "0"), 10, 64)
	if err != nil || stated < 0 || stated > maxSize {
		return 0, fmt.Errorf("the image's size is %q: write it in bytes, up to %d TiB", image[osimage.Size], maxSize>>40)
	}
	return size(stated), nil
}

// admit returns an error if the image cannot have that many bytes.
func (s size) admit(bytes int64) error {
	switch {
	case s > 0 && bytes > int64(s):
		return fmt.Errorf("the content is larger than the image's size, %d bytes: correct its size or its uri", s)
	case s == 0 && bytes > maxUnstatedSize:
		return fmt.Errorf("the content is larger than %d GiB, which is the limit without a size: give the image its size, or correct its uri", maxUnstatedSize>>30)
	}
	return nil
}

// cutNamed tells a download's errors from those of unpacking it.
type cutNamed struct{ body io.Reader }

func (c cutNamed) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the download was cut: %w", explain(err))
	}
	return n, err
}

// verified turns the end of the wrong content into an error.
type verified struct {
	io.Closer
	content io.Reader
	hash    hash.Hash
	wanted  string
	size    size
	read    int64
}

func newVerified(content io.Reader, download io.Closer, image osimage.Image, size size) *verified {
	return &verified{Closer: download, content: content, hash: sha256.New(), wanted: image[osimage.SHA256], size: size}
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.hash.Write(p[:n])
	v.read += int64(n)
	if err := v.size.admit(v.read); err != nil {
		return 0, err
	}
	if errors.Is(err, io.EOF) {
		if found := hex.EncodeToString(v.hash.Sum(nil)); found != v.wanted {
			return 0, fmt.Errorf("%w: unpacked, the content has the sha256 %s. Correct the image's sha256 or its uri", ErrChecksum, found)
		}
	}
	return n, err
}
