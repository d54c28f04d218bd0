package plan

import (
	"cmp"
	"maps"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// contents is what a release puts on its clusters, under the names that it has there.
type contents struct {
	release *release.Release
	// kustomizations and objects are by unit.
	kustomizations map[string]*unstructured.Unstructured
	objects        map[string][]Located
	secrets        []Located
	// held has each object and Secret, under the name that it has and also without a namespace:
	// kustomize gives one to every kind that it does not know, and the API server drops it again.
	held map[Ref][]holding
}

type holding struct {
	unit   string
	object *unstructured.Unstructured
}

// finder returns an object of the management cluster, or nil.
type finder func(Ref) (*unstructured.Unstructured, error)

func emptyContents(r *release.Release) *contents {
	return &contents{release: r, kustomizations: map[string]*unstructured.Unstructured{}, objects: map[string][]Located{}, held: map[Ref][]holding{}}
}

// contentsOf builds a release's units. Beside an error, it has a unit that cannot be built as it is written.
func contentsOf(r *release.Release, outside finder) (c *contents, failure error) {
	c = emptyContents(r)
	for _, u := range r.Units {
		for _, s := range u.Secrets {
			secret := Located{Unstructured: s.Object}
			if s.Remote {
				secret.Remote = Described(r.Namespace, r.Cluster)
			}
			c.secrets = append(c.secrets, secret)
			c.hold(u.Name, secret)
		}
	}
	for _, u := range r.Units {
		kustomization, err := r.Kustomization(u, "release")
		if err != nil {
			return c, err
		}
		c.kustomizations[u.Name] = kustomization
		objects, err := c.build(u, outside)
		if err != nil {
			objects, failure = u.Objects, cmp.Or(failure, err)
		}
		c.add(u.Name, objects)
	}
	return c, failure
}

// add records a unit's objects, on the cluster that its Kustomization leads to.
func (c *contents) add(unit string, objects []*unstructured.Unstructured) {
	remote := remoteOf(c.release, c.kustomizations[unit])
	for _, o := range objects {
		c.objects[unit] = append(c.objects[unit], Located{o, remote})
		c.hold(unit, Located{o, remote})
	}
}

func (c *contents) build(u release.Unit, outside finder) ([]*unstructured.Unstructured, error) {
	if u.Spec.PostBuild == nil {
		return u.Build(nil)
	}
	variables := map[string]string{}
	for _, from := range u.Spec.PostBuild.SubstituteFrom {
		ref := Ref{Kind: from.Kind, Namespace: c.release.Namespace, Name: from.Name}
		source := c.find(ref)
		if source == nil && outside != nil {
			var err error
			if source, err = outside(ref); err != nil {
				return nil, err
			}
		}
		maps.Copy(variables, dataOf(source))
	}
	return u.Build(variables)
}

func (c *contents) hold(unit string, o Located) {
	ref := o.Ref()
	c.held[ref] = append(c.held[ref], holding{unit, o.Unstructured})
	if ref.Namespace != "" {
		ref.Namespace = ""
		c.held[ref] = append(c.held[ref], holding{unit, o.Unstructured})
	}
}

func (c *contents) find(ref Ref) *unstructured.Unstructured {
	if found := c.held[ref]; len(found) > 0 {
		return found[0].object
	}
	return nil
}

func (c *contents) unitOf(ref Ref) string {
	if found := c.held[ref]; len(found) > 0 {
		return found[0].unit
	}
	return ""
}

// inUnit returns an object that Flux applies for a unit, or nil.
func (c *contents) inUnit(unit string, ref Ref) *unstructured.Unstructured {
	for _, h := range c.held[ref] {
		if h.unit == unit {
			return h.object
		}
	}
	return nil
}

// Described returns the Remote of the objects on a cluster that Cluster API runs.
func Described(namespace, cluster string) string { return namespace + "/" + cluster + "-kubeconfig" }

// remoteOf returns the Remote of what a Kustomization or a HelmRelease of a release applies.
func remoteOf(r *release.Release, installer *unstructured.Unstructured) string {
	config := release.Map(installer.Object, "spec", "kubeConfig")
	if config == nil {
		return ""
	}
	name := cmp.Or(release.Text(config, "secretRef", "name"), release.Text(config, "configMapRef", "name"))
	remote := path.Join(installer.GetNamespace(), name)
	if r.Context == release.Management && remote == Described(r.Namespace, r.Cluster) {
		return ""
	}
	if key := release.Text(config, "secretRef", "key"); key != "" && key != "value" {
		return remote + "/" + key
	}
	return remote
}
