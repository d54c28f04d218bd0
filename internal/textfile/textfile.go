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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes of a file of values or settings.
const MaxSize = 8 << 20

// TooLargeError is the error for content of more bytes than this.
type TooLargeError int

func (e TooLargeError) Error() string { return fmt.Sprintf("it is larger than %d MiB", e>>20) }

// EncodingError is the error for bytes that are not text.
type EncodingError struct {
	// Line is where the first of them is.
	Line int
}

func (e *EncodingError) Error() string {
	return fmt.Sprintf("line %d is not UTF-8. Save it as UTF-8", e.Line)
}

// Read returns a file that the user named, of at most `most` bytes, as UTF-8 without
// a byte order mark. It may be a pipe, as a shell's <(…) is.
func Read(name string, most int) ([]byte, error) { return decode(ReadBytes(name, most)) }

// ReadRegular is Read for a file that was found in a directory, where a pipe or a device is a mistake.
func ReadRegular(name string, most int) ([]byte, error) { return decode(ReadRegularBytes(name, most)) }

// ReadAll is Read for a stream.
func ReadAll(r io.Reader, most int) ([]byte, error) { return decode(ReadAllBytes(r, most)) }

func decode(content []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), content)
	if err != nil {
		return nil, &EncodingError{Line: 1 + bytes.Count(text, []byte("\n"))}
	}
	return text, nil
}

// ReadBytes is Read for what need not be text.
func ReadBytes(name string, most int) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, bare(err)
	}
	defer f.Close()
	return ReadAllBytes(f, most)
}

// ReadRegularBytes is ReadRegular for what need not be text.
func ReadRegularBytes(name string, most int) ([]byte, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, errors.New("it is a pipe, a socket or a device, and no file")
	}
	return ReadBytes(name, most)
}

// ReadAllBytes is ReadAll for what need not be text.
func ReadAllBytes(r io.Reader, most int) ([]byte, error) {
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

func bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
