package cluster

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Pool is the control plane or one machine deployment, with all that it inherits.
type Pool struct {
	Name     string
	Spec     PoolSpec
	Replicas int32
	Strategy Strategy
	// Place is where the pool's merged values are.
	Place           Place
	Node            Node
	MinReadySeconds *int32
	// FailureDomain is for the infrastructure provider to set.
	FailureDomain string

	// layers are the places that the pool is merged from, lowest first.
	layers []Place
}

// Strategy is how a pool's machines are replaced.
type Strategy struct {
	Type                     string
	MaxSurge, MaxUnavailable *intstr.IntOrString
}

// IsControlPlane reports whether the pool is the control plane.
func (p *Pool) IsControlPlane() bool { return p.Name == release.ControlPlanePool }

// SetKubeletArg gives the kubelet an argument that a provider needs, whatever the values say.
func (p *Pool) SetKubeletArg(name, value string) {
	if own, set := p.Node.KubeletArgs[name]; set && own != value {
		p.Origin("kubelet_extra_args", name).Warnf("Remove it.", "is ignored: the cluster's providers need another value")
	}
	p.Node.KubeletArgs[name] = value
}

// level returns the index of the highest layer that gives a value, or -1 if it comes to nothing.
func (p *Pool) level(keys ...string) int {
	if n := p.Place.Node.At(keys...); n.AsText() == "" && len(n.Keys()) == 0 {
		return -1
	}
	return p.highest(keys)
}

func (p *Pool) highest(keys []string) int {
	for i, layer := range slices.Backward(p.layers) {
		if layer.Node.At(keys...) != nil {
			return i
		}
	}
	return -1
}

// Origin is Place.At, but under the path at which the user wrote the value:
// a mistake that several pools inherit is then named once, and where it is.
func (p *Pool) Origin(keys ...string) Place {
	merged := p.Place.At(keys...)
	i := p.highest(keys)
	if i < 0 {
		return merged
	}
	at := p.layers[i].At(keys...)
	at.Node = merged.Node
	return at
}

// hosts lays each bare-metal host over baremetal_host_default.
func (b *Build) hosts() {
	for name := range b.Spec.Hosts {
		var host Host
		decodeAgain(b.HostPlace(name).Node, &host)
		b.Spec.Hosts[name] = host
	}
}

// decodeAgain decodes a merge of values that have each been decoded, and judged, by themselves.
func decodeAgain(n *values.Node, target any) {
	skip := func(values.Path, *values.Node) (bool, []string) { return true, nil }
	values.Decoder{Problems: &values.Problems{}, Unknown: skip}.Decode(nil, n, target)
}

// pools returns the control plane, then the machine deployments by name.
func (b *Build) pools() []*Pool {
	root := b.Root()
	var controlPlane ControlPlaneSpec
	place := b.inherit(root.At("control_plane"), nil, &controlPlane)
	pools := []*Pool{{
		Name: release.ControlPlanePool, Spec: controlPlane.PoolSpec, Replicas: b.Spec.ControlPlaneReplicas, Place: place,
		layers:   []Place{root, root.At("control_plane")},
		Strategy: Strategy{Type: controlPlane.Strategy.Type, MaxSurge: controlPlane.Strategy.RollingUpdate.MaxSurge},
	}}
	for _, name := range root.At("machine_deployments").Node.AllKeys() {
		at := root.At("machine_deployments", name)
		if at.Node.Absent() {
			continue
		}
		var worker WorkerSpec
		place := b.inherit(at, root.At("machine_deployment_default").Node, &worker)
		switch {
		case name == release.ControlPlanePool:
			at.Rejectf("Give the pool another name.", "has the control plane's name")
		case len(validation.IsDNS1123Label(name)) > 0 || len(b.Spec.Name+"-"+name) > validation.DNS1123LabelMaxLength:
			at.Rejectf("Use lower-case letters, digits and dashes, and at most 62 with the cluster's name.", "cannot name a machine deployment")
		case worker.Replicas == nil:
			place.At("replicas").Rejectf("Say how many machines the pool has.", "is missing")
		case *worker.Replicas < 0:
			place.At("replicas").Rejectf("Use 0 or more.", "is negative")
		case worker.Deployment.MinReadySeconds != nil && *worker.Deployment.MinReadySeconds < 0:
			place.At("machine_deployment_spec", "minReadySeconds").Rejectf("Use 0 or more.", "is negative")
		case worker.Infrastructure != "" && worker.Infrastructure != b.Spec.Providers.Infrastructure:
			place.At("infra_provider").Rejectf("Remove it: a cluster has one infrastructure provider.", "differs from the cluster's")
		}
		strategy := worker.Deployment.Strategy
		p := &Pool{
			Name: name, Spec: worker.PoolSpec, Place: place, MinReadySeconds: worker.Deployment.MinReadySeconds,
			layers:   []Place{root, root.At("machine_deployment_default"), at},
			Strategy: Strategy{strategy.Type, strategy.RollingUpdate.MaxSurge, strategy.RollingUpdate.MaxUnavailable},
		}
		if worker.Replicas != nil {
			p.Replicas = *worker.Replicas
		}
		pools = append(pools, p)
	}
	shared := b.sharedNode()
	for _, p := range pools {
		if p.Strategy.Type == "" {
			p.Strategy.Type = "RollingUpdate"
		}
		p.Strategy.MaxSurge, p.Strategy.MaxUnavailable = asNumber(p.Strategy.MaxSurge), asNumber(p.Strategy.MaxUnavailable)
		p.Spec.Metadata.Check(p.Origin("metadata"))
		p.Node = b.node(p, shared)
	}
	return pools
}

// asNumber turns the "1" that a template gives into 1: Cluster API takes text only for a percentage.
func asNumber(count *intstr.IntOrString) *intstr.IntOrString {
	if count == nil {
		return nil
	}
	return new(intstr.Parse(strings.TrimSpace(count.String())))
}

// inherit decodes a pool over its defaults, and over what the cluster sets for all pools.
func (b *Build) inherit(pool Place, defaults *values.Node, target any) Place {
	var shared []string
	for key := range values.Fields(reflect.TypeFor[PoolSpec]()) {
		// Commands are added to the cluster's, not laid over them.
		if key != "additional_commands" {
			shared = append(shared, key)
		}
	}
	layers := slices.DeleteFunc([]*values.Node{b.Values.Pick(shared...), defaults, pool.Node}, (*values.Node).Absent)
	if !b.Problems.Rejected(pool.Node) {
		pool.Node = values.Merge(layers...)
	}
	decodeAgain(pool.Node, target)
	return pool
}
