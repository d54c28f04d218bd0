package release

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"coppice.dev/coppice/internal/yamltext"
)

// building serializes kustomize, which keeps its schema in a global.
var building sync.Mutex

// Build returns the unit's objects under the names, and with the metadata,
// that Flux applies them with. variables are those of its substituteFrom.
func (u Unit) Build(variables map[string]string) (objects []*unstructured.Unstructured, err error) {
	objects = u.Objects
	if s := u.Spec; len(objects) > 0 && (s.TargetNamespace+s.NamePrefix+s.NameSuffix != "" || len(s.Patches)+len(s.Images) > 0) {
		if objects, err = u.kustomize(); err != nil {
			return nil, fmt.Errorf("unit %s: Flux could not build it: %w. Correct its kustomization_spec", u.Name, err)
		}
	}
	if u.Spec.PostBuild == nil && u.Spec.CommonMetadata == nil {
		return objects, nil
	}
	built := make([]*unstructured.Unstructured, len(objects))
	for i, o := range objects {
		if built[i], err = substitute(o, u.Spec.PostBuild, variables); err != nil {
			return nil, fmt.Errorf("unit %s: Flux could not substitute the variables of %s %s: %w. Correct the object or the variable", u.Name, o.GetKind(), o.GetName(), err)
		}
		if common := u.Spec.CommonMetadata; common != nil {
			built[i].SetLabels(merged(built[i].GetLabels(), common.Labels))
			built[i].SetAnnotations(merged(built[i].GetAnnotations(), common.Annotations))
		}
	}
	return built, nil
}

func merged(lower, upper map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, lower)
	maps.Copy(all, upper)
	return all
}

func (u Unit) kustomize() ([]*unstructured.Unstructured, error) {
	folder, resources := filesys.MakeFsInMemory(), make([]string, len(u.Objects))
	write := func(name string, content any) error {
		text, err := yamltext.Marshal(content)
		if err != nil {
			return err
		}
		return folder.WriteFile("/"+name, text)
	}
	for i, o := range u.Objects {
		resources[i] = fmt.Sprintf("object-%d.yaml", i)
		if err := write(resources[i], o.Object); err != nil {
			return nil, err
		}
	}
	if err := write(konfig.DefaultKustomizationFileName(), map[string]any{
		"resources": resources, "namespace": u.Spec.TargetNamespace, "namePrefix": u.Spec.NamePrefix, "nameSuffix": u.Spec.NameSuffix,
		"patches": u.Spec.Patches, "images": u.Spec.Images,
	}); err != nil {
		return nil, err
	}
	building.Lock()
	defer building.Unlock()
	result, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(folder, "/")
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, resource := range result.Resources() {
		o := &unstructured.Unstructured{}
		content, err := resource.MarshalJSON()
		if err == nil {
			err = o.UnmarshalJSON(content)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// substitute returns a copy of an object with its variables filled in.
func substitute(o *unstructured.Unstructured, settings *kustomizev1.PostBuild, variables map[string]string) (*unstructured.Unstructured, error) {
	key := kustomizev1.GroupVersion.Group + "/substitute"
	if settings == nil || o.GetLabels()[key] == kustomizev1.DisabledValue || o.GetAnnotations()[key] == kustomizev1.DisabledValue {
		return o.DeepCopy(), nil
	}
	variables = merged(variables, settings.Substitute)
	if len(variables) == 0 && settings.SubstituteStrategy != kustomizev1.SubstituteStrategyAlways {
		return o.DeepCopy(), nil
	}
	content, err := yamltext.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	text, err := envsubst.Eval(string(content), func(name string) (string, bool) { return strings.ReplaceAll(variables[name], "\n", ""), true })
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	if utilyaml.Unmarshal([]byte(text), &result.Object) != nil {
		// The parser's message can quote a secret variable.
		return nil, errors.New("the result is not valid YAML")
	}
	return result, nil
}
