package daemon

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/admission"
	"coppice.dev/coppice/internal/sandbox/imageserver"
	"coppice.dev/coppice/internal/sandbox/process"
	"coppice.dev/coppice/internal/sandbox/programs"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/helm"
	"coppice.dev/coppice/internal/sandbox/simulator/operator"
	"coppice.dev/coppice/internal/sandbox/simulator/orc"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
	"coppice.dev/coppice/internal/sandbox/simulator/source"
)

// images is what the Deployments of one cluster can run.
type images struct {
	daemon  *daemon
	cluster *cluster
	api     *api
}

// identity is a controller's own way into its cluster.
type identity struct {
	simulator.Cluster
	kubeconfigFile string
}

// controller starts a real or simulated controller, and returns once it is ready.
type controller func(context.Context, identity) error

// as runs a controller under a service account of its Deployment's namespace,
// so that admission can tell it from a person.
func (i images) as(serviceAccount string, start controller) pods.Program {
	return func(ctx context.Context, namespace string) error {
		access, err := i.api.access.ServiceAccount(ctx, namespace, serviceAccount)
		if err != nil {
			return err
		}
		cluster, err := simulator.Connect(access.Config)
		if err != nil {
			return err
		}
		return start(ctx, identity{Cluster: cluster, kubeconfigFile: access.KubeconfigFile})
	}
}

func (i images) programs() map[string]pods.Program {
	byImage := map[string]pods.Program{
		"source-controller":    i.as("source-controller", i.sourceController),
		"kustomize-controller": i.as("kustomize-controller", i.kustomizeController),
		"helm-controller": i.as("helm-controller", func(ctx context.Context, own identity) error {
			return helm.Start(ctx, own.Cluster, func(server string) client.Client { return i.daemon.clusterAt(server).client() })
		}),
		baremetal.Program: i.as("baremetal-operator-controller-manager", func(ctx context.Context, own identity) error {
			return baremetal.Start(ctx, own.Cluster, &i.daemon.imageServers, i.daemon.ledger, &i.daemon.servers)
		}),
		orc.Program: i.as("orc-controller-manager", func(ctx context.Context, own identity) error {
			return orc.Start(ctx, own.Cluster, i.daemon.ledger)
		}),
		// It takes on the service account that its unit brings, with that account's rights only.
		imageserver.Image: func(ctx context.Context, _ string) error {
			return i.daemon.imageServers.Start(ctx, i.api.Cluster, filepath.Join(i.api.dir, "os-images"))
		},
	}
	var providers []operator.Provider
	for _, p := range i.providers() {
		providers = append(providers, p.Provider)
		byImage[p.Manager] = i.as(p.serviceAccount(), p.start)
	}
	byImage[operator.Image] = i.as("capi-operator-manager", func(ctx context.Context, own identity) error {
		return operator.Start(ctx, own.Cluster, providers)
	})
	return byImage
}

// process runs a real controller against the cluster.
func (i images) process(ctx context.Context, own identity, name, program string, args ...string) error {
	health, err := i.daemon.ports.Next()
	if err != nil {
		return err
	}
	return i.daemon.group.Start(ctx, process.Spec{
		Name: name, Program: program, Dir: i.api.dir,
		Args:  append([]string{"--health-addr=" + health.String()}, args...),
		Env:   []string{"KUBECONFIG=" + own.kubeconfigFile, "RUNTIME_NAMESPACE=flux-system"},
		Ready: process.Probe(http.DefaultClient, "http://"+health.String()+"/readyz"),
	})
}

func fluxFlags(more ...string) []string {
	return append([]string{
		"--metrics-addr=0", "--enable-leader-election=false", "--log-encoding=console",
		"--requeue-dependency=300ms", "--min-retry-delay=200ms", "--max-retry-delay=5s",
	}, more...)
}

func (i images) sourceController(ctx context.Context, own identity) error {
	storage, err := i.daemon.ports.Next()
	if err != nil {
		return err
	}
	artifacts := filepath.Join(i.api.dir, "artifacts")
	if err := os.MkdirAll(artifacts, 0o700); err != nil {
		return err
	}
	if err := source.Start(ctx, own.Cluster, i.daemon.registry); err != nil {
		return err
	}
	return i.process(ctx, own, "source-controller", i.daemon.programs.SourceController, fluxFlags(
		"--watch-label-selector="+admission.FetchLabel,
		"--storage-path="+artifacts, "--storage-addr="+storage.String(), "--storage-adv-addr="+storage.String(),
	)...)
}

func (i images) kustomizeController(ctx context.Context, own identity) error {
	// A Kustomization keeps its worker for as long as it waits for health.
	return i.process(ctx, own, "kustomize-controller", i.daemon.programs.KustomizeController, fluxFlags("--concurrent=64", "--no-remote-bases")...)
}

func (i images) clusterAPI(ctx context.Context, own identity, component programs.Component) error {
	address, err := i.daemon.ports.Next()
	if err != nil {
		return err
	}
	certificates := filepath.Join(i.api.dir, string(component))
	if err := i.daemon.webhookPair.Save(certificates, i.daemon.webhookAuthority); err != nil {
		return err
	}
	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new("https://" + address.String() + *config.Service.Path), CABundle: i.daemon.webhookAuthority.Cert}
	}
	manifests := i.daemon.manifests[component]
	mutating, validating := manifests.Mutating.DeepCopy(), manifests.Validating.DeepCopy()
	mutating.Name, validating.Name = "capi-"+string(component), "capi-"+string(component)
	for n := range mutating.Webhooks {
		redirect(&mutating.Webhooks[n].ClientConfig)
	}
	for n := range validating.Webhooks {
		redirect(&validating.Webhooks[n].ClientConfig)
	}
	if err := simulator.Apply(ctx, i.api.Client, mutating, validating); err != nil {
		return err
	}
	return i.process(ctx, own, string(component), i.daemon.programs.ClusterAPI,
		fmt.Sprintf("--webhook-port=%d", address.Port()), "--webhook-cert-dir="+certificates, string(component))
}
