package deployment

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
)

// What the text of an admission policy, or of a patch of one, may say.
var (
	writes = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(mutate|generate|mutations)"?:|/(mutate|generate)\b|CleanupPolicy`)
	})
	ofMachines = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)ControlPlane\b|\bMachine(Deployment|Set)?\b|(Machine|Config|Data)Template\b|(Kubeadm|RKE2|CK8s)Config\b|` +
			`BareMetalHost|\bHelmRelease\b|helm-unit-values|unit-substitute|sylva-units-(values|secrets)|\bname: ["']?(cluster|sylva-units)["']?\s*$`)
	})
	objectName    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^  name: .*\n`) })
	ofInheritance = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`os-images-info|mgmt-cluster-state-values|shared-workload-clusters-settings`)
	})
)

// mayRewriteMachines reports whether a manifest may be a policy that writes to what a cluster's machines are made from.
func mayRewriteMachines(text string, workload bool) bool {
	return writes().MatchString(text) && (ofMachines().MatchString(text) || workload && ofInheritance().MatchString(text))
}

// mayPatch reports whether a text may alter one of some policies: it selects policies by kind, or it is one of the same name.
func mayPatch(text string, policies []string) bool {
	if !strings.Contains(text, "Policy") {
		return false
	}
	name := objectName().FindString(text)
	return strings.Contains(text, "patch of ") || strings.Contains(text, "target:") ||
		name != "" && slices.ContainsFunc(policies, func(policy string) bool { return strings.Contains(policy, name) })
}

// Policies identifies the unit's policies that may rewrite a cluster's machines, with all that it changes in them. It is empty if there is none.
func (r *Release) Policies(u *Unit, workload bool) string {
	spec := release.Map(u.Kustomization.Object, "spec")
	if spec["kubeConfig"] != nil {
		// Cluster API's objects are not on that cluster.
		return ""
	}
	var texts []string
	if u.Folder.Digest != "" {
		dir := path.Clean(release.Text(spec, "path"))
		texts = slices.Clone(r.Catalog.manifests(dir))
		for _, component := range u.Effect().Components {
			name, _ := component.(string)
			texts = append(texts, r.Catalog.manifests(path.Join(dir, name))...)
		}
	}
	for _, patch := range u.Patches {
		fields, _ := patch.(map[string]any)
		texts = append(texts, "patch of "+codec.ToYAML(fields["target"])+"\n"+release.Text(fields, "patch"))
	}
	if u.HelmRelease != nil {
		// Charts such as Kyverno's own take policies as values.
		texts = append(texts, codec.ToYAML(u.HelmRelease["values"]))
	}
	policies := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !mayRewriteMachines(text, workload) })
	if len(policies) == 0 {
		return ""
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return !slices.Contains(policies, text) && !mayPatch(text, policies) })
	all, used := strings.Join(texts, "\n"), map[string]string{}
	for name, value := range u.Variables {
		if strings.Contains(all, "${"+name) {
			used[name] = value
		}
	}
	return release.Hash([]any{texts, used, spec["targetNamespace"]})
}

// SharedPolicies is Policies for the chart's objects that belong to none of these units.
func (r *Release) SharedPolicies(units []*Unit, workload bool) string {
	var texts []string
	for _, o := range r.Shared(units) {
		if text := codec.ToYAML(o.Object["spec"]); mayRewriteMachines(o.GetKind()+"\n"+text, workload) {
			texts = append(texts, text)
		}
	}
	if texts == nil {
		return ""
	}
	return release.Hash(texts)
}

// manifests returns the files that kustomize reads for a path of the checkout.
func (c *Catalog) manifests(root string) []string {
	return cached(c, "manifests "+root, func() (texts []string) {
		files := os.DirFS(c.root)
		for queue, i := []string{root}, 0; i < len(queue); i++ {
			content, err := fs.ReadFile(files, queue[i])
			if err == nil {
				texts = append(texts, string(content))
				continue
			}
			kustomization, parts := partsOf(files, queue[i])
			texts = append(texts, kustomization)
			for _, part := range parts {
				if name := path.Join(queue[i], part); !slices.Contains(queue, name) {
					queue = append(queue, name)
				}
			}
		}
		return texts
	})
}

// partsOf returns a directory's kustomization, and what that takes in. Without one, Flux takes all that is there.
func partsOf(files fs.FS, dir string) (kustomization string, parts []string) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		content, err := fs.ReadFile(files, path.Join(dir, name))
		var k types.Kustomization
		if err != nil || yaml.Unmarshal(content, &k) != nil {
			continue
		}
		k.FixKustomization()
		for _, patch := range k.Patches {
			parts = append(parts, patch.Path)
		}
		return string(content), slices.Concat(k.Resources, k.Components, parts)
	}
	entries, _ := fs.ReadDir(files, dir) // a URL has none
	for _, entry := range entries {
		if path.Ext(entry.Name()) != ".md" {
			parts = append(parts, entry.Name())
		}
	}
	return "", parts
}
