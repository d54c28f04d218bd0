// Package rollout holds the rules by which Cluster API's controllers replace
// machines. It works on their objects, whatever produced them.
package rollout

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// ControlPlane is the name of the control plane among the pools.
const ControlPlane = release.ControlPlanePool

// The kinds that own machines.
const (
	kubeadmKind    = "KubeadmControlPlane"
	rke2Kind       = "RKE2ControlPlane"
	ck8sKind       = "CK8sControlPlane"
	deploymentKind = "MachineDeployment"
)

// Ref names a template.
type Ref struct{ Group, Kind, Name string }

// Pool is a control plane or a machine deployment.
type Pool struct {
	Name     string
	Owner    *unstructured.Unstructured
	Replicas int
	Version  string
	// Infrastructure and Bootstrap are its templates. A control plane has no Bootstrap.
	Infrastructure, Bootstrap Ref
	FailureDomain             string
	// Templates are those that it refers to, directly or not, as far as they are at hand.
	Templates []*unstructured.Unstructured

	strategy           string
	dataSecret         string
	surge, unavailable *intstr.IntOrString
	layout             layout
	// recipe is filled in on first use.
	recipe Recipe
}

// layout says where a kind of owner keeps things, as dotted paths.
type layout struct {
	version, infrastructure, strategy string
	// settings are what a control plane compares by content with each machine's own.
	settings []string
}

func layoutOf(kind string) (layout, bool) {
	l, ok := map[string]layout{
		deploymentKind: {"spec.template.spec.version", "spec.template.spec.infrastructureRef", "spec.rollout.strategy", nil},
		kubeadmKind:    {"spec.version", "spec.machineTemplate.spec.infrastructureRef", "spec.rollout.strategy", []string{"spec.kubeadmConfigSpec"}},
		ck8sKind:       {"spec.version", "spec.machineTemplate.infrastructureTemplate", "spec.rolloutStrategy", []string{"spec.spec"}},
		rke2Kind: {"spec.version", "spec.machineTemplate.spec.infrastructureRef", "spec.rolloutStrategy", []string{
			"spec.serverConfig", "spec.agentConfig", "spec.files", "spec.preRKE2Commands", "spec.postRKE2Commands",
			"spec.privateRegistriesConfig", "spec.gzipUserData",
		}},
	}[kind]
	return l, ok
}

// IsOwner reports whether an object is a control plane or a machine deployment.
func IsOwner(o *unstructured.Unstructured) bool {
	kind := o.GetKind()
	return kind == deploymentKind || strings.HasSuffix(kind, "ControlPlane")
}

// Pools finds the pools among a cluster's objects: the control plane, then the others by name.
func Pools(objects []*unstructured.Unstructured) []*Pool {
	templates := templatesByName(objects)
	var pools []*Pool
	for _, o := range objects {
		if IsOwner(o) {
			p := newPool(o)
			p.follow(o.Object["spec"], templates)
			pools = append(pools, p)
		}
	}
	slices.SortFunc(pools, func(a, b *Pool) int { return Compare(a.Name, b.Name) })
	return pools
}

func templatesByName(objects []*unstructured.Unstructured) map[string][]*unstructured.Unstructured {
	templates := map[string][]*unstructured.Unstructured{}
	for _, o := range objects {
		if strings.HasSuffix(o.GetKind(), "Template") {
			templates[o.GetName()] = append(templates[o.GetName()], o)
		}
	}
	return templates
}

// Compare orders the names of pools.
func Compare(a, b string) int {
	rank := func(name string) string {
		if name == ControlPlane {
			return ""
		}
		return name
	}
	return cmp.Compare(rank(a), rank(b))
}

// Find returns the pool of that name, or nil.
func Find(pools []*Pool, name string) *Pool {
	if i := slices.IndexFunc(pools, func(p *Pool) bool { return p.Name == name }); i >= 0 {
		return pools[i]
	}
	return nil
}

// PoolName returns the name of the pool that an object owns.
func PoolName(owner *unstructured.Unstructured) string {
	if owner.GetKind() != deploymentKind {
		return ControlPlane
	}
	return cmp.Or(owner.GetLabels()[release.PoolLabel], owner.GetName())
}

func newPool(o *unstructured.Unstructured) *Pool {
	l, _ := layoutOf(o.GetKind()) // Outdated reports a kind that is not known
	p := &Pool{
		Name: PoolName(o), Owner: o, Replicas: 1, layout: l,
		Version: text(o.Object, l.version), Infrastructure: ref(o.Object, l.infrastructure),
		Bootstrap:     ref(o.Object, "spec.template.spec.bootstrap.configRef"),
		FailureDomain: text(o.Object, "spec.template.spec.failureDomain"),
		dataSecret:    text(o.Object, "spec.template.spec.bootstrap.dataSecretName"),
		strategy:      text(o.Object, l.strategy+".type"),
		surge:         amount(o.Object, l.strategy+".rollingUpdate.maxSurge"),
		unavailable:   amount(o.Object, l.strategy+".rollingUpdate.maxUnavailable"),
	}
	if replicas := amount(o.Object, "spec.replicas"); replicas != nil {
		p.Replicas = replicas.IntValue()
	}
	return p
}

// follow collects the templates that a spec names. Providers refer to them in fields of their own.
func (p *Pool) follow(spec any, templates map[string][]*unstructured.Unstructured) {
	fields, _ := spec.(map[string]any)
	for key, value := range fields {
		p.follow(value, templates)
		name, _ := value.(string)
		for _, t := range templates[name] {
			if kind, ok := fields["kind"]; key == "name" && (!ok || kind == t.GetKind()) && !slices.Contains(p.Templates, t) {
				p.Templates = append(p.Templates, t)
				p.follow(t.Object["spec"], templates)
			}
		}
	}
}

// Template returns the pool's template of a kind, or nil.
func (p *Pool) Template(kind string) *unstructured.Unstructured {
	if i := slices.IndexFunc(p.Templates, func(t *unstructured.Unstructured) bool { return t.GetKind() == kind }); i >= 0 {
		return p.Templates[i]
	}
	return nil
}

// OnDelete reports whether the pool replaces a machine only when someone deletes it.
func (p *Pool) OnDelete() bool {
	return p.Name != ControlPlane && p.strategy == string(clusterv1.OnDeleteMachineDeploymentStrategyType)
}

// Pace returns how many machines a rollout adds beyond the pool's size, and how many it takes down at once.
func (p *Pool) Pace() (surge, down int) {
	scaled := func(v *intstr.IntOrString, fallback int, roundUp bool) int {
		n, err := intstr.GetScaledValueFromIntOrPercent(v, p.Replicas, roundUp)
		if err != nil {
			return fallback
		}
		return n
	}
	surge = scaled(p.surge, 1, true)
	if p.Name == ControlPlane {
		return surge, max(0, 1-surge)
	}
	if down = scaled(p.unavailable, 0, false); surge == 0 && down == 0 {
		down = 1
	}
	return surge, down
}

// Field returns what an object has at a dotted path, or nil.
func Field(o *unstructured.Unstructured, path string) any { return at(o.Object, path) }

func at(object map[string]any, path string) any {
	return release.At(object, strings.Split(path, ".")...)
}

func text(object map[string]any, path string) string {
	return release.Text(object, strings.Split(path, ".")...)
}

func amount(object map[string]any, path string) *intstr.IntOrString {
	switch v := at(object, path).(type) {
	case int64:
		return new(intstr.FromInt(int(v)))
	case string:
		return new(intstr.FromString(v))
	}
	return nil
}

func ref(object map[string]any, path string) Ref {
	fields, _ := at(object, path).(map[string]any)
	group := cmp.Or(text(fields, "apiGroup"), schema.FromAPIVersionAndKind(text(fields, "apiVersion"), "").Group)
	return Ref{Group: group, Kind: text(fields, "kind"), Name: text(fields, "name")}
}
