package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fluxcd/pkg/tar"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"coppice.dev/coppice/internal/osimage/imagetest"
)

func TestTheImageHoldsTheProgramAndTheRoots(t *testing.T) {
	registry, dir := imagetest.NewRegistry(t), t.TempDir()
	opts := options{registry: registry.Host + "/site/", arch: "amd64,arm64", roots: filepath.Join(dir, "roots.pem")}
	imagetest.Check(t, os.WriteFile(opts.roots, []byte("roots"), 0o600))
	compile := func(_ context.Context, arch string) ([]byte, error) { return []byte("program for " + arch), nil }
	pushed, err := run(t.Context(), opts, compile)
	imagetest.Check(t, err)
	if again, err := run(t.Context(), opts, compile); err != nil || again != pushed || !strings.HasPrefix(pushed, registry.Host+"/site/coppice:server-2@") {
		t.Fatalf("pushed %s, then %s, %v", pushed, again, err)
	}

	ref, err := name.ParseReference(pushed)
	imagetest.Check(t, err)
	image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	imagetest.Check(t, err)
	imagetest.Check(t, validate.Image(image))
	imagetest.Check(t, tar.Untar(mutate.Extract(image), dir, tar.WithSkipGzip()))
	imagetest.Check(t, fstest.TestFS(os.DirFS(dir), programPath, rootsPath))
	program, err := os.ReadFile(filepath.Join(dir, programPath))
	if config, _ := image.ConfigFile(); err != nil || string(program) != "program for arm64" || config.Architecture != "arm64" || config.Config.Entrypoint[0] != "/coppice" {
		t.Errorf("got %q, %+v, %v", program, config, err)
	}

	opts.registry = "https://user:hunter2@" + registry.Host
	if _, err := run(t.Context(), opts, compile); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
