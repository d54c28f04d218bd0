package programs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Component is one of the real controllers.
type Component string

// The components. Cluster API's are also the first argument of its program.
const (
	Core                Component = "core"
	KubeadmBootstrap    Component = "kubeadm-bootstrap"
	KubeadmControlPlane Component = "kubeadm-control-plane"
	Source              Component = "source"
	Kustomize           Component = "kustomize"
)

// Manifests are what a component needs in its cluster, taken from its sources.
type Manifests struct {
	CRDs       []*apiextensionsv1.CustomResourceDefinition
	Mutating   admissionv1.MutatingWebhookConfiguration
	Validating admissionv1.ValidatingWebhookConfiguration
}

// Manifests returns a fresh copy of a component's manifests.
func (s *Set) Manifests(component Component) (*Manifests, error) {
	content, err := os.ReadFile(manifestFile(s.controllers, component))
	if err != nil {
		return nil, err
	}
	m := &Manifests{}
	return m, json.Unmarshal(content, m)
}

func manifestFile(dir string, component Component) string {
	return filepath.Join(dir, string(component)+".json")
}

// saveManifests reads a kubebuilder config directory.
func saveManifests(config, out string, component Component) error {
	var m Manifests
	bases := filepath.Join(config, "crd", "bases")
	entries, err := os.ReadDir(bases)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(bases, entry.Name()))
		if err != nil {
			return err
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(content, crd); err != nil {
			return fmt.Errorf("%s: %w", entry.Name(), err)
		}
		slim(crd)
		m.CRDs = append(m.CRDs, crd)
	}

	webhooks, err := os.ReadFile(filepath.Join(config, "webhook", "manifests.yaml"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for document := range bytes.SplitSeq(webhooks, []byte("\n---\n")) {
		var into any = &m.Validating
		if bytes.Contains(document, []byte("\nkind: MutatingWebhookConfiguration\n")) {
			into = &m.Mutating
		}
		if err := yaml.Unmarshal(document, into); err != nil {
			return fmt.Errorf("webhooks of %s: %w", component, err)
		}
	}

	content, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(manifestFile(out, component), content, 0o600)
}

// slim drops old API versions and descriptions. They are most of a CRD's size,
// and so of the time and memory that an API server spends on it.
func slim(crd *apiextensionsv1.CustomResourceDefinition) {
	crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !v.Storage
	})
	dropDescriptions(crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
}

func dropDescriptions(schema *apiextensionsv1.JSONSchemaProps) {
	if schema == nil {
		return
	}
	schema.Description = ""
	for name, property := range schema.Properties {
		dropDescriptions(&property)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		dropDescriptions(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		dropDescriptions(schema.AdditionalProperties.Schema)
	}
}
