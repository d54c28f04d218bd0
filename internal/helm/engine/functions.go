package engine

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
	"github.com/Masterminds/sprig/v3"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/helm/codec"
)

// includeData names `include … | fromJson`. No template can spell it.
const includeData = "include | fromJson"

// table is built at the first use. names is what the parser needs to refuse an unknown function.
var table struct {
	once      sync.Once
	functions map[string]*function
	names     map[string]any
}

func functions() map[string]*function {
	table.once.Do(func() {
		table.functions, table.names = allFunctions(), map[string]any{}
		for name := range table.functions {
			table.names[name] = true
		}
	})
	return table.functions
}

func functionNames() map[string]any {
	functions()
	return table.names
}

func allFunctions() map[string]*function {
	all := map[string]*function{}
	for _, name := range strings.Fields("and call html index js len not or print printf println urlquery eq ge gt le lt ne") {
		all[name] = &function{name: name}
	}
	for _, source := range []map[string]any{sprig.TxtFuncMap(), helmFunctions()} {
		for name, general := range source {
			all[name] = &function{name: name, general: reflect.ValueOf(general)}
		}
	}
	delete(all, "env")
	delete(all, "expandenv")
	for _, source := range []map[string]quick{templateFunctions(), mapFunctions(), listFunctions(), textFunctions(), comparisons()} {
		for name, q := range source {
			all[name].quick = q
		}
	}
	for _, name := range append(strings.Fields("include tpl tuple list len first rest set get hasKey index dig default ternary kindOf kindIs not empty"), includeData) {
		all[name].shallow = true
	}
	for _, name := range strings.Fields("merge mergeOverwrite mustMerge mustMergeOverwrite") {
		f := all[name]
		f.quick = func(r *Run, args []any) (any, bool) {
			return r.merging(args, func() any { return r.reflectCall(name, f.general, args) }), true
		}
	}
	pinImpure(all)
	guardAll(all)
	return all
}

// helmFunctions are those that Helm adds to Sprig's. The ones that need the run
// are here for their types: their quick form takes every call that fits.
func helmFunctions() map[string]any {
	return map[string]any{
		"include":       func(string, any) string { return "" },
		includeData:     func(string, any) string { return "" },
		"tpl":           func(string, any) string { return "" },
		"required":      func(string, any) any { return nil },
		"lookup":        func(_, _, _, _ string) any { return nil },
		"getHostByName": func(string) string { return "" },
		"toYaml":        codec.ToYAML,
		"fromYaml":      codec.FromYAML,
		"toJson":        codec.ToJSON,
		"fromJson":      codec.FromJSON,
		"fromYamlArray": listReader(func(text []byte, v any) error { return yaml.Unmarshal(text, v) }),
		"fromJsonArray": listReader(json.Unmarshal),
		"toYamlPretty": func(v any) string {
			var out bytes.Buffer
			encoder := yamlv3.NewEncoder(&out)
			if encoder.SetIndent(2); encoder.Encode(v) != nil {
				return ""
			}
			return strings.TrimSuffix(out.String(), "\n")
		},
		"toToml": func(v any) string {
			text, err := toml.Marshal(v)
			if err != nil {
				return err.Error()
			}
			return string(text)
		},
		"fromToml": func(text string) map[string]any {
			m := map[string]any{}
			if err := toml.Unmarshal([]byte(text), &m); err != nil {
				m["Error"] = err.Error()
			}
			return m
		},
	}
}

func listReader(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		items := []any{}
		if err := unmarshal([]byte(text), &items); err != nil {
			return []any{err.Error()}
		}
		return items
	}
}

func templateFunctions() map[string]quick {
	return map[string]quick{
		"include":   two(func(r *Run, name string, data any) any { return r.Include(name, data) }),
		includeData: two(func(r *Run, name string, data any) any { return r.IncludeData(name, data) }),
		"tpl":       two(func(r *Run, text string, data any) any { return r.Tpl(text, data) }),
		"fail": one(func(r *Run, message string) any {
			r.Fail("%s", message)
			return nil
		}),
		"required": two(func(r *Run, message string, v any) any {
			if v == nil || v == "" {
				r.Fail("%s", message)
			}
			return v
		}),
		"lookup": func(r *Run, args []any) (any, bool) {
			words, ok := texts(args)
			if !ok || len(words) != 4 {
				return nil, false
			} else if r.opts.Lookup == nil {
				return map[string]any{}, true
			}
			found, err := r.opts.Lookup(words[0], words[1], words[2], words[3])
			if err != nil {
				r.errorf("error calling lookup: %v", err)
			}
			return codec.Copy(found), true
		},
	}
}
