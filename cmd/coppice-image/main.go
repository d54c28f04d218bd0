// Command coppice-image builds coppice's container image and pushes it to a
// site's registry. It needs neither Docker nor a base image.
//
//	go run ./cmd/coppice-image registry.example.net/coppice
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/transfer"
)

type options struct {
	registry, arch, roots string
	plainHTTP             bool
}

func main() {
	var opts options
	flag.StringVar(&opts.arch, "arch", "amd64,arm64", "the `architectures` of the machine that bootstraps and of the management cluster's nodes")
	flag.StringVar(&opts.roots, "roots", "", "the PEM `file` of authorities to put in the image (default: this machine's)")
	flag.BoolVar(&opts.plainHTTP, "plain-http", false, "the registry has no TLS")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./cmd/coppice-image [flags] REGISTRY\n\nREGISTRY is registry.push of the site's coppice.yaml. The push uses Docker's credentials.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if opts.registry = flag.Arg(0); flag.NArg() != 1 {
		flag.Usage()
		os.Exit(1)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	pushed, err := run(ctx, opts, compile)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(pushed)
}

// run returns the image's name, with its digest.
func run(ctx context.Context, opts options, compile func(ctx context.Context, arch string) ([]byte, error)) (string, error) {
	naming := []name.Option{name.StrictValidation}
	if opts.plainHTTP {
		naming = append(naming, name.Insecure)
	}
	tag, err := name.NewTag(strings.TrimSuffix(opts.registry, "/")+"/"+osimage.ServerImage, naming...)
	if err != nil || strings.Contains(opts.registry, "://") {
		return "", errors.New("the registry must be a host and an optional path, such as registry.example.net/coppice")
	}
	roots, err := readRoots(opts.roots)
	if err != nil {
		return "", err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for arch := range strings.SplitSeq(opts.arch, ",") {
		program, err := compile(ctx, arch)
		if err != nil {
			return "", err
		}
		image, err := assemble(arch, program, roots)
		if err != nil {
			return "", err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	access := append(transfer.RegistryOptions(ctx, transfer.ToRegistry(transfer.Base(nil))), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err := remote.WriteIndex(tag, index, access...); err != nil {
		return "", fmt.Errorf("cannot push %s: %w\nTry `docker login`, SSL_CERT_FILE for a private authority, or -plain-http", tag, err)
	}
	digest, err := index.Digest()
	return tag.String() + "@" + digest.String(), err
}

func compile(ctx context.Context, arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "coppice-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "coppice")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path, "coppice.dev/coppice/cmd/coppice")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("cannot compile coppice, which needs its source as the working directory: %w", err)
	}
	return os.ReadFile(path)
}

func readRoots(path string) ([]byte, error) {
	if path != "" {
		return os.ReadFile(path)
	}
	for _, path := range []string{"/" + rootsPath, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if roots, err := os.ReadFile(path); err == nil {
			return roots, nil
		}
	}
	return nil, errors.New("this machine has no bundle of certificate authorities in the usual places: give -roots")
}
