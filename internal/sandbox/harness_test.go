package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// TestMain lets the test binary be the daemon that Up starts.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{"sandbox", "serve"}) {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := Serve(ctx, os.Getenv(homeVariable)); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a sandbox whose home is too long a path for a Unix socket.
func open(t *testing.T) *Sandbox {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the sandbox's programs")
	}
	s := Open(filepath.Join(t.TempDir(), strings.Repeat("long ", 25)+"home"))
	t.Cleanup(func() {
		if log, _ := os.ReadFile(s.path(daemonLog)); t.Failed() {
			t.Logf("the daemon's log:\n%s", log)
		}
		check(t, s.Down(context.Background()))
	})
	return s
}

func eventually(t *testing.T, what string, holds func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		last = holds()
		return last == nil, nil
	}) != nil {
		t.Fatalf("gave up waiting for %s: %v", what, last)
	}
	t.Log(what)
}

type cluster struct {
	client.Client
	t *testing.T
}

func connect(t *testing.T, s *Sandbox, name string) cluster {
	t.Helper()
	var kubeconfig []byte
	eventually(t, "the API server of cluster "+name, func() (err error) {
		kubeconfig, err = s.Kubeconfig(t.Context(), name)
		return err
	})
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	check(t, err)
	config.QPS = -1
	c, err := simulator.NewClient(config)
	check(t, err)
	return cluster{c, t}
}

func (c cluster) tryApply(manifests []byte) error {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifests), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := simulator.Apply(c.t.Context(), c, object); err != nil {
			return err
		}
	}
}

// apply applies a file of testdata, with pairs of old and new text replaced.
func (c cluster) apply(file string, replacements ...string) {
	c.t.Helper()
	manifests := edited(c.t, file, replacements...)
	eventually(c.t, file+" to be accepted", func() error { return c.tryApply(manifests) })
}

func edited(t *testing.T, file string, replacements ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", file))
	check(t, err)
	return []byte(strings.NewReplacer(replacements...).Replace(string(content)))
}

func (c cluster) installFlux(s *Sandbox) {
	c.t.Helper()
	url, err := s.Mirror(c.t.Context(), "oci://registry.example.invalid/fluxcd/flux-manifests", "v2.9.4")
	check(c.t, err)
	ref, err := name.ParseReference(strings.TrimPrefix(url, "oci://") + ":v2.9.4")
	check(c.t, err)
	image, err := remote.Image(ref)
	check(c.t, err)
	layers, err := image.Layers()
	check(c.t, err)
	layer, err := layers[0].Compressed()
	check(c.t, err)
	defer layer.Close()
	unzipped, err := gzip.NewReader(layer)
	check(c.t, err)
	files := tar.NewReader(unzipped)
	_, err = files.Next()
	check(c.t, err)
	manifests, err := io.ReadAll(files)
	check(c.t, err)
	check(c.t, c.tryApply(manifests))
}

// awaitStatus waits until an object in the default namespace has text in its
// status, or is Ready if text is empty. kind is written Kind.version.group.
func (c cluster) awaitStatus(kind, name, text string) {
	c.t.Helper()
	gvk, _ := schema.ParseKindArg(kind)
	eventually(c.t, fmt.Sprintf("%s %s to be %s", gvk.Kind, name, cmp.Or(text, "ready")), func() error {
		object := simulator.Object(*gvk)
		if err := c.Get(c.t.Context(), client.ObjectKey{Namespace: "default", Name: name}, object); err != nil {
			return err
		}
		status := fmt.Sprint(object.Object["status"])
		if simulator.IsReady(object) != (text == "") || !strings.Contains(status, text) {
			return errors.New(status)
		}
		return nil
	})
}
