package deployment

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/yamltext"
)

// Content is what Flux applies for a unit.
type Content struct {
	Objects []*unstructured.Unstructured
	// Spec is its Kustomization's.
	Spec kustomizev1.KustomizationSpec
	// Foreign is set when some or all of it is in a third party's source, which is not fetched.
	Foreign bool
	// Fetched has the URLs that its folder takes content from, less their versions.
	Fetched []string
	// Naming has the settings by which its folder gives objects other names.
	Naming []string
	// Failed is set when the rest cannot be built. kustomize's message may quote a secret, and is not kept.
	Failed bool
	// read is all the files that kustomize has read for it.
	read string
}

// Content builds a unit from the checkout, as Flux would.
func (r *Release) Content(u *Unit) Content {
	spec := release.Map(u.Kustomization.Object, "spec")
	content := Content{Foreign: true}
	if release.Text(spec, "sourceRef", "name") == coreSource {
		content = r.Catalog.content(spec)
	}
	err := yaml.Unmarshal([]byte(codec.ToJSON(spec)), &content.Spec)
	if err == nil {
		content.Objects, err = release.Unit{Name: u.Name, Spec: content.Spec, Objects: content.Objects}.Build(u.Variables)
	}
	content.Failed = content.Failed || err != nil
	return content
}

// content builds a Kustomization's folder with its components.
func (c *Catalog) content(spec map[string]any) Content {
	dir := path.Clean(release.Text(spec, "path"))
	components, _ := spec["components"].([]any)
	return cached(c, fmt.Sprint("content ", dir, components), func() Content { return c.build(dir, components) })
}

// building serializes kustomize, which keeps its schema in a global.
var building sync.Mutex

// build runs kustomize on a folder. One that the checkout lacks has nothing that Flux could apply.
func (c *Catalog) build(dir string, components []any) (content Content) {
	disk := &localFS{FileSystem: filesys.MakeFsOnDisk(), components: components}
	top, _, err := disk.CleanedAbs(filepath.Join(c.root, dir))
	if err != nil {
		return Content{Failed: disk.Exists(filepath.Join(c.root, dir))}
	}
	building.Lock()
	defer building.Unlock()
	// kustomize panics on some patches that it cannot apply.
	defer func() { content.Failed, content.read = recover() != nil || content.Failed, disk.read.String() }()
	disk.top = top.String()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(disk, disk.top)
	content.Foreign, content.Fetched, content.Naming = len(disk.fetched) > 0, disk.fetched, disk.naming
	if err != nil {
		content.Failed = true
		return content
	}
	for _, resource := range resources.Resources() {
		fields, err := resource.Map()
		content.Failed = content.Failed || err != nil
		content.Objects = append(content.Objects, &unstructured.Unstructured{Object: codec.FromYAML(codec.ToJSON(fields))})
	}
	return content
}

// localFS shows kustomize a folder as Flux prepares it, less all that would be fetched.
type localFS struct {
	filesys.FileSystem
	top             string
	components      []any
	fetched, naming []string
	read            strings.Builder
}

func (d *localFS) ReadFile(name string) ([]byte, error) {
	text, err := textfile.ReadRegularBytes(name, textfile.MaxSize)
	d.read.Write(text)
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name)) {
		return text, err
	}
	k, isTop := map[string]any{}, filepath.Dir(name) == d.top
	if isTop && filepath.Base(name) == konfig.DefaultKustomizationFileName() && !d.hasKustomization(d.top) {
		k["resources"], err = d.manifests()
	} else if err == nil {
		k, err = codec.ReadYAML(string(text))
	}
	if err != nil || k == nil {
		return text, err
	}
	if own, _ := k["components"].([]any); isTop && len(d.components) > 0 {
		k["components"] = slices.Concat(own, d.components)
	}
	for _, key := range []string{"namespace", "namePrefix", "nameSuffix"} {
		if text := release.Text(k, key); text != "" {
			d.naming = append(d.naming, key+": "+text)
		}
	}
	// kustomize refuses a kustomization with nothing in it.
	k["buildMetadata"] = []any{types.OriginAnnotations}
	return yamltext.Marshal(d.local(k))
}

func (d *localFS) hasKustomization(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return d.Exists(filepath.Join(dir, name)) })
}

// manifests lists what Flux takes from a folder that has no kustomization.
func (d *localFS) manifests() (found []any, err error) {
	err = filepath.WalkDir(d.top, func(name string, entry fs.DirEntry, err error) error {
		relative, relErr := filepath.Rel(d.top, name)
		switch ext := filepath.Ext(name); {
		case err != nil || relErr != nil:
			return errors.Join(err, relErr)
		case entry.IsDir() && d.hasKustomization(name):
			found = append(found, relative)
			return filepath.SkipDir
		case !entry.IsDir() && (ext == ".yaml" || ext == ".yml"):
			found = append(found, relative)
		}
		return nil
	})
	return found, err
}

// fetched matches an entry of a kustomization that names a URL or a repository.
var fetched = regexp.MustCompile(`(?i)^([\w.-]+=)?(git::|[a-z]+://|[\w-]+@[\w.-]+:|github\.com[/:])`)

var versionInURL = regexp.MustCompile(`v?\d+(\.\d+)+(-(alpha|beta|rc)[.\d]*)?|\b[0-9a-f]{40}\b`)

// local returns a part of a kustomization without the entries that would be fetched.
func (d *localFS) local(v any) any {
	isFetched := func(item any) bool {
		text, _ := item.(string)
		if fields, ok := item.(map[string]any); ok {
			text = release.Text(fields, "path")
		}
		found := fetched.MatchString(text)
		if found {
			d.fetched = append(d.fetched, versionInURL.ReplaceAllString(text, ""))
		}
		return found
	}
	switch v := v.(type) {
	case map[string]any:
		for key, field := range v {
			if isFetched(map[string]any{"path": release.At(v, key, "path")}) {
				delete(v, key)
			} else if key != "literals" {
				v[key] = d.local(field)
			}
		}
	case []any:
		items := slices.DeleteFunc(slices.Clone(v), isFetched)
		for i, item := range items {
			items[i] = d.local(item)
		}
		return items
	}
	return v
}
