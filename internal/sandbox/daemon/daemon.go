// Package daemon puts the sandbox together: etcd, the registry, admission, and
// each cluster with the programs that it can run.
package daemon

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/admission"
	"coppice.dev/coppice/internal/sandbox/control"
	"coppice.dev/coppice/internal/sandbox/controlplane"
	"coppice.dev/coppice/internal/sandbox/imageserver"
	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/process"
	"coppice.dev/coppice/internal/sandbox/programs"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/standin"
	"coppice.dev/coppice/internal/settings"
)

type daemon struct {
	// life ends when the daemon stops. Clusters live by it, not by the request that made them.
	life      context.Context
	state     string
	programs  *programs.Set
	manifests map[programs.Component]*programs.Manifests
	group     *process.Group
	ports     process.Ports
	host      *controlplane.Host
	// imageServers are those of every cluster.
	imageServers imageserver.Network
	registry     *standin.Registry
	releases     settings.Registry
	ledger       *simulator.Ledger
	servers      baremetal.Servers

	// webhookPair, signed by webhookAuthority, serves every webhook.
	webhookAuthority, webhookPair pki.Pair
	admission                     *admissionv1.MutatingWebhookConfiguration

	// bootstrapTurn is held while the bootstrap cluster is created, looked up or deleted.
	bootstrapTurn sync.Mutex

	mu         sync.Mutex
	clusters   map[client.ObjectKey]*cluster
	management client.ObjectKey
	// realCRDs take the place of the permissive CRDs of the same names.
	realCRDs map[string]*apiextensionsv1.CustomResourceDefinition
}

// Run serves the sandbox from the directory state until ctx ends. Once it is
// ready, controlFile says how to reach it.
func Run(ctx context.Context, state, controlFile string, set *programs.Set) error {
	group, err := process.NewGroup()
	if err != nil {
		return err
	}
	defer group.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	d := &daemon{life: ctx, state: state, programs: set, group: group, ledger: simulator.NewLedger(), clusters: map[client.ObjectKey]*cluster{}}
	if err := d.loadManifests(); err != nil {
		return err
	}
	if d.host, err = controlplane.NewHost(ctx, group, &d.ports, set, filepath.Join(state, "etcd")); err != nil {
		return err
	}
	if err := d.serveReleases(); err != nil {
		return err
	}
	if err := d.serveAdmission(); err != nil {
		return err
	}
	if _, err := d.serve(nil, func(address string) (http.Handler, error) {
		return control.Publish(controlFile, address, d.operations())
	}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (d *daemon) loadManifests() error {
	d.manifests = map[programs.Component]*programs.Manifests{}
	for _, component := range []programs.Component{programs.Core, programs.KubeadmBootstrap, programs.KubeadmControlPlane, programs.Source, programs.Kustomize} {
		manifests, err := d.programs.Manifests(component)
		if err != nil {
			return err
		}
		d.manifests[component] = manifests
	}
	return nil
}

func (d *daemon) operations() control.Operations {
	return control.Operations{
		control.FindBootstrap:   func(control.Request) (string, error) { return d.findBootstrap(), nil },
		control.CreateBootstrap: func(control.Request) (string, error) { return d.createBootstrap() },
		control.DeleteBootstrap: func(control.Request) (string, error) { d.deleteBootstrap(); return "", nil },
		control.Kubeconfig:      func(r control.Request) (string, error) { return d.kubeconfig(r.Cluster) },
		control.Registry:        func(control.Request) (string, error) { return encode(d.releases) },
		control.Mirror:          func(r control.Request) (string, error) { return d.registry.Mirror(d.life, r.URL, r.Tag) },
		control.UseCRDs:         func(r control.Request) (string, error) { return "", d.useCRDs(r.Dir) },
		control.Provisionings:   func(control.Request) (string, error) { return encode(d.ledger.Counts()) },
		control.ReadDisk:        func(r control.Request) (string, error) { return d.servers.Read(r.URL, r.Device), nil },
		control.WriteDisk:       func(r control.Request) (string, error) { d.servers.Write(r.URL, r.Device, r.Content); return "", nil },
	}
}

func encode[T any](result T) (string, error) {
	encoded, err := json.Marshal(result)
	return string(encoded), err
}

func (d *daemon) useCRDs(dir string) error {
	crds, err := programs.ReadCRDs(dir)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.clusters) > 0 && !reflect.DeepEqual(crds, d.realCRDs) {
		return errors.New("the sandbox has clusters with other CRDs: run `coppice sandbox down` first")
	}
	d.realCRDs = crds
	return nil
}

func (d *daemon) realCRD(name string) *apiextensionsv1.CustomResourceDefinition {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.realCRDs[name]
}

func (d *daemon) serveAdmission() error {
	deadEnd, err := d.serve(nil, func(string) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the sandbox contacts no cluster but its own", http.StatusForbidden)
		}), nil
	})
	if err != nil {
		return err
	}
	if d.webhookAuthority, err = pki.NewAuthority("webhooks"); err != nil {
		return err
	}
	if d.webhookPair, err = d.webhookAuthority.Issue("webhook"); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(d.webhookPair.Cert, d.webhookPair.Key)
	if err != nil {
		return err
	}
	rules := admission.Rules{
		IsOwnServer: func(url string) bool { return d.clusterAt(url) != nil },
		DeadEnd:     "http://" + deadEnd, Locate: d.locate, RealCRD: d.realCRD, GitURL: d.releases.Git.URL,
	}
	_, err = d.serve(&tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}, func(address string) (http.Handler, error) {
		d.admission = rules.Configuration("https://"+address, d.webhookAuthority.Cert)
		return rules.Handler(), nil
	})
	return err
}

// serve listens on a new loopback address for as long as the daemon lives.
func (d *daemon) serve(secure *tls.Config, newHandler func(address string) (http.Handler, error)) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := listener.Addr().String()
	handler, err := newHandler(address)
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(d.life, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("a server stopped", "address", address, "error", err)
		}
	}()
	return address, nil
}
