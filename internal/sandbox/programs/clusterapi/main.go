//go:build ignore

// Command cluster-api runs one of Cluster API's managers for the sandbox, with
// the upstream reconcilers and webhooks. The upstream commands cannot keep
// their webhooks on loopback, nor shorten their waits.
//
// It is built in the module pins/controllers.mod, not in coppice's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	addonsv1beta1 "sigs.k8s.io/cluster-api/api/addons/v1beta1"
	addonsv1 "sigs.k8s.io/cluster-api/api/addons/v1beta2"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1beta1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1alpha1 "sigs.k8s.io/cluster-api/api/ipam/v1alpha1"
	ipamv1beta1 "sigs.k8s.io/cluster-api/api/ipam/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	runtimev1alpha1 "sigs.k8s.io/cluster-api/api/runtime/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// Upstream's defaults, except for the rate of requests.
const (
	syncPeriod            = 10 * time.Minute
	connectionGracePeriod = 50 * time.Second
	conditionsGracePeriod = 5 * time.Minute
	qps, burst            = 500, 1000
)

// component is what differs between the managers.
type component struct {
	cache        cache.Options
	client       client.Options
	remoteCache  clustercache.CacheOptions
	remoteClient clustercache.ClientOptions
	setup        func(context.Context, manager) error
}

// manager is a controller manager with what every component builds on.
type manager struct {
	ctrl.Manager
	secrets  client.Client
	clusters clustercache.ClusterCache
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	port := flag.Int("webhook-port", 0, "port of the webhooks")
	certDir := flag.String("webhook-cert-dir", "", "directory of tls.crt and tls.key")
	health := flag.String("health-addr", "", "address of /readyz")
	flag.Parse()
	newComponent, ok := map[string]func(*runtime.Scheme) component{
		"core": core, "kubeadm-bootstrap": kubeadmBootstrap, "kubeadm-control-plane": kubeadmControlPlane,
	}[flag.Arg(0)]
	if !ok {
		return fmt.Errorf("unknown manager %q", flag.Arg(0))
	}
	ctrl.SetLogger(klog.Background())

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1.AddToScheme, clusterv1beta1.AddToScheme,
		addonsv1.AddToScheme, addonsv1beta1.AddToScheme,
		bootstrapv1.AddToScheme, bootstrapv1beta1.AddToScheme,
		controlplanev1.AddToScheme, controlplanev1beta1.AddToScheme,
		ipamv1.AddToScheme, ipamv1beta1.AddToScheme, ipamv1alpha1.AddToScheme,
		runtimev1.AddToScheme, runtimev1alpha1.AddToScheme,
	)
	if err := errors.Join(kinds.AddToScheme(scheme), feature.MutableGates.Set("ReconcilerRateLimiting=false")); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS, config.Burst = qps, burst

	c := newComponent(scheme)
	var m manager
	m.Manager, err = ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  c.cache,
		Client:                 c.client,
		HealthProbeBindAddress: *health,
		Metrics:                server.Options{BindAddress: "0"},
		WebhookServer:          webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certDir}),
	})
	if err != nil {
		return err
	}
	m.secrets, err = client.New(config, client.Options{HTTPClient: m.GetHTTPClient(), Cache: &client.CacheOptions{Reader: m.GetCache()}})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	m.clusters, err = clustercache.SetupWithManager(ctx, m.Manager,
		clustercache.Options{SecretClient: m.secrets, Cache: c.remoteCache, Client: c.remoteClient},
		controller.Options{MaxConcurrentReconciles: workers})
	if err != nil {
		return err
	}
	m.clusters.(interface{ SetConnectionCreationRetryInterval(time.Duration) }).SetConnectionCreationRetryInterval(longestWait / 2)

	if err := errors.Join(c.setup(ctx, m), m.AddReadyzCheck("webhook", m.GetWebhookServer().StartedChecker())); err != nil {
		return err
	}
	return m.Start(ctx)
}

type reconciler interface {
	SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
}

type admitter interface {
	SetupWebhookWithManager(ctrl.Manager) error
}

func (m manager) add(ctx context.Context, reconcilers []reconciler, admitters ...admitter) error {
	var errs []error
	for _, r := range reconcilers {
		errs = append(errs, r.SetupWithManager(ctx, m.Manager, impatient()))
	}
	for _, a := range admitters {
		errs = append(errs, a.SetupWebhookWithManager(m.Manager))
	}
	return errors.Join(errs...)
}
