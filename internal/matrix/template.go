package matrix

import (
	"strings"
	"text/template"
)

// Template returns a fresh block, in Markdown, whose legend has all that the library knows.
func (lib *Library) Template() (string, error) {
	code := func(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
	page, err := template.New("block.md").Funcs(template.FuncMap{"code": code}).ParseFS(builtin, "builtin/block.md")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = page.Execute(&out, lib)
	return out.String(), err
}
