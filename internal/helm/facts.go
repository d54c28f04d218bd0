package helm

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/textfile"
)

// Facts are objects of a cluster, for lookup to find.
type Facts []map[string]any

// maxFacts is in bytes.
const maxFacts = 32 << 20

// ReadFacts reads a file of objects or lists of them, as `kubectl get -o yaml` or `-o json` prints.
func ReadFacts(name string) (facts Facts, err error) {
	content, err := textfile.Read(name, maxFacts)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the facts: %w", name, err)
	}
	text, err := plainText(name, content)
	if err != nil {
		return nil, err
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if err := checkFacts(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	texts := documents(text)
	if len(texts) == 0 {
		return nil, fmt.Errorf("%s is empty. Check the command that wrote it, or leave out --facts", name)
	}
	for i, text := range texts {
		object, err := codec.ReadYAML(text)
		if err != nil {
			return nil, fmt.Errorf("%s: document %d: %w", name, i+1, err)
		}
		items, isList := object["items"].([]any)
		if !isList && len(object) > 0 {
			items = []any{object}
		}
		for _, item := range items {
			fact, _ := item.(map[string]any)
			if id := identify(fact); id.apiVersion == "" || id.kind == "" || id.name == "" {
				return nil, fmt.Errorf("%s: document %d has something without apiVersion, kind or metadata.name. Give objects as `kubectl get -o yaml` prints them", name, i+1)
			}
			facts = append(facts, WholeNumbers(fact).(map[string]any))
		}
	}
	return facts, nil
}

// checkFacts finds what Helm's reader lets through. It keeps the last of two equal keys, so two outputs in one file would lose the first.
func checkFacts(text string) error {
	if err := limit.Marks(text); err != nil {
		return err
	}
	var expansion limit.Expansion
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("invalid YAML: %s. Give objects as `kubectl get -o yaml` prints them, in UTF-8, with --- between two outputs", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if line, err := expansion.Add(&doc); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		} else if key := duplicateKey(&doc); key != nil {
			return fmt.Errorf("line %d: duplicate key %s. Put --- between two outputs", key.Line, key.Value)
		}
	}
}

func duplicateKey(n *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge" {
			if seen[child.Value] {
				return child
			}
			seen[child.Value] = true
		}
		if key := duplicateKey(child); key != nil {
			return key
		}
	}
	return nil
}

// WholeNumbers gives the numbers in v, in place, the type that they have when a client of an API server reads them.
func WholeNumbers(v any) any {
	switch v := v.(type) {
	case float64:
		if v == float64(int64(v)) {
			return int64(v)
		}
	case map[string]any:
		for key, f := range v {
			v[key] = WholeNumbers(f)
		}
	case []any:
		for i, item := range v {
			v[i] = WholeNumbers(item)
		}
	}
	return v
}

type identity struct{ apiVersion, kind, namespace, name string }

func identify(object map[string]any) (id identity) {
	metadata, _ := object["metadata"].(map[string]any)
	id.apiVersion, _ = object["apiVersion"].(string)
	id.kind, _ = object["kind"].(string)
	id.namespace, _ = metadata["namespace"].(string)
	id.name, _ = metadata["name"].(string)
	return id
}

func group(apiVersion string) string { return apiVersion[:max(0, strings.Index(apiVersion, "/"))] }

// Lookup is the function lookup. As on an API server, any version of an object's group finds it. Of two that match, the first wins.
func (f Facts) Lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	var items []any
	for _, object := range f {
		id := identify(object)
		if group(id.apiVersion) != group(apiVersion) || id.kind != kind || namespace != "" && id.namespace != "" && id.namespace != namespace {
			continue
		}
		if id.name == name {
			return object, nil
		} else if name == "" {
			items = append(items, object)
		}
	}
	if items == nil {
		return map[string]any{}, nil
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
}
