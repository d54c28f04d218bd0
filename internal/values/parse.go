package values

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/redact"
)

// ControlCharacters is the code of a text that has some, as one in UTF-16 without a byte order mark does.
const ControlCharacters Code = "control-characters"

// Parse reads one file of values. It reports every mistake that it can, and
// returns nil if the file cannot be used at all. An empty file is an empty map.
func Parse(source Source, content []byte, problems *Problems) *Node {
	docs, ok := ParseDocuments(source, content, problems)
	switch {
	case !ok:
		return nil
	case len(docs) == 0:
		return &Node{Kind: Map, Pos: Position{Source: &source}}
	case len(docs) > 1:
		problems.Errorf(docs[1].Pos, "Remove the --- above it, or put it in a file of its own.", "a second YAML document starts here")
		return nil
	case docs[0].Kind != Map:
		what := docs[0].Describe()
		if docs[0].Kind == Scalar {
			what = "plain text"
		}
		problems.Errorf(docs[0].Pos, "Write lines of the form `key: value`.", "the file must hold a map, not %s", what)
		return nil
	}
	return docs[0]
}

// ParseDocuments reads every document of a YAML file that is not empty.
func ParseDocuments(source Source, content []byte, problems *Problems) (docs []*Node, ok bool) {
	whole := Position{Source: &source}
	source.text = string(content)
	if err := limit.Marks(source.text); err != nil {
		problems.Errorf(whole, "Split it, or keep large data out of the values.", "%v", err)
		return nil, false
	}
	p := &parser{source: &source, problems: problems}
	var expansion limit.Expansion
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, true
		} else if err != nil {
			p.syntaxError(err)
			return nil, false
		}
		if line, err := expansion.Add(&doc); err != nil {
			problems.Errorf(Position{Source: &source, Line: line}, "Look for an alias that contains itself, or aliases of aliases.", "%v", err)
			return nil, false
		}
		if n := p.node(doc.Content[0], p.at(doc.Content[0])); !n.Absent() {
			docs = append(docs, n)
		}
	}
}

type parser struct {
	source   *Source
	problems *Problems
}

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	tabIndent = regexp.MustCompile(`(?m)^ *\t`)
	quoted    = regexp.MustCompile("(?s)['`\"].*['`\"]")
)

func (p *parser) syntaxError(err error) {
	pos, message := Position{Source: p.source}, err.Error()
	if m := yamlError.FindStringSubmatch(message); m != nil {
		pos.Line, _ = strconv.Atoi(m[1]) // no match leaves 0: no line
		message = m[2]
	}
	var code Code
	hint := "Check the indentation on this line and those around it. Quote a value that holds `: ` or starts with one of { [ * & @ %."
	switch {
	case strings.Contains(message, "anchor"):
		hint = "Quote a value that starts with *, or define the anchor above it."
		if p.source.Secret || p.source.Private {
			message = quoted.ReplaceAllLiteralString(message, Hidden)
		}
	case strings.Contains(message, "control characters"):
		code = ControlCharacters
		hint = "Save the file as UTF-8. If it is, remove them, or write them as escapes between double quotes."
	case strings.Contains(message, "UTF-8"):
		hint = "Save it as UTF-8."
	case strings.Contains(message, "incompatible YAML document"):
		hint = "Remove the %YAML line. Values are read as Helm reads them, which is YAML 1.1."
	case strings.Contains(message, "max depth"):
		hint = "Look for brackets that are never closed."
	case strings.Contains(p.source.text, "\n<<<<<<< "), strings.HasPrefix(p.source.text, "<<<<<<< "):
		hint = "The file holds the markers of a merge conflict: resolve it."
	case strings.Contains(p.source.text, "\u00a0"):
		hint = "The file has a no-break space, which YAML does not take for a space: retype what was pasted."
	case strings.HasPrefix(p.source.text, "```"):
		hint = "Remove the ``` lines around it."
	case tabIndent.MatchString(p.source.text):
		hint = "Indent with spaces: YAML does not allow tabs."
	}
	p.problems.Add(&Problem{Pos: pos, Code: code, Hint: hint, Message: "invalid YAML: " + message})
}

func (p *parser) at(n *yaml.Node) Position {
	return Position{Source: p.source, Line: n.Line, Column: n.Column}
}

func (p *parser) node(y *yaml.Node, pos Position) *Node {
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		p.problems.Errorf(pos, "Quote a value that starts with !.", "YAML tags are not supported")
	}
	switch y.Kind {
	case yaml.AliasNode:
		return p.node(y.Alias, pos)
	case yaml.SequenceNode:
		n := &Node{Kind: List, Pos: pos}
		for _, item := range y.Content {
			n.Items = append(n.Items, p.node(item, p.at(item)))
		}
		return n.survey()
	case yaml.MappingNode:
		return p.mapping(y, pos).markCredentials().survey()
	default:
		return p.scalar(y, pos)
	}
}

func (p *parser) mapping(y *yaml.Node, pos Position) *Node {
	n := &Node{Kind: Map, Pos: pos, Fields: make(map[string]*Node, len(y.Content)/2)}
	var merged []*Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, keyPos := y.Content[i], p.at(y.Content[i])
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			p.problems.Errorf(keyPos, "Quote a template: '{{ … }}'.", "a key must be text")
			continue
		}
		if hasURLPassword(key.Value) {
			p.problems.Errorf(keyPos, "Only a value can be kept secret.", "a key cannot be a URL with a password")
			continue
		}
		value := p.node(y.Content[i+1], keyPos)
		// Between braces, a comma cuts a password in two, and the rest would be shown as a key.
		if p.source.Secret && y.Style&yaml.FlowStyle != 0 && value.Absent() && y.Content[i+1].Value == "" {
			p.problems.Errorf(keyPos, "Quote a value that holds a comma or starts with {, and put a space after each key's colon.", "a key between braces has no value")
			continue
		}
		switch first, duplicate := n.Fields[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == List:
			merged = append(merged, value.Items...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case duplicate:
			p.problems.Add(&Problem{
				Pos: keyPos, Code: DuplicateKey, Hint: "Keep one of them, or join their content.",
				Message: fmt.Sprintf("duplicate key %s, first set on line %d", redact.Addresses(key.Value), first.Pos.Line),
			})
		default:
			n.Fields[key.Value] = value
		}
	}
	// A map's own keys win over merged ones, and earlier merged maps over later.
	for _, m := range merged {
		if m.Kind != Map {
			p.problems.Errorf(m.Pos, "Give << an alias of a map.", "cannot merge %s", m.Describe())
		}
		for key, value := range m.Fields {
			if n.Fields[key] == nil {
				n.Fields[key] = value
			}
		}
	}
	return n
}

// scalar types a value as Helm does, and keeps its text for where text is wanted.
func (p *parser) scalar(y *yaml.Node, pos Position) *Node {
	var value any = y.Value
	switch y.ShortTag() {
	case "!!null":
		return &Node{Pos: pos, Spare: true}
	case "!!bool":
		value = strings.EqualFold(y.Value, "true")
	case "!!int":
		if i := int64(0); y.Decode(&i) == nil {
			value = i
		}
	case "!!float":
		if f := 0.0; y.Decode(&f) == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			value = f
		}
	case "!!str":
		if on, isSwitch := yamlSwitch(y.Value); isSwitch && y.Style == 0 {
			value = on
		}
	case "!!binary":
		var decoded string
		if y.Decode(&decoded) != nil {
			p.problems.Errorf(pos, "Encode it, or remove the tag.", "a !!binary value is not base64")
		}
		return newScalar(decoded, decoded, pos, p.source.Secret)
	}
	return newScalar(value, y.Value, pos, p.source.Secret)
}
