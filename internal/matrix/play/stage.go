package play

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

const (
	valuesFile   = "values.yaml"
	secretsFile  = "secrets.yaml"
	workloadsDir = "workload-clusters"
	layersFile   = "ci-layers.yaml"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isEnvironment(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// write makes a site of the user's files, with layers over each cluster. The
// user's site is never changed, and its secrets are only linked to.
func (s *site) write(management, workload []*values.Node) error {
	if err := os.RemoveAll(s.stage); err != nil {
		return err
	}
	if err := errors.Join(writeCluster(s.stage, s.management, management), link(s.stage, s.management, "coppice.yaml", osimage.LockFile)); err != nil || s.workload == "" {
		return err
	}
	shared := filepath.Join(s.stage, workloadsDir)
	return errors.Join(
		writeCluster(filepath.Join(shared, filepath.Base(s.workload)), s.workload, workload),
		link(shared, filepath.Join(s.management, workloadsDir), valuesFile, secretsFile))
}

// writeCluster puts the layers in the cluster's own directory, since -f reaches only one cluster of a command.
func writeCluster(dir, original string, layers []*values.Node) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if isEnvironment(original) {
		return wrapEnvironment(dir, original, values.Merge(layers...))
	}
	own, err := readValues(filepath.Join(original, valuesFile))
	if err != nil {
		return err
	}
	return errors.Join(link(dir, original, secretsFile), writeValues(filepath.Join(dir, valuesFile), values.Merge(append([]*values.Node{own}, layers...)...)))
}

// link gives dir those of the named files that from has. It brings a NAME.yml
// too, so that reading the site reports that as it would in the original.
func link(dir, from string, names ...string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	for _, name := range names {
		for _, name := range []string{name, name[:len(name)-len(".yaml")] + ".yml"} {
			if exists(filepath.Join(from, name)) {
				err = errors.Join(err, os.Symlink(filepath.Join(from, name), filepath.Join(dir, name)))
			}
		}
	}
	return err
}

func readValues(path string) (*values.Node, error) {
	content, err := textfile.ReadRegular(path, textfile.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	var problems values.Problems
	tree := values.Parse(values.Source{Name: path}, content, &problems)
	if tree.At("sops", "mac") != nil {
		problems.Errorf(tree.Where("sops"), "Keep its secrets in secrets.yaml, which may be encrypted.", "a scenario cannot lay values over an encrypted values.yaml")
	}
	return tree, problems.Err()
}

// wrapEnvironment writes a kustomization that builds one of Sylva's environments, with a layer on top.
func wrapEnvironment(dir, environment string, layer *values.Node) error {
	// kustomize takes no absolute path, and resolves links before it follows a relative one.
	from, fromErr := filepath.EvalSymlinks(dir)
	to, toErr := filepath.Abs(environment)
	relative, err := filepath.Rel(from, to)
	if err := errors.Join(fromErr, toErr, err); err != nil {
		return err
	}
	inline, err := yaml.Marshal(map[string]any{"kind": "HelmRelease", "metadata": map[string]any{"name": "sylva-units"}, "spec": map[string]any{"values": toYAML(layer)}})
	if err := errors.Join(err, writeValues(filepath.Join(dir, layersFile), layer)); err != nil {
		return err
	}
	// The layer goes in twice: inline values outrank valuesFrom, but only in valuesFrom can a null remove a key.
	const appended = `[{"op": "add", "path": "/spec/valuesFrom/-", "value": {"kind": "ConfigMap", "name": "ci-layers", "valuesKey": "` + layersFile + `"}}]`
	target := map[string]any{"kind": "HelmRelease", "name": "sylva-units"}
	content, err := yaml.Marshal(map[string]any{
		"resources":          []string{relative},
		"patches":            []map[string]any{{"target": target, "patch": appended}, {"target": target, "patch": string(inline)}},
		"configMapGenerator": []map[string]any{{"name": "ci-layers", "files": []string{layersFile}, "options": map[string]any{"disableNameSuffixHash": true}}},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, konfig.DefaultKustomizationFileName()), content, 0o600)
}

func writeValues(path string, tree *values.Node) error {
	var content bytes.Buffer
	encoder := yaml.NewEncoder(&content)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(toYAML(tree)), encoder.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o600)
}

// toYAML keeps nulls, and numbers as they were written. Each value has a
// comment that says where it is from, which a message about its line then shows.
func toYAML(n *values.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.AsText()}
	switch {
	case n.Absent():
		out.Value = "null"
	case n.Kind == values.List:
		out.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			out.Content = append(out.Content, toYAML(item))
		}
		return out
	case n.Kind == values.Map:
		out.Kind = yaml.MappingNode
		for _, key := range n.AllKeys() {
			out.Content = append(out.Content, &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: key}, toYAML(n.Fields[key]))
		}
		return out
	default:
		if _, isText := n.Value.(string); isText {
			out.Style = yaml.DoubleQuotedStyle
		}
	}
	out.LineComment = "from " + strings.Join(strings.Fields(n.Where().String()), " ")
	return out
}
