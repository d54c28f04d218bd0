package cluster

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Build is a cluster being compiled, as a provider sees it.
type Build struct {
	Input
	Spec Spec

	objects, secrets []*unstructured.Unstructured
}

// Add puts objects in the cluster's unit.
func (b *Build) Add(objects ...*unstructured.Unstructured) { b.objects = append(b.objects, objects...) }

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
	labels := o.GetLabels()
	labels[release.PoolLabel] = p.Name
	o.SetLabels(labels)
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
func (b *Build) Secret(content string) SecretKey {
	const key = "content"
	secret := release.NewSecret(b.Namespace, b.Spec.Name+"-node", map[string]string{key: content})
	if !slices.ContainsFunc(b.secrets, func(s *unstructured.Unstructured) bool { return s.GetName() == secret.GetName() }) {
		b.secrets = append(b.secrets, secret)
	}
	return SecretKey{Name: secret.GetName(), Key: key}
}

// NodeDeletionSeconds returns nodeDeletionTimeout, or nil if it is not set.
func (b *Build) NodeDeletionSeconds() *int32 {
	if b.Spec.NodeDeletionTimeout == nil {
		return nil
	}
	return new(int32(b.Spec.NodeDeletionTimeout.Seconds()))
}

// Reference refers to an object as Cluster API does.
func Reference(o *unstructured.Unstructured) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: o.GroupVersionKind().Group, Kind: o.GetKind(), Name: o.GetName()}
}

// Place is a value of the cluster's, for saying what is wrong with it.
type Place struct {
	// Node is nil if the value is not set.
	Node   *values.Node
	build  *Build
	path   values.Path
	parent *Place
}

// Root is the place of cluster: itself.
func (b *Build) Root() Place { return Place{Node: b.Values, build: b, path: values.Path{"cluster"}} }

// At returns the place of a key below p.
func (p Place) At(keys ...string) Place {
	for _, key := range keys {
		parent := p
		p = Place{Node: p.Node.At(key), build: p.build, path: p.path.Child(key), parent: &parent}
	}
	return p
}

// Item returns the place of an item of the list at p.
func (p Place) Item(i int) Place { return p.At(values.Path{}.Index(i)...) }

// Rejectf records that the value is wrong or missing. The message follows its path.
func (p Place) Rejectf(hint, format string, args ...any) {
	problems, message := p.build.Problems, fmt.Sprintf(format, args...)
	pos := p.build.Home
	for at, found := &p, false; at != nil; at = at.parent {
		if problems.Rejected(at.Node) {
			return
		}
		if at.Node != nil && !at.Node.Pos.BuiltIn() && !found {
			pos, found = at.Node.Pos, true
		}
	}
	if p.Node != nil && p.Node.Pos == pos {
		problems.Reject(p.Node, hint, "%s %s", p.path, message)
		return
	}
	problems.Errorf(pos, hint, "%s %s", p.path, message)
}
