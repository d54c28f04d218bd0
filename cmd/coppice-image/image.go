package main

import (
	"archive/tar"
	"bytes"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	programPath = "coppice"
	// rootsPath is where Go looks first.
	rootsPath = "etc/ssl/certs/ca-certificates.crt"
)

// assemble returns an image of two files. It holds no time, so the same files give the same digest.
func assemble(arch string, program, roots []byte) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + programPath}, User: "65532:65532"},
	})
	if err != nil {
		return nil, err
	}
	rootsLayer, err := layer(rootsPath, 0o444, roots)
	if err != nil {
		return nil, err
	}
	programLayer, err := layer(programPath, 0o555, program)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, rootsLayer, programLayer)
}

// layer holds one file, and the directories above it.
func layer(name string, mode int64, content []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	w, parts := tar.NewWriter(&archive), strings.Split(name, "/")
	for i := 1; i < len(parts); i++ {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(parts[:i]...) + "/", Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := w.Write(content); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, tarball.WithCompressedCaching)
}
