package engine

import (
	"regexp"
	"strings"
	"sync"
)

var hashCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bhtpasswd +((?:\.\w+)+) +((?:\.\w+)+)`)
})

// HashAhead starts the calls of htpasswd that the templates in v may make, if v is
// all of .Values. bcrypt is slow by design, and can run beside the other templates.
// A guess that turns out wrong is never used.
func (r *Run) HashAhead(v, dot any) {
	if r.opts.Pin == 0 && r.ahead == nil && same(v, r.values) {
		r.ahead = map[[2]string]chan any{}
		r.findHashes(v, dot)
	}
}

func (r *Run) findHashes(v, dot any) {
	switch v := v.(type) {
	case map[string]any:
		for _, f := range v {
			r.findHashes(f, dot)
		}
	case string:
		if !strings.Contains(v, "htpasswd") {
			return
		}
		for _, m := range hashCall().FindAllStringSubmatch(v, -1) {
			args, hash := [2]string{textAt(dot, m[1]), textAt(dot, m[2])}, make(chan any, 1)
			if r.ahead[args] == nil && args[1] != "" {
				r.ahead[args] = hash
				go func() {
					hash <- functions()["htpasswd"].general.Interface().(func(string, string) string)(args[0], args[1])
				}()
			}
		}
	}
}

func textAt(v any, chain string) string {
	for key := range strings.SplitSeq(chain[1:], ".") {
		m, _ := v.(map[string]any)
		v = m[key]
	}
	text, _ := v.(string)
	return text
}

// hashedAhead returns a call's result if it was started. Each is used once, since each has its own salt.
func (r *Run) hashedAhead(function string, args []any) (any, bool) {
	words, _ := texts(args)
	if function != "htpasswd" || len(words) != 2 || r.ahead[[2]string(words)] == nil {
		return nil, false
	}
	defer delete(r.ahead, [2]string(words))
	return <-r.ahead[[2]string(words)], true
}
