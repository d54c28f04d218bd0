// Package imageserver runs the real image server for the sandbox's clusters, and
// is the network through which simulated hosts reach it.
package imageserver

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
	"coppice.dev/coppice/internal/osimage/serve"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

// Image is the container image whose program this package starts.
const Image = "coppice"

const madeUpRemark = "the sandbox made up its content, since its source is not on this machine"

// madeUp is the content of an image that the sandbox may not download.
func madeUp(sha256 string) string { return "The sandbox made this up in place of " + sha256 + ".\n" }

// Network is the image servers that run. The zero value has none.
type Network struct {
	mu      sync.Mutex
	servers []*server
}

type server struct {
	api client.Client
	// address is where it really listens.
	address string
}

// Start runs a cluster's server until ctx ends, with the rights of its service account.
func (n *Network) Start(ctx context.Context, cluster simulator.Cluster, dir string) error {
	source, err := fetch.New(osimage.Access{LoopbackOnly: true})
	if err != nil {
		return err
	}
	images := store.Store(dir)
	release, err := images.Claim()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return errors.Join(err, release())
	}
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + osimage.ServerNamespace + ":" + osimage.ServerUnit
	program := serve.New(serve.Options{
		Store: images, Log: slog.With("server", osimage.ServerUnit),
		Open: func(ctx context.Context, image osimage.Image) (io.ReadCloser, error) {
			if fetch.OnLoopback(image[osimage.URI]) {
				return source.Open(ctx, image)
			}
			return io.NopCloser(strings.NewReader(madeUp(image[osimage.SHA256]))), nil
		},
		Remark: func(sha256 string) string { return remark(images, sha256) },
	})
	s := &server{api: cluster.Client, address: listener.Addr().String()}
	n.update(func() { n.servers = append(n.servers, s) })
	context.AfterFunc(ctx, func() {
		n.update(func() {
			n.servers = slices.DeleteFunc(slices.Clone(n.servers), func(other *server) bool { return other == s })
		})
	})
	go func() {
		if err := errors.Join(program.Run(ctx, serve.RunOptions{Listener: listener, Cluster: config}), release()); err != nil {
			slog.Error("an image server stopped", "error", err)
		}
	}()
	return nil
}

func (n *Network) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func remark(images store.Store, sha256 string) string {
	file, err := images.Open(sha256)
	if err != nil {
		return ""
	}
	defer file.Close()
	if head, err := io.ReadAll(io.LimitReader(file, longestMadeUp)); err != nil || string(head) != madeUp(sha256) {
		return ""
	}
	return madeUpRemark
}

// route returns where a URL leads, or nothing if no server answers there.
func (n *Network) route(ctx context.Context, target *url.URL) (*url.URL, error) {
	var servers []*server
	n.update(func() { servers = n.servers })
	var errs []error
	for _, s := range servers {
		answers, err := s.answers(ctx, target)
		if answers {
			return &url.URL{Scheme: "http", Host: s.address, Path: target.Path}, nil
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return nil, errors.Join(errs...)
}

// answers judges by the objects that would expose the server in a real cluster.
func (s *server) answers(ctx context.Context, target *url.URL) (bool, error) {
	key := client.ObjectKey{Namespace: osimage.ServerNamespace, Name: osimage.ServerUnit}
	var deployment appsv1.Deployment
	var service corev1.Service
	if err := s.api.Get(ctx, key, &deployment); err != nil {
		return false, err
	}
	if err := s.api.Get(ctx, key, &service); err != nil {
		return false, err
	}
	secure := slices.ContainsFunc(deployment.Spec.Template.Spec.Containers[0].Args, func(arg string) bool { return strings.HasPrefix(arg, "--tls-cert") })
	port := target.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[target.Scheme]
	}
	// Nothing is resolved, so any domain counts as the server's.
	_, notAddress := netip.ParseAddr(target.Hostname())
	return pods.Available(&deployment) && secure == (target.Scheme == "https") &&
		(notAddress != nil || slices.Contains(service.Spec.ExternalIPs, target.Hostname())) &&
		slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port }), nil
}
