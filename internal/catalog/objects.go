package catalog

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// mixedTargets is what is wrong with a folder that one Kustomization cannot apply.
const mixedTargets = "cannot be beside a chart or a repo in a unit that installs on another cluster"

// isNamespaced knows the common kinds. Only a cluster knows the others.
func isNamespaced(o *unstructured.Unstructured) bool {
	return slices.Contains([]string{"apps", "batch"}, o.GroupVersionKind().Group) ||
		slices.Contains([]string{"ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim", "Role", "RoleBinding", "Ingress"}, o.GetKind())
}

// checkUnique finds an object that is twice in a folder, which Flux cannot build.
func (c *Catalog) checkUnique(u *unit) {
	seen := map[[4]string]bool{}
	for _, o := range u.out.Objects {
		id := [4]string{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
		if seen[id] && len(u.Objects) > 0 {
			c.in.Problems.Errorf(u.node.Where("objects"), "Keep one of them.", "unit %s has the %s %s twice", u.name, o.GetKind(), o.GetName())
		}
		seen[id] = true
	}
}

// objects adds the objects that a unit spells out. A Secret among them stays out of the artifact.
func (c *Catalog) objects(u *unit) {
	if u.remote && u.out.Spec.KubeConfig == nil && len(u.Providers) > 0 {
		c.reject(u, "Move them to a unit of their own.", mixedTargets, "providers")
	}
	for _, key := range slices.Sorted(maps.Keys(u.Objects)) {
		c.object(u, written{values.Path{"objects", key}, u.Objects[key]})
	}
	c.checkPatches(u)
}

// written is an object as the values have it, and its keys below the unit.
type written struct {
	keys values.Path
	node *values.Node
}

// at returns the keys of one of its fields.
func (w written) at(keys ...string) values.Path { return slices.Concat(w.keys, keys) }

// object adds one object, or each item of a list.
func (c *Catalog) object(u *unit, w written) {
	content, _ := w.node.Plain().(fields)
	o := &unstructured.Unstructured{Object: content}
	kind := o.GroupVersionKind()
	switch items := w.node.At("items"); {
	// Flux unwraps whatever has a list of items, of any kind.
	case o.IsList():
		for i, item := range items.Items {
			c.object(u, written{w.at("items").Index(i), item})
		}
	case !items.Absent() && (strings.HasSuffix(o.GetKind(), "List") || isVariable(items.AsText())):
		c.reject(u, "Write each object as an item below it.", "must be a list", w.at("items")...)
	case o.GetKind() == "List":
		// It is empty.
	case isVariable(o.GetAPIVersion()+o.GetKind()) || slices.ContainsFunc(w.node.Keys(), isVariable):
		c.reject(u, "Write out its apiVersion, its kind and its top-level keys.", "has a variable that could make it any object, which no plan would see", w.keys...)
	case kind.Version == "" || kind.Kind == "" || o.GetName() == "":
		c.reject(u, "Give it apiVersion, kind and metadata.name.", "is no Kubernetes object", w.keys...)
	case strings.HasSuffix(kind.Group, "cluster.x-k8s.io") && !strings.HasPrefix(kind.Group, "addons."), kind.Group == "metal3.io":
		c.reject(u, "Describe machines under cluster, and providers under providers.", "could replace machines without a plan", w.keys...)
	case !c.checkMetadata(u, w, o):
	case kind.Group == "" && kind.Kind == "Secret":
		c.secretObject(u, w, o)
	case u.remote && u.out.Spec.KubeConfig == nil:
		c.reject(u, "Move it to a unit of its own.", mixedTargets, w.keys...)
	case o.GetNamespace() == "" && u.out.Spec.TargetNamespace == "" && isNamespaced(o):
		c.reject(u, "Set its metadata.namespace.", "has no namespace, without which Flux refuses it", w.keys...)
	case c.decoder().Public(slices.Concat(u.path, w.keys), w.node):
		u.out.Objects = append(u.out.Objects, u.marked(o))
	}
}

// checkMetadata reports whether the API server would take an object's metadata and keys. Of names it judges only the common kinds'.
func (c *Catalog) checkMetadata(u *unit, w written, o *unstructured.Unstructured) (valid bool) {
	n, valid := w.node, true
	reject := func(hint, message string, keys ...string) {
		c.reject(u, hint, message, w.at(keys...)...)
		valid = false
	}
	hasData := o.GetAPIVersion() == "v1" && (o.GetKind() == "ConfigMap" || o.GetKind() == "Secret")
	if strict := hasData || isNamespaced(o) && !strings.HasPrefix(o.GetKind(), "Role") || o.GetKind() == "Namespace"; strict && !isName(o.GetName()) && !isVariable(o.GetName()) {
		reject("Use lower-case letters, digits and dashes.", "cannot name a "+o.GetKind(), "metadata", "name")
	}
	if namespace := n.At("metadata", "namespace"); namespace.AsText() != "" && !isNamespace(o.GetNamespace()) && !isVariable(namespace.Text) {
		reject("Use lower-case letters, digits and dashes, at most 63, and quote a number.", "cannot name a namespace", "metadata", "namespace")
	}
	texts := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}}
	if hasData && o.GetKind() == "ConfigMap" {
		texts = append(texts, []string{"data"})
	}
	for _, section := range texts {
		for _, name := range n.At(section...).Keys() {
			text, isText := n.At(section...).Fields[name].Value.(string)
			if !isText {
				reject("Quote it.", "must be text", append(section, name)...)
			} else if section[len(section)-1] == "labels" && !cluster.IsLabel(name, text) && !isVariable(name+text) {
				reject("Use letters, digits, dots, dashes and underscores, at most 63.", "is no valid label", append(section, name)...)
			}
		}
	}
	for _, name := range n.At("metadata", "annotations").Keys() {
		if problem := reservedOnObjects(name); problem != "" {
			reject("Remove it.", problem, "metadata", "annotations", name)
		}
	}
	for _, section := range []string{"data", "stringData"} {
		for _, name := range n.At(section).Keys() {
			if hasData && len(validation.IsConfigMapKey(name)) > 0 && !isVariable(name) {
				reject("Use letters, digits, dots, dashes and underscores.", "is no key that a "+o.GetKind()+" can have", section, name)
			}
		}
	}
	return valid
}

// reservedOnObjects says why no object of a unit may have an annotation, or returns "".
func reservedOnObjects(annotation string) string {
	switch {
	case annotation == release.ConsentAnnotation:
		return "would give consent to a deletion that no plan has shown"
	case annotation == "config.kubernetes.io/local-config" || strings.HasPrefix(annotation, "internal.config.kubernetes.io/"):
		return "would make kustomize drop or rename the object, and Flux delete it without a plan"
	}
	return ""
}

// isVariable reports whether Flux may substitute some of text before the API server sees it.
func isVariable(text string) bool { return strings.Contains(text, "${") }

func (c *Catalog) secretObject(u *unit, w written, o *unstructured.Unstructured) {
	n, data := w.node, map[string]any{}
	path := slices.Concat(u.path, w.keys)
	var encoded, plain map[string]values.Text
	c.decoder().Decode(path.Child("data"), n.At("data"), &encoded)
	c.decoder().Decode(path.Child("stringData"), n.At("stringData"), &plain)
	for name, text := range encoded {
		if _, err := base64.StdEncoding.DecodeString(text.Value); err != nil {
			c.reject(u, "Encode it, or put it under stringData.", "is not base64", w.at("data", name)...)
		}
		data[name] = text.Value
	}
	for name, text := range plain {
		data[name] = base64.StdEncoding.EncodeToString([]byte(text.Value))
	}
	// Only a Secret's data is hidden when it is printed.
	c.decoder().Public(path, n.With(values.Path{"data"}, nil).With(values.Path{"stringData"}, nil))
	o.Object["data"] = data
	delete(o.Object, "stringData")
	if o.GetNamespace() == "" {
		o.SetNamespace(c.in.Namespace)
		if target := u.out.Spec.TargetNamespace; target != "" && target != c.in.Namespace {
			c.unworkable(n.Pos, path, "Set its metadata.namespace.", "is a Secret, which Flux never sees, so it would go to "+c.in.Namespace+" and not to kustomization_spec.targetNamespace")
		}
	}
	u.writesSecret = true
	c.addSecret(u, u.marked(o), u.remote)
}

// marked returns one of the unit's objects, with Flux's mark against pruning if it needs that.
func (u *unit) marked(o *unstructured.Unstructured) *unstructured.Unstructured {
	if u.spared {
		_ = unstructured.SetNestedField(o.Object, kustomizev1.DisabledValue, "metadata", "annotations", kustomizev1.GroupVersion.Group+"/prune") // checkMetadata has judged them
	}
	return o
}
