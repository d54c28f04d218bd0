package trace

import (
	"cmp"
	"path"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
)

// state is a phase, and the controller's words for it.
type state struct {
	phase           event.Phase
	reason, message string
}

// Object is what a trace needs of an object. It is never changed once made.
type Object struct {
	Ref
	// Image is the OS image of an infrastructure provider's machine.
	Image string

	id string
	// own is its state, as far as the object alone tells.
	own      state
	deleting bool
	// holder is the Kustomization or HelmRelease that applied it.
	holder Ref
	// clusterName is the Cluster that it is part of.
	clusterName string
	// labels are a pod's, and selector a workload's.
	labels, selector map[string]string

	// One of these is set, by its kind.
	flux       *fluxObject
	cluster    *clusterv1.Cluster
	deployment *clusterv1.MachineDeployment
	set        *clusterv1.MachineSet
	machine    *clusterv1.Machine
	whole      *unstructured.Unstructured
}

// Digest reads an object, which it may keep.
func Digest(u *unstructured.Unstructured) *Object {
	u.SetManagedFields(nil)
	o := &Object{Ref: Ref{u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()}, deleting: u.GetDeletionTimestamp() != nil}
	labels := u.GetLabels()
	o.id, o.holder = o.String(), holderOf(labels)
	o.clusterName = cmp.Or(watch.Text(u, "spec", "clusterName"), labels[clusterv1.ClusterNameLabel])
	switch kind := o.GroupKind; {
	case isFlux(kind):
		o.flux, o.own = readFlux(o.Ref, u)
	case kind == Cluster:
		o.cluster = watch.AsCluster(u)
		o.own = clusterState(u, o.cluster.Status.Conditions)
	case kind == machineDeployment:
		o.deployment = watch.AsDeployment(u)
	case kind == machineSet:
		o.set = watch.AsSet(u)
	case kind == machine:
		o.machine = watch.AsMachine(u)
		if failure := watch.Text(u, "status", "failureMessage"); failure != "" {
			o.own = state{event.Failing, watch.Text(u, "status", "failureReason"), failure}
		}
	case kind == host:
		o.whole, o.own = u, hostState(u)
	case isPool(kind), kind == addressClaim, kind == watch.MetalDataKind.GroupKind():
		o.whole, o.own = u, genericState(u)
	case kind == metalMachine:
		o.whole, o.own, o.Image = u, genericState(u), imageOf(u)
	case kind == pod:
		o.labels, o.own = labels, podState(u)
	default:
		o.own, o.Image = genericState(u), imageOf(u)
		o.selector, _, _ = unstructured.NestedStringMap(u.Object, "spec", "selector", "matchLabels")
	}
	return o
}

// Wrapped reports whether it is a HelmRelease that the Kustomization of the same name applies, as in Sylva's units and coppice's.
func (o *Object) Wrapped() bool {
	return o.GroupKind == HelmRelease && o.holder == Ref{Kustomization, o.Namespace, o.Name}
}

func holderOf(labels map[string]string) Ref {
	// A chart may copy the labels of its HelmRelease, but a Kustomization has no cause to set Helm's.
	for _, kind := range []Ref{{GroupKind: HelmRelease}, {GroupKind: Kustomization}} {
		if name := labels[kind.Group+"/name"]; name != "" && labels[kind.Group+"/namespace"] != "" {
			return Ref{kind.GroupKind, labels[kind.Group+"/namespace"], name}
		}
	}
	return Ref{}
}

// genericState judges an object as Flux's health checks do.
func genericState(u *unstructured.Unstructured) state {
	result, err := kstatus.Compute(u)
	switch {
	case err != nil:
		return state{event.Working, "", "its status cannot be understood"}
	case result.Status == kstatus.CurrentStatus:
		return state{phase: event.Ready}
	case result.Status == kstatus.FailedStatus:
		return state{event.Failing, "", result.Message}
	case result.Status == kstatus.TerminatingStatus:
		return state{phase: event.Deleting}
	}
	return state{event.Working, "", result.Message}
}

func podState(u *unstructured.Unstructured) state {
	if c := watch.Condition(u, "PodScheduled"); c.Status == metav1.ConditionFalse {
		return state{event.Failing, c.Reason, c.Message}
	}
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} {
		for _, container := range watch.Parts(u, "status", list) {
			switch reason := watch.Text(container, "state", "waiting", "reason"); reason {
			case "", "ContainerCreating", "PodInitializing":
			default:
				return state{event.Failing, reason, watch.Text(container, "state", "waiting", "message")}
			}
		}
	}
	return genericState(u)
}

func hostState(u *unstructured.Unstructured) state {
	switch h, _ := watch.AsHost(u); {
	case h.Error != "":
		return state{event.Failing, h.State, h.Error}
	case h.State == watch.HostProvisioned, h.State == "available":
		return state{phase: event.Ready}
	default:
		return state{event.Working, "", h.String()}
	}
}

// imageOf knows the machines of Metal3, OpenStack, Docker and vSphere.
func imageOf(u *unstructured.Unstructured) string {
	spec := watch.Part(u, "spec")
	if url, _, _ := strings.Cut(watch.Text(spec, "image", "url"), "?"); url != "" {
		name := path.Base(url)
		if sum := watch.Text(spec, "image", "checksum"); len(sum) >= 32 && !strings.Contains(sum, "/") {
			name += "@" + sum[:8]
		}
		return name
	}
	return cmp.Or(watch.Text(spec, "image", "filter", "name"), watch.Text(spec, "image", "id"), watch.Text(spec, "image"),
		watch.Text(spec, "backend", "docker", "customImage"), watch.Text(spec, "customImage"), watch.Text(spec, "template"))
}
