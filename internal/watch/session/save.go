package session

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"coppice.dev/coppice/internal/watch/timeline"
)

// checkSave finds out whether a timeline can be written, and leaves an earlier one as it is.
func checkSave(path, recording string) error {
	if recording != "" && sameFile(path, recording) {
		return fmt.Errorf("%s is the recording: give --save another file, such as timeline.html", path)
	}
	_, statErr := os.Lstat(path)
	probe, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("cannot save the timeline as %s: %w\nGive --save a file in a directory that you can write to", path, errors.Unwrap(err))
	}
	if err := probe.Close(); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return os.Remove(path)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	if errFirst == nil && errSecond == nil {
		return os.SameFile(first, second)
	}
	a, errFirst = filepath.Abs(a)
	b, errSecond = filepath.Abs(b)
	return errFirst == nil && errSecond == nil && a == b
}

func save(path string, t *timeline.Timeline) error {
	var page bytes.Buffer
	err := t.Write(&page)
	if err == nil {
		err = os.WriteFile(path, page.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot save the timeline: %w", err)
	}
	return nil
}
