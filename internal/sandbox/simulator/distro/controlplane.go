package distro

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// StartControlPlane runs the control plane provider on a cluster until ctx ends.
func (d Distribution) StartControlPlane(ctx context.Context, cluster simulator.Cluster, planes node.ControlPlanes) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		return []simulator.Loop{{
			For: simulator.Object(d.ControlPlaneKind),
			Reconcile: func(ctx context.Context, own client.Object) error {
				p := &plane{Distribution: d, cached: cached, live: cluster.Client, planes: planes, object: own.(*unstructured.Unstructured)}
				return p.reconcile(ctx)
			},
			Watches: []simulator.Watch{simulator.InNamespace(&clusterv1.Cluster{}), simulator.InNamespace(&clusterv1.Machine{})},
		}}
	})
}

// plane is one reconciliation of a control plane.
type plane struct {
	Distribution
	cached, live client.Client
	planes       node.ControlPlanes
	object       *unstructured.Unstructured
	cluster      *clusterv1.Cluster
	desired      *Desired
	// machines are its own, oldest first, and outdated are among them.
	machines, outdated []*clusterv1.Machine
	workers            int
}

func (p *plane) reconcile(ctx context.Context) (err error) {
	if p.cluster, err = simulator.Find[clusterv1.Cluster](ctx, p.cached, p.object.GetNamespace(), simulator.OwnerName(p.object, clusterv1.ClusterKind)); err != nil {
		return err
	}
	deleted := p.object.GetDeletionTimestamp() != nil
	switch {
	case deleted && (p.cluster == nil || simulator.Annotated(p.object, simulator.MovedAnnotation)):
		return simulator.SetFinalizer(ctx, p.live, p.object, p.Finalizer, false)
	case p.cluster == nil || simulator.Paused(p.cluster, p.object):
		return nil
	}
	if err := p.readMachines(ctx); err != nil {
		return err
	}
	if deleted {
		return p.remove(ctx)
	}
	if err := simulator.SetFinalizer(ctx, p.live, p.object, p.Finalizer, true); err != nil {
		return err
	}
	if p.desired, err = p.Read(p.object); err != nil {
		return err
	}
	if err := p.judgeMachines(ctx); err != nil {
		return err
	}
	observed := p.observe()
	outcome := p.act(ctx)
	if apierrors.IsConflict(outcome) {
		return outcome
	}
	// As upstream, a deletion that is refused shows in the log alone.
	if !errors.Is(outcome, errNotDeleted) {
		observed.Waiting = outcome
	}
	status := p.Status(p.object, observed)
	status["observedGeneration"] = p.object.GetGeneration()
	return cmp.Or(simulator.SetStatus(ctx, p.live, p.object, status), outcome)
}

// readMachines goes past the cache, from which a machine too many would be made.
func (p *plane) readMachines(ctx context.Context) error {
	var all clusterv1.MachineList
	if err := p.live.List(ctx, &all, client.InNamespace(p.cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: p.cluster.Name}); err != nil {
		return err
	}
	for i := range all.Items {
		if machine := &all.Items[i]; metav1.IsControlledBy(machine, p.object) {
			p.machines = append(p.machines, machine)
		} else {
			p.workers++
		}
	}
	slices.SortStableFunc(p.machines, func(a, b *clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return nil
}

// remove deletes the machines once the workers have gone. Their deletions wake the loop.
func (p *plane) remove(ctx context.Context) error {
	if len(p.machines) == 0 {
		return simulator.SetFinalizer(ctx, p.live, p.object, p.Finalizer, false)
	}
	for _, machine := range p.machines {
		if p.workers == 0 && machine.DeletionTimestamp == nil {
			if err := p.live.Delete(ctx, machine); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// judgeMachines finds the outdated machines, and makes the changes that need no new one.
func (p *plane) judgeMachines(ctx context.Context) error {
	for _, machine := range p.machines {
		current := p.isCurrent(ctx, machine)
		if !current {
			p.outdated = append(p.outdated, machine)
		}
		if machine.DeletionTimestamp != nil {
			continue
		}
		before := machine.DeepCopy()
		if p.desired.Sync(machine); !equality.Semantic.DeepEqual(before, machine) {
			if err := p.live.Patch(ctx, machine, client.MergeFrom(before)); err != nil {
				return err
			}
		}
		upToDate := simulator.Condition(clusterv1.MachineUpToDateCondition, current)
		if p.Legacy || !p.initialized() || meta.IsStatusConditionPresentAndEqual(machine.Status.Conditions, upToDate.Type, upToDate.Status) {
			continue
		}
		patch := client.MergeFromWithOptions(machine.DeepCopy(), client.MergeFromWithOptimisticLock{})
		upToDate.ObservedGeneration = machine.Generation
		meta.SetStatusCondition(&machine.Status.Conditions, upToDate)
		if err := p.live.Status().Patch(ctx, machine, patch); err != nil {
			return err
		}
	}
	return nil
}

// isCurrent gives a machine the benefit of whatever cannot be read, as both providers do.
func (p *plane) isCurrent(ctx context.Context, machine *clusterv1.Machine) bool {
	config, err := simulator.Resolve(ctx, p.cached, machine.Namespace, machine.Spec.Bootstrap.ConfigRef)
	if err != nil {
		config = nil
	}
	if !p.desired.Current(machine, config) {
		return false
	}
	infrastructure, err := simulator.Resolve(ctx, p.cached, machine.Namespace, machine.Spec.InfrastructureRef)
	if err != nil {
		return true
	}
	name, named := infrastructure.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation]
	kind, kinded := infrastructure.GetAnnotations()[clusterv1.TemplateClonedFromGroupKindAnnotation]
	return !named || !kinded || name == p.desired.Template.Name && kind == p.desired.Template.GroupKind().String()
}

func (p *plane) observe() Observed {
	o := Observed{
		Desired: p.desired.Replicas, Replicas: len(p.machines), UpToDate: len(p.machines) - len(p.outdated), RollingOut: len(p.outdated) > 0,
		Initialized: p.initialized(), Endpoint: p.cluster.Spec.ControlPlaneEndpoint,
	}
	var lowest *version.Version
	for _, machine := range p.machines {
		if meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineUpToDateCondition) {
			o.MarkedUpToDate++
		}
		if healthy(machine) {
			o.Ready++
		}
		if meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineAvailableCondition) {
			o.Available++
		}
		if v, err := version.ParseGeneric(machine.Spec.Version); err == nil && (lowest == nil || v.LessThan(lowest)) {
			lowest, o.Version = v, &machine.Spec.Version
		}
	}
	return o
}

func (p *plane) initialized() bool {
	return ptr.Deref(p.cluster.Status.Initialization.ControlPlaneInitialized, false) ||
		slices.ContainsFunc(p.machines, func(m *clusterv1.Machine) bool { return m.Spec.ProviderID != "" })
}

func healthy(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
}

// act takes one step towards the desired machines.
func (p *plane) act(ctx context.Context) error {
	if !ptr.Deref(p.cluster.Status.Initialization.InfrastructureProvisioned, false) || !p.cluster.Spec.ControlPlaneEndpoint.IsValid() {
		return simulator.Pending("waiting for the cluster's infrastructure")
	}
	if err := p.writeCredentials(ctx); err != nil {
		return err
	}
	limit := p.desired.Replicas
	if len(p.outdated) > 0 {
		if p.desired.Stuck != nil {
			return p.desired.Stuck
		}
		limit += p.desired.Surge
	}
	switch {
	case len(p.machines) < limit:
		if err := p.preflight(nil); err != nil {
			return err
		}
		return p.addMachine(ctx)
	case len(p.machines) > limit || len(p.outdated) > 0:
		leaving := p.nextToLeave()
		if err := p.preflight(leaving); err != nil {
			return err
		}
		if len(p.machines) == 1 {
			return simulator.Pending("the only machine cannot leave before another has joined: allow a surge")
		}
		return p.removeMachine(ctx, leaving)
	}
	return nil
}

// preflight is Pending while a machine is being deleted, or any but one is unhealthy.
func (p *plane) preflight(except *clusterv1.Machine) error {
	for _, machine := range p.machines {
		if machine.DeletionTimestamp != nil {
			return simulator.Pendingf("waiting for machine %s to be deleted", machine.Name)
		}
		if machine != except && !healthy(machine) {
			return simulator.Pendingf("waiting for machine %s to have a ready Node", machine.Name)
		}
	}
	return nil
}

// writeCredentials creates the cluster's authority and kubeconfig, unless they exist.
func (p *plane) writeCredentials(ctx context.Context) error {
	namespace, name := p.cluster.Namespace, p.cluster.Name
	if found, err := simulator.Find[corev1.Secret](ctx, p.live, namespace, name+"-kubeconfig"); found != nil || err != nil {
		return err
	}
	authority, err := pki.NewAuthority("kubernetes")
	if err != nil {
		return err
	}
	if err := createSecret(ctx, p.live, p.cluster, p.object, name+"-ca", map[string][]byte{corev1.TLSCertKey: authority.Cert, corev1.TLSPrivateKeyKey: authority.Key}); err != nil {
		return err
	}
	var stored corev1.Secret
	if err := simulator.Require(ctx, p.live, namespace, name+"-ca", &stored); err != nil {
		return err
	}
	authority = pki.Pair{Cert: stored.Data[corev1.TLSCertKey], Key: stored.Data[corev1.TLSPrivateKeyKey]}
	kubeconfig, err := authority.Kubeconfig(name, "https://"+p.cluster.Spec.ControlPlaneEndpoint.String())
	if err != nil {
		return err
	}
	return createSecret(ctx, p.live, p.cluster, p.object, name+"-kubeconfig", map[string][]byte{"value": kubeconfig})
}
