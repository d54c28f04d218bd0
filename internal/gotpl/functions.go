package gotpl

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/yamltext"
)

// UnknownFunctionError is a call of a function that does not exist.
type UnknownFunctionError struct{ Name string }

func (e *UnknownFunctionError) Error() string { return "there is no function " + e.Name }

// FunctionNames lists the functions that a template may call, beyond Go's own.
func FunctionNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions())), func(name string) bool { return name[0] == '_' })
}

func isBuiltIn(name string) bool {
	return slices.Contains(strings.Fields("and or not len eq ne lt le gt ge"), name)
}

// isImpure reports whether a function of Helm's depends on more than its arguments.
func isImpure(name string) bool {
	for _, prefix := range []string{"rand", "gen", "date", "htmlDate", "mustDate", "os"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return slices.Contains(strings.Fields(
		"now ago toDate mustToDate unixEpoch must_date_modify durationRound uuidv4 shuffle bcrypt htpasswd encryptAES env expandenv getHostByName lookup"), name)
}

var functions = sync.OnceValue(func() template.FuncMap {
	f := sprig.TxtFuncMap()
	maps.DeleteFunc(f, func(name string, _ any) bool { return isImpure(name) })
	maps.Copy(f, template.FuncMap{
		turnFunction:    turn,
		measureFunction: measured,
		"tpl":           tpl,
		fieldFunction:   field,
		valueFunction:   value,
		textFunction:    asText,
		typedFunction:   Typed,
		truthFunction:   asTruth,
		"index":         index,
		"dig":           dig,
		"get":           func(m any, key string) (any, error) { return dig(key, "", m) },
		"hasKey":        hasKey,
		"include":       func(d Data, name string, argument any) (string, error) { return d.Include(name, argument) },
		"required":      required,
		// Sprig returns these in random order, which would replace machines at random.
		"keys":          sortedKeys,
		"values":        sortedValues,
		"toYaml":        toYAML,
		"fromYaml":      fromYAML[map[string]any],
		"fromYamlArray": fromYAML[[]any],
		"fromJson":      fromJSON[any],
		"fromJsonArray": fromJSON[[]any],
		// Go's own are here to be guarded.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	for name, function := range f {
		f[name] = guarded(name, function)
	}
	return f
})

// tpl is how Helm reads a templated value. Here a value is resolved by the time it is read.
func tpl(text string, _ any) (string, error) {
	if IsTemplate(text) {
		return "", errors.New("tpl cannot run a template: put it in a value, and read that")
	}
	return text, nil
}

func required(message string, v any) (any, error) {
	if v == nil || v == "" {
		return nil, errors.New(message)
	}
	return v, nil
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, d := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(d))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func toYAML(v any) (string, error) {
	text, err := yamltext.Marshal(v)
	return strings.TrimSuffix(string(text), "\n"), err
}

func fromYAML[T any](text string) (v T, err error) {
	err = yaml.Unmarshal([]byte(text), &v)
	return v, err
}

func fromJSON[T any](text string) (v T, err error) {
	err = json.Unmarshal([]byte(text), &v)
	return v, err
}
