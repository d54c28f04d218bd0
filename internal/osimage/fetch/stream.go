package fetch

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"coppice.dev/coppice/internal/osimage"
)

// ErrChecksum is the error of content that is not the image.
var ErrChecksum = errors.New("wrong checksum")

const (
	bufferSize = 256 << 10
	// largestWindow is what zstd's own decoder allows by default.
	largestWindow  = 128 << 20
	tarMagicOffset = 257
)

// watched is a download that ends when its source falls silent.
type watched struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	body     io.ReadCloser
	timer    *time.Timer
	patience time.Duration
}

func newWatched(ctx context.Context, cancel context.CancelCauseFunc, body io.ReadCloser, patience time.Duration) *watched {
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing arrived for %s", patience)) })
	return &watched{ctx: ctx, cancel: cancel, body: body, timer: timer, patience: patience}
}

func (w *watched) Read(p []byte) (int, error) {
	// Only the source's time counts, not that of a slow consumer.
	w.timer.Reset(w.patience)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if cause := context.Cause(w.ctx); cause != nil {
		err = cause
	}
	return n, fmt.Errorf("the download was cut: %w", explain(err))
}

func (w *watched) Close() error {
	w.timer.Stop()
	w.cancel(nil)
	return w.body.Close()
}

// unpack undoes a compression and then a tar archive, each known by its first bytes.
func unpack(download io.Reader, image osimage.Image) (io.Reader, error) {
	if image[osimage.Compression] == "none" {
		return download, nil
	}
	content, err := decompress(bufio.NewReaderSize(download, bufferSize))
	if err != nil {
		return nil, fmt.Errorf("cannot unpack the image: %w", err)
	}
	plain := bufio.NewReaderSize(content, bufferSize)
	if isTar, err := hasMagic(plain, tarMagicOffset, "ustar"); err != nil || !isTar {
		return plain, err
	}
	for archive := tar.NewReader(plain); ; {
		switch header, err := archive.Next(); {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the archive lacks the image: set its filename to that of the disk in the archive")
		case err != nil:
			return nil, fmt.Errorf("cannot unpack the image: %w", err)
		case path.Base(header.Name) == image[osimage.Filename], path.Ext(header.Name) == "."+image[osimage.Format]:
			return archive, nil
		}
	}
}

func decompress(packed *bufio.Reader) (io.Reader, error) {
	for magic, open := range map[string]func() (io.Reader, error){
		"\x1f\x8b\x08": func() (io.Reader, error) { return gzip.NewReader(packed) },
		"\xfd7zXZ\x00": func() (io.Reader, error) { return xz.NewReader(packed) },
		"BZh":          func() (io.Reader, error) { return bzip2.NewReader(packed), nil },
		// With a concurrency of one, the decoder starts no goroutine and needs no closing.
		"\x28\xb5\x2f\xfd": func() (io.Reader, error) {
			return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		},
	} {
		if found, err := hasMagic(packed, 0, magic); err != nil {
			return nil, err
		} else if found {
			return open()
		}
	}
	return packed, nil
}

func hasMagic(r *bufio.Reader, offset int, magic string) (bool, error) {
	head, err := r.Peek(offset + len(magic))
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && bytes.HasSuffix(head, []byte(magic)), err
}

// verified turns the end of the wrong content into an error.
type verified struct {
	io.Closer
	content io.Reader
	hash    hash.Hash
	wanted  string
	// size is zero if the image does not say.
	size, read int64
}

func newVerified(content io.Reader, download io.Closer, image osimage.Image) *verified {
	size, _ := strconv.ParseInt(image[osimage.Size], 10, 64) // it only spares the disk
	return &verified{Closer: download, content: content, hash: sha256.New(), wanted: image[osimage.SHA256], size: size}
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.hash.Write(p[:n])
	if v.read += int64(n); v.size > 0 && v.read > v.size {
		return 0, fmt.Errorf("the content is larger than the image's size, %d bytes: correct its size or its uri", v.size)
	}
	if errors.Is(err, io.EOF) {
		if found := hex.EncodeToString(v.hash.Sum(nil)); found != v.wanted {
			return 0, fmt.Errorf("%w: unpacked, the content has the sha256 %s. Correct the image's sha256 or its uri", ErrChecksum, found)
		}
	}
	return n, err
}
