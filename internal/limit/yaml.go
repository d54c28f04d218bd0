package limit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a text of YAML, with its aliases expanded.
const (
	maxDepth    = 100
	maxValues   = 1_000_000
	maxExpanded = 32 << 20
	// maxMarks bounds the values before a parser has built them.
	maxMarks = 1_000_000
)

// Marks checks that a parser can hold a text of YAML or JSON. Every value follows a line break, a comma, a bracket or a dash.
func Marks(text string) error {
	if len(text) <= maxMarks {
		return nil
	}
	marks := max(strings.Count(text, "\n"), strings.Count(text, "\r"))
	for _, mark := range []string{",", "[", "{", "- - ", "? "} {
		marks += strings.Count(text, mark)
	}
	if marks > maxMarks {
		return Errorf("it has more than %d lines and items", maxMarks)
	}
	return nil
}

// YAML checks a text before a library expands its aliases. It leaves mistakes of syntax to that library.
func YAML(text string) error {
	if err := Marks(text); err != nil || !strings.Contains(text, "&") || !strings.Contains(text, "*") {
		return err
	}
	var e Expansion
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil {
			return nil
		}
		if _, err := e.Add(&doc); err != nil {
			return err
		}
	}
}

// Expansion counts what the documents of one text expand to. The zero value is ready to use.
type Expansion struct{ values, bytes int }

// Add counts a document. With an error, it returns the line that passed the limit.
func (e *Expansion) Add(doc *yaml.Node) (line int, err error) { return e.add(doc, -1) }

func (e *Expansion) add(n *yaml.Node, depth int) (line int, err error) {
	e.values++
	switch e.bytes += len(n.Value); {
	case depth > maxDepth:
		return n.Line, Errorf("it nests deeper than %d levels", maxDepth)
	case e.values > maxValues:
		return n.Line, Errorf("it expands to more than %d keys and values", maxValues)
	case e.bytes > maxExpanded:
		return n.Line, Errorf("its aliases expand to more than %d MiB", maxExpanded>>20)
	case n.Alias != nil:
		_, err := e.add(n.Alias, depth+1)
		return n.Line, err
	}
	for _, child := range n.Content {
		if line, err = e.add(child, depth+1); err != nil {
			return line, err
		}
	}
	return 0, nil
}
