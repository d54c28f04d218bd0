package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/lease"
	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/follow"
)

// Host provides what a bootstrap needs before any cluster exists.
type Host interface {
	// FindBootstrap returns the bootstrap cluster, or nil if there is none.
	FindBootstrap(ctx context.Context) (*rest.Config, error)
	CreateBootstrap(ctx context.Context) (*rest.Config, error)
	DeleteBootstrap(ctx context.Context) error
	// Registry returns where releases go, having started it if it is the host's own.
	Registry(ctx context.Context) (*registry.Registry, error)
	// Mirror says where this machine gets a third party's artifact.
	Mirror(ctx context.Context, source registry.Source) (registry.Source, error)
	// Route makes the kubeconfig that Cluster API wrote for a cluster work from this machine.
	Route(ctx context.Context, cluster string, kubeconfig []byte) ([]byte, error)
}

// Gate may refuse a release before it is delivered to the cluster that holds, or
// is about to hold, its Cluster object.
type Gate func(ctx context.Context, holder client.Client, r *release.Release) (Approval, error)

// BootstrapOptions describes a bootstrap.
type BootstrapOptions struct {
	Host Host
	// Site tells this site from others that use the same host and cluster name.
	Site string
	// Bootstrap and Management are the management cluster's releases in those contexts.
	Bootstrap, Management *release.Release
	// Salted returns the releases to deliver in their place, with the salt that these clusters keep. It may be nil.
	Salted func(ctx context.Context, holders ...client.Client) (bootstrap, management *release.Release, err error)
	// KubeconfigPath is where the new cluster's kubeconfig is saved, and where a rerun looks for it.
	KubeconfigPath string
	Gate           Gate
	Safeguards
	// Exclusive takes the Leases that keep other commands away meanwhile.
	Exclusive bool
	// Timeout bounds the whole bootstrap. Zero means no limit.
	Timeout  time.Duration
	Progress *progress.Reporter
	// Events gets the state of units and machines meanwhile. It may be nil.
	Events follow.Sink
}

// ErrBootstrapped says that Bootstrap had nothing to do but see to the guard.
var ErrBootstrapped = errors.New("the management cluster is already bootstrapped")

// bootstrap is what a run has learnt so far.
type bootstrap struct {
	BootstrapOptions
	flux     *fluxInstall
	registry *registry.Registry
	// source is the bootstrap cluster and target the management cluster. Each is nil until it is found or made.
	source, target             client.Client
	sourceConfig, targetConfig *rest.Config
	// pivoting is set when an earlier run began the pivot.
	pivoting bool
	record   *pivot.Record
	// abort ends the run, and releaseSource gives up the bootstrap cluster's Lease.
	abort         context.CancelCauseFunc
	releaseSource func()
}

type step struct {
	title  string
	needed bool
	run    func(context.Context) error
}

// Bootstrap creates the management cluster from a temporary one, and makes it
// manage itself. Wherever it is interrupted, calling it again finishes the job.
func Bootstrap(ctx context.Context, opts BootstrapOptions) error {
	ctx, cancel := watch.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	flux, err := readFluxUnit(opts.Bootstrap)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	b := &bootstrap{BootstrapOptions: opts, flux: flux, abort: abort, releaseSource: func() {}}
	defer func() { b.releaseSource() }()
	if err := b.observe(ctx); errors.Is(err, ErrBootstrapped) {
		return cmp.Or(guard.Ensure(ctx, b.target, b.Progress), err)
	} else if err != nil {
		return err
	}
	unfinished := b.record == nil || b.record.Phase != pivot.Finished
	steps := []step{
		{"Checking the registry", unfinished, b.checkRegistry},
		{"Creating the bootstrap cluster", !b.pivoting && b.source == nil, b.createSource},
		{"Installing Flux on the bootstrap cluster", !b.pivoting, b.salted(b.installFlux)},
		{"Creating the management cluster", !b.pivoting, b.createTarget},
		{"Installing the providers on the management cluster", !b.pivoting, b.salted(b.prepareTarget)},
		{"Moving the Cluster API objects", unfinished, b.move},
		{"Handing the cluster over to its own Flux", unfinished, b.salted(b.handOver)},
		{"Deleting the bootstrap cluster", !b.pivoting || b.source != nil, b.deleteSource},
	}
	for _, s := range steps {
		if !s.needed {
			continue
		}
		b.Progress.Step("%s", s.title)
		if err := s.run(ctx); err != nil {
			return fmt.Errorf("bootstrap stopped while %s: %w\n%s", strings.ToLower(s.title[:1])+s.title[1:], err, b.advice())
		}
	}
	return nil
}

// salted gives a step releases whose Secrets have their real names.
func (b *bootstrap) salted(run func(context.Context) error) func(context.Context) error {
	if b.Salted == nil {
		return run
	}
	return func(ctx context.Context) (err error) {
		holders := slices.DeleteFunc([]client.Client{b.source, b.target}, func(c client.Client) bool { return c == nil })
		if b.Bootstrap, b.Management, err = b.Salted(ctx, holders...); err != nil {
			return err
		}
		if b.flux, err = readFluxUnit(b.Bootstrap); err != nil {
			return err
		}
		return run(ctx)
	}
}

func (b *bootstrap) advice() string {
	if b.source == nil {
		return "Run the same command to continue."
	}
	return "Keep the bootstrap cluster. Run the same command to continue."
}

func (b *bootstrap) checkRegistry(ctx context.Context) (err error) {
	if b.registry, err = b.Host.Registry(ctx); err != nil {
		return err
	}
	return b.registry.Accepts(ctx, b.Management, b.Bootstrap)
}

func (b *bootstrap) createSource(ctx context.Context) error {
	config, err := b.Host.CreateBootstrap(ctx)
	if err != nil {
		return err
	}
	return b.claimSource(ctx, config)
}

// createTarget delivers the bootstrap release, which makes the machines and gives them a network and Flux.
func (b *bootstrap) createTarget(ctx context.Context) error {
	d, err := newDelivery(b.source, b.registry, b.Bootstrap, b.Progress)
	if err != nil {
		return err
	}
	d.kubeconfig = b.routedKubeconfig
	if err := b.runGated(ctx, d, b.sourceConfig); err != nil {
		return err
	}
	_, kubeconfig, err := reach(ctx, b.Progress, b.routedKubeconfig)
	if err != nil {
		return err
	}
	if err := b.retry(ctx, b.keepKubeconfig); err != nil {
		return err
	}
	return b.adoptTarget(kubeconfig)
}

func (b *bootstrap) routedKubeconfig(ctx context.Context) ([]byte, error) {
	kubeconfig, err := clusterKubeconfig(ctx, b.source, b.Bootstrap)
	if err != nil {
		return nil, err
	}
	return b.Host.Route(ctx, b.Bootstrap.Cluster, kubeconfig)
}

// prepareTarget delivers the management release without its cluster unit, which would describe the machines a second time.
func (b *bootstrap) prepareTarget(ctx context.Context) error {
	d, err := newDelivery(b.target, b.registry, b.Management, b.Progress)
	if err != nil {
		return err
	}
	d.holdBack(release.ClusterUnit)
	if d.approval, err = b.Gate(ctx, d.api, d.release); err != nil {
		return err
	}
	return d.consented(ctx, func() error { return d.runShown(ctx, b.targetConfig, b.Events) })
}

func (b *bootstrap) move(ctx context.Context) (err error) {
	// The new cluster's controllers are guarded before they see a machine.
	if err := guard.Ensure(ctx, b.target, b.Progress); err != nil {
		return err
	}
	b.record, err = pivot.Move(ctx, pivot.Options{Source: b.source, Target: b.target, Cluster: clusterKey(b.Management), Progress: b.Progress})
	return err
}

// handOver delivers the whole management release, once the controllers have rebuilt the status that a move drops.
func (b *bootstrap) handOver(ctx context.Context) error {
	giveUp, err := b.takeLease(ctx, b.target, lease.Options{Key: client.ObjectKey{Namespace: b.Management.Namespace, Name: lease.Name}})
	if err != nil {
		return err
	}
	defer giveUp()
	d, err := newDelivery(b.target, b.registry, b.Management, b.Progress)
	if err != nil {
		return err
	}
	if err := watch.Until(ctx, b.Progress, func(ctx context.Context) (string, error) {
		// Once the unit is delivered, a pool may be stuck on something that this release mends.
		if units, err := d.liveUnits(ctx); err != nil || units[release.ClusterUnit] != nil {
			return "", err
		}
		cluster, pools, err := d.readCluster(ctx)
		switch {
		case err != nil:
			return "", err
		case cluster == nil:
			return "", fmt.Errorf("the management cluster no longer holds Cluster %s", clusterKey(b.Management))
		case len(guard.Holds(cluster, pools)) > 0:
			// That pool never settles by itself. The gate says why.
			return "", nil
		}
		return pools.Awaited(), nil
	}); err != nil {
		return err
	}
	if err := b.runGated(ctx, d, b.targetConfig); err != nil {
		return err
	}
	if err := b.retry(ctx, b.verifyTarget); err != nil {
		return err
	}
	return b.retry(ctx, func(ctx context.Context) error { return b.record.Finish(ctx, b.target) })
}

func (b *bootstrap) verifyTarget(ctx context.Context) error {
	key := clusterKey(b.Management)
	cluster, err := watch.ReadCluster(ctx, b.target, key)
	if err != nil {
		return err
	}
	if owned, err := ownsItself(ctx, b.target, cluster); err != nil {
		return err
	} else if !owned {
		return fmt.Errorf("none of the management cluster's nodes is a machine of its Cluster %s", key)
	}
	gone := slices.DeleteFunc(b.record.Machines(), func(name string) bool {
		return slices.ContainsFunc(cluster.Machines, func(m clusterv1.Machine) bool { return m.Name == name })
	})
	if len(gone) > 0 {
		b.Progress.Note("warning: replaced or deleted since the move: %s", watch.Plural("machine", gone))
	} else {
		b.Progress.Note("%s, none replaced", cluster.Pools().Machines())
	}
	return nil
}

func (b *bootstrap) deleteSource(ctx context.Context) error {
	if err := b.retry(ctx, func(ctx context.Context) error {
		cluster, err := watch.ReadCluster(ctx, b.source, clusterKey(b.Bootstrap))
		if cluster != nil {
			return fmt.Errorf("it holds Cluster %s again, which may have made machines: look at them, then delete it yourself", clusterKey(b.Bootstrap))
		}
		return err
	}); err != nil {
		return err
	}
	b.releaseSource()
	return b.Host.DeleteBootstrap(ctx)
}

// runGated delivers a release that describes machines, and removes what an edit since an earlier run took out.
func (b *bootstrap) runGated(ctx context.Context, d *delivery, holder *rest.Config) (err error) {
	if err := watch.Until(ctx, b.Progress, d.hold); err != nil {
		return err
	}
	if d.approval, err = b.Gate(ctx, d.api, d.release); err != nil {
		return err
	}
	return d.consented(ctx, func() error {
		if err := d.runShown(ctx, holder, b.Events); err != nil {
			return err
		}
		return d.prune(ctx)
	})
}

func (b *bootstrap) retry(ctx context.Context, operation func(context.Context) error) error {
	return watch.Retry(ctx, b.Progress, operation)
}
