package helm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"coppice.dev/coppice/internal/helm/codec"
)

// ValueFlags are Helm's flags for values, in the order that it applies them.
type ValueFlags struct {
	Files, JSON, Set, SetString, SetFile, SetLiteral []string
}

// Read merges the flags' values. The file "-" is stdin.
func (f ValueFlags) Read(stdin io.Reader) (map[string]any, error) {
	read := func(name string) ([]byte, error) {
		if name == "-" {
			return io.ReadAll(stdin)
		}
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("%s: cannot read it: %w", name, errors.Unwrap(err))
		}
		return content, nil
	}
	values := map[string]any{}
	for _, name := range f.Files {
		content, err := read(name)
		if err != nil {
			return nil, err
		}
		layer, err := codec.ReadYAML(string(content))
		if err != nil {
			return nil, fmt.Errorf("failed to parse %s: %w", name, err)
		}
		values = Merge(values, layer)
	}
	var readErr error
	fromFile := func(expression string, into map[string]any) error {
		return strvals.ParseIntoFile(expression, into, func(name []rune) (any, error) {
			var content []byte
			content, readErr = read(string(name))
			return string(content), readErr
		})
	}
	for _, flag := range []struct {
		name        string
		expressions []string
		parse       func(string, map[string]any) error
	}{
		{"--set-json", f.JSON, strvals.ParseJSON}, {"--set", f.Set, strvals.ParseInto}, {"--set-string", f.SetString, strvals.ParseIntoString},
		{"--set-file", f.SetFile, fromFile}, {"--set-literal", f.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, expression := range flag.expressions {
			if err := flag.parse(expression, values); readErr != nil {
				return nil, readErr
			} else if err != nil {
				// Helm's message may quote any part of the value, which may be a password.
				key, _, _ := strings.Cut(expression, "=")
				return nil, fmt.Errorf("failed parsing %s data for %s. Write KEY=VALUE; a comma in a value or a dot in a key needs a backslash", flag.name, key)
			}
		}
	}
	return values, nil
}
