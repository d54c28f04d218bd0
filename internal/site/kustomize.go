package site

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"coppice.dev/coppice/internal/sops"
	"coppice.dev/coppice/internal/values"
)

// Names in Sylva's environments.
const (
	sylvaRelease         = "sylva-units"
	namespacePlaceholder = "WORKLOAD_CLUSTER_NAMESPACE"
)

// inheritedValues are copied from the management cluster, in one release of Sylva or another. coppice computes them.
var inheritedValues = []string{"mgmt-cluster-state-values", "shared-workload-clusters-settings"}

func kustomizationFile(dir string) (string, bool) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if path := filepath.Join(dir, name); exists(path) {
			return path, true
		}
	}
	return "", false
}

// built is the part of kustomize's output that values come from.
type built struct {
	// Fields is the whole object.
	Fields   map[string]any `json:"-"`
	Kind     string
	Metadata struct{ Name, Namespace string }
	// Data and the next two are a ConfigMap's or a Secret's.
	Data, StringData map[string]string
	BinaryData       map[string][]byte
	Spec             struct {
		Chart struct {
			Spec struct {
				Chart       string
				ValuesFiles []string
				SourceRef   struct{ Kind string }
			}
		}
		ValuesFrom []valuesReference
		Values     map[string]any
	}
}

type valuesReference struct {
	Kind, Name, ValuesKey, TargetPath string
	Optional                          bool
}

// environment adds the layers of a Sylva environment, in the order that Flux gives them to Helm.
func (r *reader) environment(c *Cluster, file string, workload bool) {
	at := r.position(file)
	c.Sylva = true
	if !exists(filepath.Join(filepath.Dir(file), valuesFile)) {
		c.Home = at
	}
	fail := func(hint, format string, args ...any) {
		r.problems.Errorf(at, hint, format, args...)
		c.Incomplete = true
	}
	objects, disk := r.build(file)
	if disk == nil {
		c.Incomplete = true
		return
	}
	c.absent = append(c.absent, disk.absent...)
	find := func(kind, name string) *built {
		if i := slices.IndexFunc(objects, func(o built) bool { return o.Kind == kind && o.Metadata.Name == name }); i >= 0 {
			return &objects[i]
		}
		return nil
	}
	release := find("HelmRelease", sylvaRelease)
	if release == nil {
		fail("Base it on Sylva's environment-values/base, or remove it to use values.yaml alone.", "it builds no HelmRelease named %s", sylvaRelease)
		return
	}
	if slices.ContainsFunc(objects, func(o built) bool {
		return o.Kind == release.Kind && o.Metadata.Name == sylvaRelease && o.Metadata.Namespace != release.Metadata.Namespace
	}) {
		fail("Give each cluster a directory of its own.", "it builds more than one HelmRelease named %s", sylvaRelease)
		return
	}
	isWorkload := slices.ContainsFunc(release.Spec.Chart.Spec.ValuesFiles, func(f string) bool { return strings.HasSuffix(f, "workload-cluster.values.yaml") })
	if isWorkload && !workload {
		fail("Give the management cluster's directory as the site, and this one with --workload.", "it describes a workload cluster")
		return
	} else if workload && !isWorkload {
		fail("Base it on Sylva's workload-clusters/base.", "it describes a management cluster")
		return
	}
	chart := release.Spec.Chart.Spec
	if c.ChartFiles = chart.ValuesFiles; chart.SourceRef.Kind == "GitRepository" {
		c.ChartPath = filepath.ToSlash(filepath.Clean(chart.Chart))
	}
	if ns := release.Metadata.Namespace; ns != "" && ns != namespacePlaceholder {
		c.Namespace = ns
	}
	for _, o := range objects {
		own := slices.ContainsFunc(release.Spec.ValuesFrom, func(v valuesReference) bool { return v.Kind == o.Kind && v.Name == o.Metadata.Name })
		if !own {
			c.Objects = append(c.Objects, o.Fields)
		} else {
			c.Objects = append(c.Objects, o.withoutValues(release))
		}
		if isRead := own || o.Kind == release.Kind && o.Metadata.Name == sylvaRelease; r.asSylva && isRead && o.Metadata.Namespace == "" && c.Namespace != ManagementNamespace {
			fail("Set `namespace: "+c.Namespace+"` in this kustomization.", "its %s %s has no namespace, so Sylva's script would put it in %s, over the management cluster's", o.Kind, o.Metadata.Name, ManagementNamespace)
		}
		if ns := o.Metadata.Namespace; own && ns != "" && ns != namespacePlaceholder && ns != c.Namespace {
			fail("Give it that namespace.", "its %s %s is in the namespace %s, and Flux takes values only from %s", o.Kind, o.Metadata.Name, ns, c.Namespace)
		}
		if !own && o.Kind != "Namespace" && o.Metadata.Name != sylvaRelease {
			r.problems.Warnf(at, "Apply it yourself, or put it under the objects of a unit.", "coppice takes only values from an environment, and does not apply its %s %s", o.Kind, o.Metadata.Name)
		}
	}
	r.unread(filepath.Dir(file), disk)
	below, filled := len(c.Layers), c.Namespace
	if r.asSylva {
		// Only the script for a workload cluster fills the placeholder in, with its directory's name.
		if filled = namespacePlaceholder; workload {
			filled = filepath.Base(filepath.Dir(file))
		}
	}
	for i, from := range release.Spec.ValuesFrom {
		if from.ValuesKey == "" {
			from.ValuesKey = "values.yaml"
		}
		if content, ok := find(from.Kind, from.Name).key(from.ValuesKey); ok {
			c.add(r.referenced(from, content, disk, c, filled))
		} else if slices.Contains(inheritedValues, from.Name) {
			continue
		} else if from.Optional {
			c.UnreadValues = append(c.UnreadValues, i)
		} else {
			fail("Generate it, or mark it optional.", "valuesFrom names the key %s of %s %s, which it does not build", from.ValuesKey, from.Kind, from.Name)
		}
	}
	if len(release.Spec.Values) > 0 {
		c.add(r.locate(values.From(release.Spec.Values, at, false), disk))
	}
	c.Stored = slices.Clone(c.Layers[below:])
	r.trace.built(disk.files, func(content []byte) bool {
		return slices.ContainsFunc(release.Spec.ValuesFrom, func(from valuesReference) bool {
			layer, ok := find(from.Kind, from.Name).key(cmp.Or(from.ValuesKey, valuesFile))
			return ok && from.TargetPath == "" && bytes.Equal(layer, content)
		})
	})
}

// contentHash matches what kustomize adds to the name of an object that it generates.
var contentHash = regexp.MustCompile(`-[bcdfghkmt2456789]{10}$`)

// withoutValues returns a ConfigMap or a Secret less the keys that give a release its values. A unit may read the others.
func (o *built) withoutValues(release *built) map[string]any {
	data := map[string]any{}
	for _, section := range []string{"data", "stringData", "binaryData"} {
		entries, _ := o.Fields[section].(map[string]any)
		maps.Copy(data, entries)
	}
	inline := values.From(release.Spec.Values, values.Position{}, false)
	for _, from := range release.Spec.ValuesFrom {
		// Whether a targetPath or the release's own values win depends on the version of Flux.
		contested := from.TargetPath != "" && inline.At(values.ParsePath(from.TargetPath)...) != nil
		if from.Kind == o.Kind && from.Name == o.Metadata.Name && !contested {
			delete(data, cmp.Or(from.ValuesKey, "values.yaml"))
		}
	}
	metadata, _ := o.Fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	if len(data) == 0 {
		metadata["name"] = contentHash.ReplaceAllString(o.Metadata.Name, "")
	}
	return map[string]any{"kind": o.Kind, "metadata": metadata, "data": data, "immutable": o.Fields["immutable"], "type": o.Fields["type"]}
}

func (o *built) key(key string) ([]byte, bool) {
	if o == nil {
		return nil, false
	}
	if text, ok := o.StringData[key]; ok {
		return []byte(text), true
	}
	if content, ok := o.BinaryData[key]; ok {
		return content, true
	}
	text, ok := o.Data[key]
	if ok && o.Kind == "Secret" {
		content, err := base64.StdEncoding.DecodeString(text)
		return content, err == nil
	}
	return []byte(text), ok
}

func (r *reader) referenced(from valuesReference, content []byte, disk *recordingFS, c *Cluster, namespace string) *values.Node {
	source := values.Source{Name: fmt.Sprintf("%s %s, key %s", from.Kind, from.Name, from.ValuesKey), Secret: from.Kind == "Secret"}
	for _, f := range disk.files {
		if bytes.Equal(f.content, content) {
			source.Name, source.Secret = r.name(f.path), source.Secret || f.decrypted
		}
	}
	if from.TargetPath != "" {
		if sops.IsCiphertext(string(content)) || sops.Encrypted(content) {
			r.problems.Errorf(values.Position{Source: &source}, "Put it in a file of YAML, and encrypt that with sops.", "this value is encrypted in a way that coppice cannot undo")
			return nil
		}
		return values.ParseSet(source, from.TargetPath+"="+string(content), values.Merge(c.Layers...), r.problems)
	}
	// The text may have been written inside an object, and not in a file of its own.
	content, decrypted, ok := r.decrypt(source, "", content)
	if !ok {
		return nil
	}
	source.Secret = source.Secret || decrypted
	if from.Kind == "Secret" {
		r.trace.secret(c.Namespace, content)
	}
	return r.parse(source, bytes.ReplaceAll(content, []byte(namespacePlaceholder), []byte(namespace)))
}

// locate gives the HelmRelease's inline values the lines of the files and patches that wrote them.
func (r *reader) locate(inline *values.Node, disk *recordingFS) *values.Node {
	for _, f := range disk.files {
		if f.decrypted || !bytes.Contains(f.content, []byte("spec")) {
			continue
		}
		docs, _ := values.ParseDocuments(values.Source{Name: r.name(f.path)}, f.content, &values.Problems{})
		for _, doc := range docs {
			doc.At("spec", "values").Leaves(func(path values.Path, leaf *values.Node) {
				if final := inline.At(path...); final != nil && reflect.DeepEqual(leaf.Plain(), final.Plain()) {
					inline = inline.With(path, leaf)
				}
			})
		}
	}
	return inline
}
