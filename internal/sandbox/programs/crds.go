package programs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ReadCRDs returns the CRDs in the YAML files under a directory, by name, each with its storage version only.
func ReadCRDs(dir string) (map[string]*apiextensionsv1.CustomResourceDefinition, error) {
	crds, files := map[string]*apiextensionsv1.CustomResourceDefinition{}, os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			if err := decoder.Decode(crd); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if crd.Kind != "CustomResourceDefinition" {
				continue
			}
			if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage && v.Schema != nil }) {
				return fmt.Errorf("%s: %s has no storage version with a schema", name, crd.Name)
			}
			slim(crd)
			// One version needs no conversion, whose webhook the sandbox must not contact.
			crd.Spec.Conversion = nil
			crds[crd.Name] = crd
		}
	})
	if err == nil && len(crds) == 0 {
		err = errors.New("no YAML file there holds one")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read CRDs from %s: %w", dir, err)
	}
	return crds, nil
}
