package fetch

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"coppice.dev/coppice/internal/osimage"
)

const (
	bufferSize = 256 << 10
	// largestWindow is what zstd's own decoder allows by default, and the xz library too.
	largestWindow  = 128 << 20
	tarMagicOffset = 257
	// What an archive may hold before the image.
	maxOtherEntries = 10_000
	maxOtherSize    = 4 << 30
)

// unpack undoes a compression and then a tar archive, each known by its first
// bytes. It writes nothing, so the names in an archive lead nowhere.
func unpack(download io.Reader, image osimage.Image, size size) (io.Reader, error) {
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
	return findDisk(plain, image, size)
}

func findDisk(content io.Reader, image osimage.Image, size size) (io.Reader, error) {
	others := &io.LimitedReader{R: content, N: maxOtherSize}
	archive := tar.NewReader(others)
	for range maxOtherEntries + 1 {
		header, err := archive.Next()
		if others.N == 0 {
			break
		} else if errors.Is(err, io.EOF) {
			return nil, errors.New("the archive lacks the image: set its filename to that of the disk in the archive")
		} else if err != nil {
			return nil, fmt.Errorf("cannot unpack the image: %w", err)
		}
		if isDisk(header, image, size) {
			others.N = maxSize + maxOtherSize
			return archive, size.admit(header.Size)
		} else if header.Size > others.N {
			break
		}
	}
	return nil, fmt.Errorf("the archive holds more than %d GiB or %d entries before the image, which is the limit: pack the disk by itself", maxOtherSize>>30, maxOtherEntries)
}

func isDisk(header *tar.Header, image osimage.Image, size size) bool {
	name := path.Base(header.Name)
	// The tar of macOS puts a file's attributes before it, as ._NAME.
	if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse || strings.HasPrefix(name, "._") {
		return false
	}
	return name == image[osimage.Filename] || path.Ext(name) == "."+image[osimage.Format] && (size == 0 || int64(size) == header.Size)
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
