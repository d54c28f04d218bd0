// Package engine runs Go templates as Helm runs them, without most of the cost.
// A template is compiled once into closures, common functions are called without
// reflection, data skips the trip through JSON from one template to the next, and
// a template that is asked the same thing twice runs once.
package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template/parse"

	"coppice.dev/coppice/internal/limit"
)

// Set is the templates of a chart. Once they are added, any number of runs may share it.
type Set struct {
	named map[string]*template
	// inline holds the texts given to tpl, parsed.
	inline sync.Map
}

type template struct {
	tree *parse.Tree
	// compiled waits for the first use, since most of a library is never used.
	compiled func() *program
}

// inlineName is Helm's name for a text given to tpl.
const inlineName = "gotpl"

// parseText returns the template of a text under its name, and those that it defines.
func parseText(name, text string) (map[string]*template, error) {
	if err := limit.Template(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	trees := map[string]*parse.Tree{}
	if _, err := parse.New(name).Parse(text, "", "", trees, functionNames()); err != nil {
		return nil, err
	}
	templates := make(map[string]*template, len(trees))
	for name, tree := range trees {
		templates[name] = &template{tree: tree, compiled: sync.OnceValue(func() *program { return compile(tree) })}
	}
	return templates, nil
}

// Add parses a file. Its definitions replace those of earlier files, unless they are empty.
func (s *Set) Add(name, text string) error {
	templates, err := parseText(name, text)
	if err != nil {
		return &Error{Location: name, Cause: strings.TrimPrefix(err.Error(), "template: "), parsing: true}
	}
	if s.named == nil {
		s.named = map[string]*template{}
	}
	for name, t := range templates {
		if s.named[name] == nil || !parse.IsEmptyTree(t.tree.Root) {
			s.named[name] = t
		}
	}
	return nil
}

// inline is a text given to tpl.
type inline struct {
	main    *template
	defined map[string]*template
	err     error
}

func (s *Set) parseInline(text string) *inline {
	if known, ok := s.inline.Load(text); ok {
		return known.(*inline)
	}
	templates, err := parseText(inlineName, text)
	parsed := &inline{main: templates[inlineName], defined: templates, err: err}
	delete(templates, inlineName)
	known, _ := s.inline.LoadOrStore(text, parsed)
	return known.(*inline)
}

// Prepare compiles the templates in some values, ahead of the tpl that may need them.
func (s *Set) Prepare(v any) {
	switch v := v.(type) {
	case string:
		if strings.Contains(v, "{{") && s.parseInline(v).err == nil {
			s.parseInline(v).main.compiled()
		}
	case []any:
		for _, item := range v {
			s.Prepare(item)
		}
	case map[string]any:
		for _, f := range v {
			s.Prepare(f)
		}
	}
}

// Fingerprint identifies what some named templates do. Comments and the layout
// of actions do not count. It is empty if the first is not defined.
func (s *Set) Fingerprint(names ...string) string {
	hash := sha256.New()
	for i, name := range names {
		if t := s.named[name]; t != nil {
			hash.Write([]byte(name + "\x00" + t.tree.Root.String() + "\x00"))
		} else if i == 0 {
			return ""
		}
	}
	return hex.EncodeToString(hash.Sum(nil))[:16]
}

// withDefinitions returns the templates in scope inside a text that defines some.
func withDefinitions(outer, defined map[string]*template) map[string]*template {
	all := maps.Clone(outer)
	if all == nil {
		all = map[string]*template{}
	}
	for name, t := range defined {
		if all[name] == nil || !parse.IsEmptyTree(t.tree.Root) {
			all[name] = t
		}
	}
	return all
}
