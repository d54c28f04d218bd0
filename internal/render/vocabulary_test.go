package render_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// anyName stands for a * of the vocabulary.
const anyName = "extra"

// sylvaLeaves calls visit for each of Sylva's keys below a path that has none of its own.
func sylvaLeaves(path values.Path, visit func(values.Path)) {
	keys := sylva.Keys(path...)
	if keys == nil && sylva.Keys(path.Child(anyName)...) != nil {
		keys = []string{anyName}
	}
	if keys == nil {
		visit(path)
	}
	for _, key := range keys {
		sylvaLeaves(path.Child(key), visit)
	}
}

// sample returns a value for a path that fits its type, if it has one, and is no default.
func sample(path values.Path) any {
	t := reflect.TypeFor[cluster.Spec]()
	for _, key := range path {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() == reflect.Map {
			t = t.Elem()
		} else if f, ok := fieldsOf(t)[key]; ok {
			t = f.Type
		} else {
			return "sample"
		}
	}
	return sampleOf(t, path[len(path)-1])
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	return values.Fields(t)
}

func sampleOf(t reflect.Type, key string) any {
	switch t.Kind() {
	case reflect.Pointer:
		return sampleOf(t.Elem(), key)
	case reflect.Bool:
		return !slices.Contains([]string{"enable_longhorn", "enabled"}, key)
	case reflect.Int, reflect.Int32, reflect.Int64:
		return 7
	case reflect.Slice:
		return []any{sampleOf(t.Elem(), key)}
	case reflect.Map:
		return map[string]any{"sample": sampleOf(t.Elem(), key)}
	}
	return "sample"
}

// Each key is set by itself. It must change the objects, or be warned of, or be refused.
func TestNoKeyOfSylvasIsSilentlyIgnored(t *testing.T) {
	for _, pair := range [][2]string{{"capd", "cabpk"}, {"capm3", "cabpr"}, {"capo", "cabpck"}} {
		t.Run(pair[0]+"-"+pair[1], func(t *testing.T) {
			// The pool and the class are in use, and take what they can from the defaults.
			tree := management(t, pair[0], pair[1], `
cluster:
  node_classes: {extra: {nodeLabels: {a: b}}}
  default_node_class: extra
  machine_deployment_default: {replicas: 1}
  machine_deployments: {extra: {metadata: {labels: {a: b}}}}`).Values
			var engine gotpl.Engine
			outcome := func(tree *values.Node) string {
				var problems values.Problems
				compiled := catalog.New(catalog.Input{Values: tree, Namespace: "test", Providers: render.Providers(), Engine: &engine, Problems: &problems}).Cluster
				return fmt.Sprint(problems.All(), release.Hash(slices.Concat(compiled.Objects, compiled.Secrets)))
			}
			before, count := outcome(tree), 0
			at := values.Position{Source: &values.Source{Name: "sample"}}
			sylvaLeaves(values.Path{"cluster"}, func(path values.Path) {
				count++
				if !slices.Contains(overridden, path.String()) && outcome(tree.With(path, values.From(sample(path[1:]), at, false))) == before {
					t.Errorf("%s is silently ignored", path)
				}
			})
			if count < 400 {
				t.Errorf("only %d keys were tried", count)
			}
		})
	}
}

// overridden are defaults that every host of this test replaces with its own.
var overridden = []string{"cluster.baremetal_host_default.bmh_spec.bmc.address", "cluster.baremetal_host_default.bmh_spec.bootMACAddress"}
