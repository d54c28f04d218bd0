package cluster

import (
	"maps"
	"net/netip"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// MoveLabel has an object that no cluster owns moved at the pivot.
const MoveLabel = "clusterctl.cluster.x-k8s.io/move"

// Build is a cluster being compiled, as a provider sees it.
type Build struct {
	Input
	Spec Spec

	flavor           string
	objects, secrets []*unstructured.Unstructured
	// shared has the Secrets, and the objects of AddOnce, by kind and name.
	shared     map[[2]string]*unstructured.Unstructured
	served     map[*unstructured.Unstructured]servedImage
	remembered map[any]any
	// internal are the ranges of pods and services.
	internal   []netip.Prefix
	claims     []Claim
	unbootable values.Problems
}

// Once returns what compute does, and calls it once for each key in a build.
// The key's type should be the caller's own.
func Once[T any](b *Build, key any, compute func() T) T {
	result, ok := b.remembered[key].(T)
	if !ok {
		result = compute()
		b.remembered[key] = result
	}
	return result
}

// Add puts objects in the cluster's unit.
func (b *Build) Add(objects ...*unstructured.Unstructured) { b.objects = append(b.objects, objects...) }

// AddOnce is Add, for an object that several pools share.
func (b *Build) AddOnce(o *unstructured.Unstructured) { b.share(&b.objects, o) }

// share appends an object to a list, unless that has one of its kind and name. It returns the one in the list.
func (b *Build) share(list *[]*unstructured.Unstructured, o *unstructured.Unstructured) *unstructured.Unstructured {
	id := [2]string{o.GetKind(), o.GetName()}
	if b.shared[id] == nil {
		b.shared[id], *list = o, append(*list, o)
	}
	return b.shared[id]
}

// Describe adds labels and annotations to an object. Those that it has stay as they are.
func Describe(o *unstructured.Unstructured, labels, annotations map[string]string) {
	under := func(more, own map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, more)
		maps.Copy(all, own)
		return all
	}
	if len(labels) > 0 {
		o.SetLabels(under(labels, o.GetLabels()))
	}
	if len(annotations) > 0 {
		o.SetAnnotations(under(annotations, o.GetAnnotations()))
	}
}

// Object makes an object of the cluster. spec points to a struct.
func (b *Build) Object(gvk schema.GroupVersionKind, name string, spec any) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"spec": b.Fields(spec)}}
	o.SetGroupVersionKind(gvk)
	o.SetNamespace(b.Namespace)
	o.SetName(name)
	o.SetLabels(map[string]string{clusterv1.ClusterNameLabel: b.Spec.Name})
	// The unit's own spec says the same. These hold even if someone edits it.
	o.SetAnnotations(map[string]string{
		"kustomize.toolkit.fluxcd.io/prune":      "disabled",
		"kustomize.toolkit.fluxcd.io/substitute": "disabled",
	})
	return o
}

// Fields converts the struct that spec points to.
func (b *Build) Fields(spec any) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		b.Problems.Errorf(b.Home, "This is a fault in coppice: please report it.", "cannot write a %T: %v", spec, err)
	}
	return fields
}

// PoolName is the name of a pool's control plane or machine deployment.
func (b *Build) PoolName(p *Pool) string { return b.Spec.Name + "-" + p.Name }

// PoolObject makes a pool's control plane or machine deployment.
func (b *Build) PoolObject(p *Pool, gvk schema.GroupVersionKind, spec any) *unstructured.Unstructured {
	o := b.Object(gvk, b.PoolName(p), spec)
	Describe(o, map[string]string{release.PoolLabel: p.Name}, nil)
	return o
}

// Template makes a template for a pool, named by a hash of spec. Cluster API
// compares templates by name only, so an edit under the same name would either
// be refused or never reach the machines that exist.
func (b *Build) Template(p *Pool, gvk schema.GroupVersionKind, spec any) *unstructured.Unstructured {
	o := b.PoolObject(p, gvk, spec)
	o.SetName(o.GetName() + "-" + release.Hash(o.Object["spec"]))
	o.Object["spec"] = map[string]any{"template": map[string]any{"spec": o.Object["spec"]}}
	return o
}

// Secret puts content in a Secret whose name changes with it, so that the
// machines that refer to it are replaced when it does.
func (b *Build) Secret(content string) SecretKey { return b.secret(b.Salt, content) }

func (b *Build) secret(salt release.Salt, content string) SecretKey {
	const key = "content"
	secret := salt.Secret(b.Namespace, b.Spec.Name+"-node", map[string]string{key: content})
	b.share(&b.secrets, secret)
	return SecretKey{Name: secret.GetName(), Key: key}
}

// StableSecret puts credentials in a Secret of that name, and returns the name.
// Only a controller reads them, so changing them must replace no machine.
func (b *Build) StableSecret(name string, data map[string]string) string {
	secret := b.Salt.Secret(b.Namespace, name, data)
	secret.SetName(name)
	secret.SetLabels(map[string]string{MoveLabel: ""})
	if !reflect.DeepEqual(b.share(&b.secrets, secret), secret) {
		b.Root().Rejectf("Give each a name of its own.", "puts different credentials in one Secret, %s", name)
	}
	return name
}

// Reference refers to an object as Cluster API does.
func Reference(o *unstructured.Unstructured) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: o.GroupVersionKind().Group, Kind: o.GetKind(), Name: o.GetName()}
}
