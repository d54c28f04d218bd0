package helm

import (
	"encoding/base64"
	"path"
	"strings"

	"github.com/gobwas/glob"

	"coppice.dev/coppice/internal/helm/codec"
)

// files is .Files: the chart's files that are neither templates nor its values. Templates call its methods.
type files map[string][]byte

func (f files) GetBytes(name string) []byte { return append([]byte{}, f[name]...) }

func (f files) Get(name string) string { return string(f[name]) }

func (f files) Lines(name string) []string {
	if f[name] == nil {
		return []string{}
	}
	return strings.Split(strings.TrimSuffix(f.Get(name), "\n"), "\n")
}

// Glob takes a malformed pattern to match everything, as Helm does.
func (f files) Glob(pattern string) files {
	compiled, err := glob.Compile(pattern, '/')
	matched := files{}
	for name, content := range f {
		if err != nil || compiled.Match(name) {
			matched[name] = content
		}
	}
	return matched
}

func (f files) AsConfig() string {
	return f.asMap(func(content []byte) string { return string(content) })
}

func (f files) AsSecrets() string { return f.asMap(base64.StdEncoding.EncodeToString) }

func (f files) asMap(encode func([]byte) string) string {
	entries := map[string]any{}
	for name, content := range f {
		entries[path.Base(name)] = encode(content)
	}
	return codec.ToYAML(entries)
}
