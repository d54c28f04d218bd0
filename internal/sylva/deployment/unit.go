package deployment

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
)

// Unit is one of Sylva's units.
type Unit struct {
	Name          string
	Kustomization *unstructured.Unstructured
	// HelmRelease is the spec of the one that the Kustomization makes, or nil.
	HelmRelease map[string]any
	// Patches are the Kustomization's, less those that only make that HelmRelease.
	Patches []any
	// Metadata is what those give the HelmRelease and its Secret.
	Metadata []any
	// Inputs are the Secrets, ConfigMaps and sources that it refers to, as far as they are at hand.
	Inputs []*unstructured.Unstructured
	// ValuesFrom are those of the chart's own ConfigMaps and Secrets that its HelmRelease takes values from.
	ValuesFrom []*unstructured.Unstructured
	// Variables are those that Flux substitutes in it.
	Variables map[string]string
	// Folder is its content, if that is in the checkout.
	Folder Folder
	// Unbuilt identifies what else in the checkout decides its objects.
	Unbuilt string
}

// HelmSecret returns the name of the Secret in which the chart hands the unit's HelmRelease its secret values, or "".
// Recent releases of Sylva end it with a hash, which a user's Secret of a similar name lacks.
func (u *Unit) HelmSecret() (name string) {
	for _, ref := range release.Maps(u.HelmRelease, "valuesFrom") {
		rest, isLike := strings.CutPrefix(release.Text(ref, "name"), HelmSecretPrefix+u.Name)
		if isLike && strings.Trim(rest, "-0123456789abcdef") == "" && len(release.Text(ref, "name")) > len(name) {
			name = release.Text(ref, "name")
		}
	}
	return name
}

// Units returns the release's units, by name. The gate of an earlier release is left out.
func (r *Release) Units() (units []*Unit, err error) {
	named := map[string]bool{}
	for _, o := range r.Objects {
		if o.GetKind() != "Kustomization" {
			continue
		} else if o.GetName() == statusUnit || o.GetName() == testsStatusUnit {
			o = withoutRecord(o)
		}
		name := release.Text(o.Object, "metadata", "labels", unitLabel)
		if named[name] && revision(o) > 0 {
			continue
		} else if name == "" || named[name] {
			// A template of its own has made it.
			name = o.GetName()
		}
		u, err := r.unit(name, o)
		if err != nil {
			return nil, err
		}
		units, named[name] = append(units, u), true
	}
	slices.SortStableFunc(units, func(a, b *Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units, nil
}

// withoutRecord returns a status Kustomization less what it records of the release: its time, its revision and its units.
func withoutRecord(o *unstructured.Unstructured) *unstructured.Unstructured {
	spec := maps.Clone(release.Map(o.Object, "spec"))
	patches, _ := spec["patches"].([]any)
	delete(spec, "dependsOn")
	if len(patches) > 0 {
		spec["patches"] = patches[1:]
	}
	metadata := map[string]any{"name": o.GetName(), "namespace": o.GetNamespace()}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": o.GetAPIVersion(), "kind": o.GetKind(), "metadata": metadata, "spec": spec}}
}

// Unit returns the unit of that name, or nil.
func (r *Release) Unit(name string) (*Unit, error) {
	for _, o := range r.Objects {
		if o.GetKind() == "Kustomization" && release.Text(o.Object, "metadata", "labels", unitLabel) == name {
			return r.unit(name, o)
		}
	}
	return nil, nil
}

// ByUnit returns what the chart makes for each unit. What they share is under no name.
func (r *Release) ByUnit() map[string][]*unstructured.Unstructured {
	objects := map[string][]*unstructured.Unstructured{}
	for _, o := range r.Objects {
		name := release.Text(o.Object, "metadata", "labels", unitLabel)
		objects[name] = append(objects[name], o)
	}
	return objects
}

// Secret values reach a HelmRelease in a Secret of this prefix, through HelmSecretVariable.
const (
	HelmSecretPrefix   = "helm-unit-values-"
	HelmSecretVariable = "VALUES_B64"
)

func (r *Release) unit(name string, kustomization *unstructured.Unstructured) (*Unit, error) {
	u := &Unit{Name: name, Kustomization: kustomization, Variables: map[string]string{}}
	spec := release.Map(kustomization.Object, "spec")
	u.readPatches(release.Maps(spec, "patches"))
	references := append(release.Maps(spec, "postBuild", "substituteFrom"), release.Map(u.HelmRelease, "chart", "spec", "sourceRef"))
	// The checkout stands for sylva-core's own source, whose commit changes with every release.
	if source := release.Map(spec, "sourceRef"); source["name"] == coreSource {
		u.Folder = r.Catalog.folderOf(spec, u.HelmRelease)
	} else {
		references = append(references, source)
	}
	for _, ref := range references {
		kind, api := release.Text(ref, "kind"), sourceAPI
		if kind == "Secret" || kind == "ConfigMap" {
			api = "v1"
		}
		o, err := r.find(api, kind, release.Text(ref, "name"))
		if err != nil {
			return nil, err
		} else if o != nil {
			u.Inputs = append(u.Inputs, o)
		}
		for key, value := range Data(o) {
			u.Variables[key] = value
		}
	}
	for _, ref := range release.Maps(u.HelmRelease, "valuesFrom") {
		for _, o := range r.Objects {
			if o.GetKind() == ref["kind"] && o.GetName() == ref["name"] {
				u.ValuesFrom = append(u.ValuesFrom, o)
			}
		}
	}
	for key := range release.Map(spec, "postBuild", "substitute") {
		u.Variables[key] = release.Text(spec, "postBuild", "substitute", key)
	}
	var err error
	u.Unbuilt, err = r.unbuilt(u)
	return u, err
}

// operations returns a patch's, or none if it is no JSON patch.
func operations(patch map[string]any) []map[string]any {
	indented := "\n " + strings.ReplaceAll(release.Text(patch, "patch"), "\n", "\n ")
	list, _ := codec.ReadYAML("operations:" + indented) // a patch that is no YAML has none
	return release.Maps(list, "operations")
}

// readPatches finds the HelmRelease, which the chart writes as patches of a placeholder. It writes them first, and each place once.
func (u *Unit) readPatches(patches []map[string]any) {
	isHelm := strings.Contains(release.Text(u.Kustomization.Object, "spec", "path"), "helmrelease-generic")
	seen := map[string]bool{}
	isFirst := func(place string) bool {
		first := !seen[place]
		seen[place] = true
		return first
	}
	for _, patch := range patches {
		ops, kind := operations(patch), release.Text(patch, "target", "kind")
		if !isHelm || len(release.Map(patch, "target")) != 1 || kind != "HelmRelease" && kind != "Secret" {
			u.Patches = append(u.Patches, patch)
			continue
		}
		// The chart names its Secret, or deletes it.
		understood := len(ops) > 0 || kind == "Secret" && strings.Contains(release.Text(patch, "patch"), "$patch: delete")
		understood = understood && (kind == "HelmRelease" || isFirst(kind))
		for _, op := range ops {
			switch value := release.Map(op, "value"); {
			case op["path"] == "/metadata":
				u.Metadata = append(u.Metadata, value)
				understood = understood && (kind == "Secret" || isFirst(kind) && value["name"] == u.Name)
			case kind == "HelmRelease" && op["op"] == "replace" && op["path"] == "/spec":
				u.HelmRelease = value
			case kind == "HelmRelease" && op["op"] == "add" && op["path"] == "/spec/valuesFrom/0" && u.HelmRelease != nil:
				others, _ := u.HelmRelease["valuesFrom"].([]any)
				u.HelmRelease["valuesFrom"] = append([]any{value}, others...)
			default:
				understood = false
			}
		}
		if !understood {
			u.Patches = append(u.Patches, patch)
		}
	}
}

// Effect is what a unit puts on a cluster, whichever cluster it runs on and whatever it is called.
type Effect struct {
	Path       string            `json:"path,omitempty"`
	Folder     string            `json:"folder,omitempty"`
	Namespace  any               `json:"targetNamespace,omitempty"`
	Components []any             `json:"components,omitempty"`
	Patches    []any             `json:"patches,omitempty"`
	Images     any               `json:"images,omitempty"`
	Variables  map[string]string `json:"variables,omitempty"`
	// Source is where its content or its chart comes from, unless that is sylva-core.
	Source      []any          `json:"source,omitempty"`
	HelmRelease map[string]any `json:"helmRelease,omitempty"`
}

// Effect returns the unit's. A variable counts if its content uses it, or if its content is not at hand.
func (u *Unit) Effect() Effect {
	spec := release.Map(u.Kustomization.Object, "spec")
	e := Effect{Path: release.Text(spec, "path"), Folder: u.Folder.Digest + u.Unbuilt, Namespace: spec["targetNamespace"], Patches: u.Patches, Images: spec["images"], Variables: map[string]string{}}
	e.Components, _ = spec["components"].([]any)
	for _, o := range u.Inputs {
		if strings.HasSuffix(o.GetKind(), "Repository") {
			e.Source = append(e.Source, release.At(o.Object, "spec", "url"), release.At(o.Object, "spec", "ref"))
		}
	}
	if u.HelmRelease != nil {
		e.HelmRelease = map[string]any{"chart": release.At(u.HelmRelease, "chart", "spec", "chart"), "version": release.At(u.HelmRelease, "chart", "spec", "version")}
		for _, key := range []string{"releaseName", "targetNamespace", "values", "postRenderers"} {
			e.HelmRelease[key] = u.HelmRelease[key]
		}
	}
	patches := codec.ToJSON([]any{u.Patches, u.HelmRelease})
	for name, value := range u.Variables {
		if use := "${" + name; u.Folder.Digest == "" || strings.Contains(u.Folder.Text, use) || strings.Contains(patches, use) {
			e.Variables[name] = value
		}
	}
	return e
}
