// Package textfile reads the files that people write, however their editor
// saved them. Its errors leave the file's name to the caller.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes of a file of values or settings.
const MaxSize = 8 << 20

// writerWait is how long a named pipe may be without a writer.
const writerWait = 5 * time.Second

// TooLargeError is the error for content of more bytes than this.
type TooLargeError int

func (e TooLargeError) Error() string { return fmt.Sprintf("it is larger than %d MiB", e>>20) }

// Read returns at most `most` bytes of a file that the user named. It may be a pipe, as a shell's <(…) is.
func Read(name string, most int) ([]byte, error) {
	f, err := open(name)
	if err != nil {
		return nil, bare(err)
	}
	defer f.Close()
	return ReadAll(f, most)
}

// ReadRegular is Read for a file that was found in a directory, where a pipe or a device is a mistake.
func ReadRegular(name string, most int) ([]byte, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, errors.New("it is a pipe, a socket or a device, and no file")
	}
	return Read(name, most)
}

// ReadAll is Read for a stream.
func ReadAll(r io.Reader, most int) ([]byte, error) {
	var content bytes.Buffer
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil {
			content.Grow(int(min(info.Size(), int64(most))) + bytes.MinRead)
		}
	}
	if _, err := content.ReadFrom(io.LimitReader(r, int64(most)+1)); err != nil {
		return nil, bare(err)
	} else if content.Len() > most {
		return nil, TooLargeError(most)
	}
	return content.Bytes(), nil
}

func open(name string) (*os.File, error) {
	if info, err := os.Stat(name); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.Open(name)
	}
	// Opening a pipe waits for a writer, and cannot be called off.
	var f *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		f, err = os.Open(name)
		opened <- err
	}()
	select {
	case err := <-opened:
		return f, err
	case <-time.After(writerWait):
		return nil, errors.New("it is a pipe that nothing writes to")
	}
}

func bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// EncodingError is the error for bytes that are no text.
type EncodingError struct {
	// Line is where the first of them is.
	Line int
}

func (e *EncodingError) Error() string {
	return "it is neither UTF-8, nor UTF-16 with a byte order mark"
}

// Decode returns content as UTF-8 without a byte order mark. Its only error is an *EncodingError.
func Decode(content []byte) ([]byte, error) {
	text := bytes.TrimPrefix(content, []byte("\ufeff"))
	if !utf8.Valid(text) {
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
			return nil, &EncodingError{Line: 1}
		}
	} else if bytes.IndexByte(text, 0) < 0 {
		return text, nil
	}
	// The decoder puts U+FFFD for what is broken.
	if at := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError }); at >= 0 {
		return nil, &EncodingError{Line: 1 + bytes.Count(text[:at], []byte("\n"))}
	}
	return text, nil
}
