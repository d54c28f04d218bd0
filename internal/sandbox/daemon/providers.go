package daemon

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/programs"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/ck8s"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/docker"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
	"coppice.dev/coppice/internal/sandbox/simulator/ipam"
	"coppice.dev/coppice/internal/sandbox/simulator/metal3"
	"coppice.dev/coppice/internal/sandbox/simulator/openstack"
	"coppice.dev/coppice/internal/sandbox/simulator/operator"
	"coppice.dev/coppice/internal/sandbox/simulator/orc"
	"coppice.dev/coppice/internal/sandbox/simulator/rke2"
)

// projects returns the content of the repositories that the providers need.
func projects() map[string][]client.Object {
	content := map[string][]client.Object{orc.Program: orc.Manifests()}
	for _, crd := range baremetal.CRDs() {
		content[baremetal.Program] = append(content[baremetal.Program], crd)
	}
	return content
}

// provider is a Cluster API provider and the program of its manager.
type provider struct {
	operator.Provider
	start controller
}

// serviceAccount is the one that the provider's own manifests give its manager.
func (p provider) serviceAccount() string {
	return strings.TrimSuffix(p.Manager, "-controller-manager") + "-manager"
}

func (i images) providers() []provider {
	planes := controlPlanes{daemon: i.daemon, manager: i.cluster.key}
	upstream := func(component programs.Component, kind, name, manager string) provider {
		return provider{
			operator.Provider{Kind: kind, Name: name, Manager: manager, CRDs: i.daemon.manifests[component].CRDs},
			func(ctx context.Context, own identity) error { return i.clusterAPI(ctx, own, component) },
		}
	}
	bootstrap := func(name, manager string, d distro.Distribution) provider {
		return provider{
			operator.Provider{Kind: operator.Bootstrap, Name: name, Manager: manager, Legacy: d.Legacy, CRDs: d.BootstrapCRDs()},
			func(ctx context.Context, own identity) error { return d.StartBootstrap(ctx, own.Cluster) },
		}
	}
	controlPlane := func(name, manager string, d distro.Distribution) provider {
		return provider{
			operator.Provider{Kind: operator.ControlPlane, Name: name, Manager: manager, Legacy: d.Legacy, CRDs: d.ControlPlaneCRDs()},
			func(ctx context.Context, own identity) error { return d.StartControlPlane(ctx, own.Cluster, planes) },
		}
	}
	infrastructure := func(p operator.Provider, start func(context.Context, simulator.Cluster, infra.ControlPlanes) error) provider {
		p.Kind = operator.Infrastructure
		return provider{p, func(ctx context.Context, own identity) error {
			return start(ctx, own.Cluster, planes)
		}}
	}
	return []provider{
		upstream(programs.Core, operator.Core, "cluster-api", "capi-controller-manager"),
		upstream(programs.KubeadmBootstrap, operator.Bootstrap, "kubeadm", "capi-kubeadm-bootstrap-controller-manager"),
		upstream(programs.KubeadmControlPlane, operator.ControlPlane, "kubeadm", "capi-kubeadm-control-plane-controller-manager"),
		bootstrap("rke2", "rke2-bootstrap-controller-manager", rke2.Distribution()),
		controlPlane("rke2", "rke2-control-plane-controller-manager", rke2.Distribution()),
		bootstrap("canonical-kubernetes", "cabpck-bootstrap-controller-manager", ck8s.Distribution()),
		controlPlane("canonical-kubernetes", "cacpck-controller-manager", ck8s.Distribution()),
		infrastructure(operator.Provider{Name: "docker", Manager: "capd-controller-manager", CRDs: docker.CRDs()}, docker.Start),
		infrastructure(operator.Provider{Name: "openstack", Manager: "capo-controller-manager", Legacy: true, CRDs: openstack.CRDs()}, openstack.Start),
		infrastructure(operator.Provider{Name: "metal3", Manager: "capm3-controller-manager", CRDs: metal3.CRDs()}, metal3.Start),
		{
			operator.Provider{Kind: operator.IPAM, Name: "metal3", Manager: "ipam-controller-manager", CRDs: ipam.CRDs()},
			func(ctx context.Context, own identity) error { return ipam.Start(ctx, own.Cluster) },
		},
	}
}
