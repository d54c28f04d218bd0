// Package gotpl runs Go templates with Helm's functions over data that is
// computed only when it is read. Reading an undefined key is an error, and
// nothing can reach the clock, the environment, a file or the network.
package gotpl

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"coppice.dev/coppice/internal/limit"
)

// Lazy is a map whose values are computed as they are read.
type Lazy interface {
	// Get returns a plain value or another Lazy.
	Get(key string) (value any, found bool, err error)
	// Undefined returns the error for reading a key that Get did not find.
	Undefined(key string) error
	// Value computes the whole map.
	Value() (any, error)
}

// Data is what a template sees as its dot.
type Data interface {
	Lazy
	// Include runs the named helper.
	Include(name string, argument any) (string, error)
}

// Engine parses each text once. The zero value is ready, and safe for concurrent use.
type Engine struct {
	parsed sync.Map // text to *template.Template
	halted limit.Signal
}

// Halt makes every later run fail with err. A fleet's clusters share their
// templates, and each would otherwise take its own time to pass the same limit.
func (e *Engine) Halt(err error) { e.halted.Stop(err) }

// IsTemplate reports whether text has anything to run.
func IsTemplate(text string) bool { return strings.Contains(text, "{{") }

// Run executes a template, out of a budget.
func (e *Engine) Run(text string, data Data, budget *Budget) (string, error) {
	if err := e.halted.Err(); err != nil {
		return "", err
	}
	budget.enter()
	output, err := e.execute(text, &run{Data: data, budget: budget})
	return output, cmp.Or(err, budget.leave())
}

func (e *Engine) execute(text string, r *run) (string, error) {
	t, err := e.parse(text)
	if err != nil {
		return "", err
	}
	var out boundedBuilder
	if err := t.Execute(&out, r); err != nil {
		return "", cause(err)
	}
	return out.text.String(), nil
}

func (e *Engine) parse(text string) (*template.Template, error) {
	if t, ok := e.parsed.Load(text); ok {
		return t.(*template.Template), nil
	}
	if err := limit.Template(text); err != nil {
		return nil, err
	}
	tree, defined := parse.New("value"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", defined); err != nil {
		return nil, cause(err)
	}
	r := rewriter{functions: template.FuncMap{}}
	r.list(tree.Root)
	if len(defined) > 1 {
		r.err = errDefine
	}
	if r.err != nil {
		return nil, r.err
	}
	// A template gets only the functions it calls: copying them all costs more than running it.
	t, err := template.New("value").Option("missingkey=error").Funcs(r.functions).AddParseTree("value", tree)
	if err != nil {
		return nil, err
	}
	e.parsed.Store(text, t)
	return t, nil
}

// location matches what text/template puts before a message, which refers to
// the rewritten template and means nothing to its author.
var location = regexp.MustCompile(`(?s)^template: value:[\d:]+ (executing "value" at <.*?>: )?`)

// cause returns the error of the function that failed, or the bare message.
func cause(err error) error {
	if exec, ok := errors.AsType[template.ExecError](err); ok {
		if inner := errors.Unwrap(exec.Err); inner != nil {
			return inner
		}
	}
	if !location.MatchString(err.Error()) {
		return err
	}
	return errors.New(location.ReplaceAllString(err.Error(), ""))
}
