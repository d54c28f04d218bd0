package helm

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"coppice.dev/coppice/internal/helm/codec"
)

// Facts are objects of a cluster, for lookup to find.
type Facts []map[string]any

// ReadFacts reads a file of objects or lists of them, as `kubectl get -o yaml` or `-o json` prints.
func ReadFacts(name string) (facts Facts, err error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the facts: %w", name, errors.Unwrap(err))
	}
	// PowerShell saves a command's output as UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, fmt.Errorf("%s: its encoding is broken: %w", name, err)
	}
	texts := documents(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)))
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
