package site

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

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
	Kind     string
	Metadata struct{ Name, Namespace string }
	// Data and the next two are a ConfigMap's or a Secret's.
	Data, StringData map[string]string
	BinaryData       map[string][]byte
	Spec             struct {
		Chart struct {
			Spec struct{ ValuesFiles []string }
		}
		ValuesFrom []valuesReference
		Values     map[string]any
	}
}

type valuesReference struct {
	Kind, Name, ValuesKey, TargetPath string
	Optional                          bool
}

// recordingFS remembers what kustomize read, since its output does not say which file a value is from.
type recordingFS struct {
	filesys.FileSystem
	files []readFile
}

type readFile struct {
	path    string
	content []byte
}

func (fs *recordingFS) ReadFile(path string) ([]byte, error) {
	content, err := readLimited(path)
	if len(content) > values.MaxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, values.MaxFileSize>>20)
	}
	if err == nil {
		fs.files = append(fs.files, readFile{path, content})
	}
	return content, err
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
	disk := &recordingFS{FileSystem: filesys.MakeFsOnDisk()}
	objects, err := build(disk, filepath.Dir(file))
	if err != nil {
		fail("Check that `kustomize build --load-restrictor LoadRestrictionsNone` works on this directory.", "kustomize cannot build it: %s", safeCause(err))
		return
	}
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
	isWorkload := slices.ContainsFunc(release.Spec.Chart.Spec.ValuesFiles, func(f string) bool { return strings.HasSuffix(f, "workload-cluster.values.yaml") })
	if isWorkload && !workload {
		fail("Give the management cluster's directory as the site, and this one with --workload.", "it describes a workload cluster")
		return
	} else if workload && !isWorkload {
		fail("Base it on Sylva's workload-clusters/base.", "it describes a management cluster")
		return
	}
	c.ChartFiles = release.Spec.Chart.Spec.ValuesFiles
	if ns := release.Metadata.Namespace; ns != "" && ns != namespacePlaceholder {
		c.Namespace = ns
	}
	for _, o := range objects {
		own := slices.ContainsFunc(release.Spec.ValuesFrom, func(v valuesReference) bool { return v.Kind == o.Kind && v.Name == o.Metadata.Name })
		if !own && o.Kind != "Namespace" && o.Metadata.Name != sylvaRelease {
			r.problems.Warnf(at, "Apply it yourself, or put it under the objects of a unit.", "coppice takes only values from an environment, and does not apply its %s %s", o.Kind, o.Metadata.Name)
		}
	}
	r.unread(filepath.Dir(file), disk)
	for _, from := range release.Spec.ValuesFrom {
		if from.ValuesKey == "" {
			from.ValuesKey = "values.yaml"
		}
		if content, ok := find(from.Kind, from.Name).key(from.ValuesKey); ok {
			c.add(r.referenced(from, content, disk, c))
		} else if !from.Optional && !slices.Contains(inheritedValues, from.Name) {
			fail("Generate it, or mark it optional.", "valuesFrom names the key %s of %s %s, which it does not build", from.ValuesKey, from.Kind, from.Name)
		}
	}
	if len(release.Spec.Values) > 0 {
		c.add(r.locate(values.From(release.Spec.Values, at, false), disk))
	}
}

func build(disk filesys.FileSystem, dir string) (objects []built, err error) {
	// kustomize panics on some patches that it cannot apply.
	defer func() {
		if recover() != nil {
			objects, err = nil, errors.New("it crashed, most likely on a malformed patch")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(disk, dir)
	if err != nil {
		return nil, err
	}
	objects = make([]built, resources.Size())
	for i, resource := range resources.Resources() {
		o := &objects[i]
		o.Kind, o.Metadata.Name = resource.GetKind(), resource.GetName()
		if !slices.Contains([]string{"HelmRelease", "ConfigMap", "Secret"}, o.Kind) {
			continue
		}
		content, err := resource.AsYAML()
		if err != nil || yaml.Unmarshal(content, o, useNumber) != nil {
			return nil, errors.New(o.Kind + " " + o.Metadata.Name + " is malformed")
		}
	}
	return objects, nil
}

func useNumber(d *json.Decoder) *json.Decoder {
	d.UseNumber()
	return d
}

// safeCause cuts kustomize's message before the resources that it may dump, Secrets among them.
func safeCause(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	for _, dump := range []string{"{", "map[", "[]byte", "literal source"} {
		text, _, _ = strings.Cut(text, dump)
	}
	return text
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

func (r *reader) referenced(from valuesReference, content []byte, disk *recordingFS, c *Cluster) *values.Node {
	source := values.Source{Name: fmt.Sprintf("%s %s, key %s", from.Kind, from.Name, from.ValuesKey), Secret: from.Kind == "Secret"}
	var path string
	for _, f := range disk.files {
		if bytes.Equal(f.content, content) {
			path, source.Name = f.path, r.name(f.path)
		}
	}
	if from.TargetPath != "" {
		return values.ParseSet(source, from.TargetPath+"="+string(content), values.Merge(c.Layers...), r.problems)
	}
	return r.parse(source, path, bytes.ReplaceAll(content, []byte(namespacePlaceholder), []byte(c.Namespace)))
}

// locate gives the HelmRelease's inline values the lines of the files and patches that wrote them.
func (r *reader) locate(inline *values.Node, disk *recordingFS) *values.Node {
	for _, f := range disk.files {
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
