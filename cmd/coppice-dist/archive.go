package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"path"
	"slices"
	"strings"
	"time"
)

// file is one entry of an archive.
type file struct {
	name       string
	content    []byte
	executable bool
}

// archive returns the files under one directory, with nothing of the machine or the hour that made them.
func archive(dir string, files []file, date time.Time) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	entries := tar.NewWriter(compressed)
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) }) {
		header := &tar.Header{Name: path.Join(dir, f.name), Size: int64(len(f.content)), Mode: 0o644, ModTime: date}
		if f.executable {
			header.Mode = 0o755
		}
		if err := entries.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := entries.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(entries.Close(), compressed.Close())
	return out.Bytes(), err
}
