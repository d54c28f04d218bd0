package resolve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/values"
)

// Helper is a named template written in Go. Its arguments are those of
// `tuple . a b | include "name"`, without the dot.
type Helper func(c *Call, args []any) (string, error)

// A template can only write text. To give a typed value or none, it writes a
// mark that ordinary text never holds.
const (
	mark = "\x00"
	// Unset is what a helper returns to leave its key or list item out.
	Unset = mark + "unset"
)

// Typed returns what a helper writes to make v the template's whole result.
func (c *Call) Typed(v any) string {
	c.typed = append(c.typed, v)
	return mark + strconv.Itoa(len(c.typed)-1)
}

func (c *Call) result(output string, pos values.Position) (*values.Node, error) {
	v, set, err := c.unmark(output, len(c.typed))
	if err != nil || !set {
		return &values.Node{Pos: pos}, err
	}
	content, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	// A mere copy of another value is that value: its lines, and which parts are secret, stay known.
	if len(c.reads) == 1 && !c.reads[0].Absent() && c.secret == c.reads[0].HasSecret() {
		if read, err := json.Marshal(c.reads[0].Convert((*values.Node).ForTemplate)); err == nil && bytes.Equal(read, content) {
			return c.reads[0], nil
		}
	}
	if _, isText := v.(string); isText {
		return values.From(v, pos, c.secret), nil
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, err
	}
	result := values.From(plain, pos, c.secret)
	result.KeepWritten(v)
	return result, nil
}

// unmark puts typed values in place of their marks, at any depth. A typed value
// can only hold the marks of those that came before it.
func (c *Call) unmark(v any, before int) (result any, set bool, err error) {
	// Typed values that each hold the one before twice are small until here.
	text, _ := v.(string)
	if c.unmarked += limit.ItemSize + len(text); c.unmarked > 2*gotpl.MaxSize {
		return nil, false, limit.TooLarge(gotpl.MaxSize)
	}
	switch v := v.(type) {
	case string:
		text := strings.TrimSpace(v)
		if !utf8.ValidString(text) {
			return nil, false, errors.New("it gives bytes that are no text: keep them in base64")
		}
		if !strings.Contains(text, mark) || text == Unset {
			return v, text != Unset, nil
		}
		i, err := strconv.Atoi(strings.TrimPrefix(text, mark))
		if err != nil || i < 0 || i >= before {
			return nil, false, errors.New("preserve-type, set-only-if, set-if-defined and as-bool must give the whole value, with no text around")
		}
		return c.unmark(c.typed[i], i)
	case []any:
		items := make([]any, 0, len(v))
		for _, item := range v {
			if item, set, err = c.unmark(item, before); err != nil {
				return nil, false, err
			} else if set {
				items = append(items, item)
			}
		}
		return items, true, nil
	case map[string]any:
		fields := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if result, set, err = c.unmark(v[key], before); err != nil {
				return nil, false, err
			} else if set {
				fields[key] = result
			}
		}
		return fields, true, nil
	}
	return v, true, nil
}

// typing lists the helpers that Include implements itself.
const typing = "preserve-type set-only-if set-if-defined as-bool interpret interpret-as-string interpret-as-bool interpret-for-test interpret-ternary"

// Include implements gotpl.Data.
func (c *Call) Include(name string, argument any) (string, error) {
	args, _ := argument.([]any)
	if len(args) > 0 && args[0] == any(dot{}) {
		args = args[1:]
	}
	switch name {
	case "preserve-type":
		return c.Typed(argument), nil
	case "set-if-defined":
		return c.typedIf(argument, argument != nil), nil
	case "set-only-if":
		if len(args) != 2 {
			return "", errors.New(`write: tuple VALUE CONDITION | include "set-only-if"`)
		}
		condition, _ := template.IsTrue(gotpl.Typed(args[1]))
		return c.typedIf(args[0], condition), nil
	case "as-bool":
		b, ok := values.AsBool(argument)
		if !ok {
			return "", fmt.Errorf("as-bool wants true, false or empty text, not %v", argument)
		}
		return c.Typed(b), nil
	case "interpret":
		// Sylva's chart needs this before it reads a templated value. Here every value is resolved when read.
		return "", nil
	case "interpret-as-string":
		if len(args) != 1 {
			return "", errors.New(`write: tuple . TEXT | include "interpret-as-string"`)
		}
		return fmt.Sprint(args[0]), nil
	case "interpret-as-bool", "interpret-for-test":
		answer, err := ternary([]any{append(args, nil)[0], "true", ""})
		if err != nil {
			return "", fmt.Errorf("write: tuple . CONDITION | include %q", name)
		} else if name == "interpret-as-bool" {
			return c.Typed(answer != ""), nil
		}
		return answer, nil
	case "interpret-ternary":
		return ternary(args)
	}
	helper, ok := c.resolver.Helpers[name]
	if !ok {
		known := slices.AppendSeq(strings.Fields(typing), maps.Keys(c.resolver.Helpers))
		if c.secret {
			return "", errors.New("no such helper")
		}
		return "", &values.Problem{Message: "there is no helper " + name, Hint: values.Suggest(name, known)}
	}
	return helper(c, args)
}

func (c *Call) typedIf(v any, condition bool) string {
	if !condition {
		return Unset
	}
	return c.Typed(v)
}

func ternary(args []any) (string, error) {
	if len(args) >= 3 {
		if condition, ok := values.AsBool(args[0]); ok && condition {
			return fmt.Sprint(args[1]), nil
		} else if ok {
			return fmt.Sprint(args[2]), nil
		}
	}
	return "", errors.New(`write: tuple . CONDITION IF-TRUE IF-FALSE | include "interpret-ternary"`)
}
