package schema

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func validator(t *testing.T) func(text []byte) error {
	t.Helper()
	content, err := json.Marshal(Values())
	if err != nil {
		t.Fatal(err)
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("values.json", doc) != nil {
		t.Fatal("the schema is no JSON")
	}
	compiled, err := compiler.Compile("values.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) error {
		var v any
		if err := yaml.Unmarshal(text, &v); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(v)
	}
}

func TestTheSchemaTellsRightFromWrong(t *testing.T) {
	validate := validator(t)
	for text, valid := range map[string]bool{
		"cluster: {control_plane_replicas: 3}":               true,
		"cluster: {control_plane_replicas: '{{ 3 }}'}":       true,
		"cluster: {ntp: null}":                               true,
		"cluster: {machine_deployments: {a: {replicas: 1}}}": true,
		"keycloak: {a: b}":                                   true,
		"cluster: {control_plane_replica: 3}":                false,
		"cluster: {control_plane_replicas: three}":           false,
		"cluster: {machine_deployments: {a: {size: 1}}}":     false,
		"proxies: {no_proxyy: a}":                            false,
		"ntp: {servers: a}":                                  false,
		"units: {a: {enable: true}}":                         false,
	} {
		if err := validate([]byte(text)); (err == nil) != valid {
			t.Errorf("%s: got %v", text, err)
		}
	}
	for _, pattern := range []string{"../../examples/*/values.yaml", "../render/testdata/sites/*.yaml", "../../../shared/sites/*/*.yaml"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err == nil {
				err = validate(text)
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(content), "| Key |")
	want := head + Values().Reference()
	if os.Getenv("COPPICE_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(content) != want {
		t.Error("docs/reference.md is out of date: run this test with COPPICE_UPDATE=1")
	}
}
