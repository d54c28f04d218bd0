package helm

import (
	"context"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/sops"
	"coppice.dev/coppice/internal/textfile"
)

// ValueFlags are Helm's flags for values, in the order that it applies them.
type ValueFlags struct {
	Files, JSON, Set, SetString, SetFile, SetLiteral []string
}

// Read merges the flags' values. The file "-" is stdin.
func (f ValueFlags) Read(stdin io.Reader) (map[string]any, error) {
	reader := func(stream func(io.Reader, int) ([]byte, error), file func(string, int) ([]byte, error)) func(string) ([]byte, error) {
		return func(name string) (content []byte, err error) {
			if name == "-" {
				content, err = stream(stdin, textfile.MaxSize)
			} else {
				content, err = file(name, textfile.MaxSize)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: cannot read it: %w", name, err)
			}
			return content, nil
		}
	}
	// As in Helm, --set-file takes a file's bytes as they are.
	read, readBytes := reader(textfile.ReadAll, textfile.Read), reader(textfile.ReadAllBytes, textfile.ReadBytes)
	values := map[string]any{}
	for _, name := range f.Files {
		content, err := read(name)
		if err != nil {
			return nil, err
		}
		text, err := plainText(name, content)
		if err != nil {
			return nil, err
		}
		layer, err := codec.ReadYAML(text)
		if err != nil {
			return nil, fmt.Errorf("failed to parse %s: %w", name, err)
		}
		values = Merge(values, layer)
	}
	var readErr error
	fromFile := func(expression string, into map[string]any) error {
		return strvals.ParseIntoFile(expression, into, func(name []rune) (any, error) {
			var content []byte
			content, readErr = readBytes(string(name))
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
			key, _, _ := strings.Cut(expression, "=")
			if err := limit.Set(expression); err != nil {
				return nil, fmt.Errorf("failed parsing %s data for %s: %w", flag.name, key, err)
			}
			if err := flag.parse(expression, values); readErr != nil {
				return nil, readErr
			} else if err != nil {
				// Helm's message may quote any part of the value, which may be a password.
				return nil, fmt.Errorf("failed parsing %s data for %s. Write KEY=VALUE; a comma in a value or a dot in a key needs a backslash", flag.name, key)
			}
		}
	}
	return values, nil
}

// plainText returns the content of a user's file decrypted, if sops has encrypted it.
func plainText(name string, text []byte) (string, error) {
	if !sops.Encrypted(text) {
		return string(text), nil
	}
	text, err := sops.Decrypt(context.Background(), name, text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(text), nil
}
