package limit

import (
	"math"
	"reflect"
	"regexp"
	"strings"
)

// Guard checks the arguments of a template's function, before the call builds
// more than `most` bytes. It lets arguments of the wrong type through, for the call to refuse.
type Guard func(args []any, most int) error

// GuardOf returns the guard of one of Go's, Sprig's or Helm's functions. It is
// nil if the result is at most a few times the size of one text or list among the arguments.
func GuardOf(function string) Guard {
	switch function {
	case "repeat":
		return sized(func(a arguments) float64 { return a.number(0) * a.length(1) })
	case "until", "randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes":
		return sized(func(a arguments) float64 { return ItemSize * math.Abs(a.number(0)) })
	case "untilStep":
		return sized(func(a arguments) float64 { return steps(a.number(0), a.number(1), a.number(2)) })
	case "seq":
		return sized(sequence)
	case "indent", "nindent":
		return sized(func(a arguments) float64 { return a.length(1) + a.number(0)*(a.count(1, "\n")+1) })
	case "replace":
		return sized(func(a arguments) float64 { return a.count(2, a.text(0)) * a.length(1) })
	case "wrapWith":
		return sized(func(a arguments) float64 {
			return (a.length(2)/max(1, a.number(0)) + a.count(2, " ")) * a.length(1)
		})
	case "split", "splitList", "splitn":
		return sized(func(a arguments) float64 { return 4 * ItemSize * a.count(len(a)-1, a.text(0)) })
	case "chunk":
		return sized(func(a arguments) float64 { return 4 * ItemSize * a.length(1) / max(1, a.number(0)) })
	case "concat", "keys":
		return sized(func(a arguments) (size float64) {
			for i := range a {
				size += ItemSize * a.length(i)
			}
			return size
		})
	case "regexReplaceAll", "mustRegexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAllLiteral":
		return replacing
	case "regexSplit", "mustRegexSplit", "regexFindAll", "mustRegexFindAll":
		return sized(func(a arguments) float64 { return ItemSize * a.length(1) })
	case "fromYaml", "fromYamlArray":
		return func(args []any, _ int) error { return YAML(arguments(args).text(0)) }
	case "fromJson", "mustFromJson", "fromJsonArray", "fromToml":
		return func(args []any, _ int) error { return Marks(arguments(args).text(0)) }
	case "printf":
		return formatting
	case "join":
		return func(args []any, most int) error {
			a := arguments(args)
			size, err := Measure(args, most)
			return within(float64(size)+a.length(0)*a.length(1), most, err)
		}
	case "print", "println", "html", "js", "urlquery", "cat", "quote", "squote", "toString", "toStrings", "sortAlpha",
		"toJson", "mustToJson", "toPrettyJson", "mustToPrettyJson", "toRawJson", "mustToRawJson", "toYaml", "toYamlPretty", "toToml",
		"deepCopy", "mustDeepCopy",
		// These print what is no number, into an error that they drop.
		"int", "int64", "float64", "toDecimal", "add", "add1", "sub", "mul", "div", "mod", "max", "min", "biggest",
		"addf", "add1f", "subf", "mulf", "divf", "maxf", "minf", "ceil", "floor", "round":
		return func(args []any, most int) error {
			_, err := Measure(args, most)
			return err
		}
	}
	return nil
}

// Slow reports whether a function's time can grow much faster than its arguments, so that a large call needs a Watch.
func Slow(function string) bool {
	name := strings.ToLower(strings.TrimPrefix(function, "must"))
	return strings.HasPrefix(name, "regex") || strings.HasPrefix(name, "fromyaml") || strings.HasPrefix(name, "semver") ||
		name == "uniq" || name == "without" || name == "trimall" || name == "mulf" || name == "divf"
}

func sized(estimate func(arguments) float64) Guard {
	return func(args []any, most int) error { return within(estimate(args), most, nil) }
}

func within(size float64, most int, err error) error {
	if err == nil && size > float64(most) {
		return TooLarge(most)
	}
	return err
}

// arguments gives a zero for one that is missing or of another type.
type arguments []any

func (a arguments) at(i int) any {
	if i < 0 || i >= len(a) {
		return nil
	}
	return a[i]
}

func (a arguments) text(i int) string {
	text, _ := a.at(i).(string)
	return text
}

func (a arguments) number(i int) float64 {
	n, _ := a.at(i).(int)
	return float64(n)
}

func (a arguments) count(i int, part string) float64 { return float64(strings.Count(a.text(i), part)) }

func (a arguments) length(i int) float64 {
	if v := reflect.ValueOf(a.at(i)); v.Kind() == reflect.String || v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return float64(v.Len())
	}
	return 0
}

func steps(start, stop, step float64) float64 {
	switch {
	case step == 0:
		return 0
	case max(math.Abs(start), math.Abs(stop), math.Abs(step)) > math.MaxInt/2:
		return math.Inf(1) // Sprig's counter would wrap around
	}
	return ItemSize * (stop - start) / step
}

func sequence(a arguments) float64 {
	start, step, stop := 1.0, 1.0, a.number(len(a)-1)
	if len(a) > 1 {
		start = a.number(0)
	}
	if len(a) > 2 {
		step = a.number(1)
	}
	// The numbers become a list, then words, then text.
	return 4 * math.Abs(steps(start, stop, step))
}

// formatting guards printf. A width pads every item of a list, and an index prints an argument again.
func formatting(args []any, most int) error {
	size, err := Measure(args, most)
	format, again, widest, widths, width := arguments(args).text(0), 1.0, 0.0, 0.0, 0.0
	const maxWidth = 1e6 // fmt's own
	for i, inVerb := 0, false; i < len(format); i++ {
		switch c := format[i]; {
		case !inVerb:
			inVerb = c == '%'
		case c >= '0' && c <= '9':
			width = min(10*width+float64(c-'0'), maxWidth)
		default:
			if c == ']' {
				again++
			}
			for j := 0; c == '*' && j < len(args); j++ {
				n, _ := args[j].(int64)
				width = min(max(width, math.Abs(arguments(args).number(j)+float64(n))), maxWidth)
			}
			widest, widths, width = max(widest, width), widths+width, 0
			// To read on in doubt can only count too much.
			inVerb = strings.IndexByte("%+-# .[]*", c) >= 0
		}
	}
	items := 0.0
	for _, arg := range args {
		if kind := reflect.ValueOf(arg).Kind(); widest > 0 && (kind == reflect.Slice || kind == reflect.Map) {
			items = float64(size) / ItemSize
		}
	}
	return within(again*(float64(size-len(format))+items*widest)+widths, most, err)
}

// replacing guards the replacement of a pattern's matches. It only looks for them if the worst case would not fit.
func replacing(args []any, most int) error {
	a := arguments(args)
	// Each $1 may stand for all of its match.
	groups := a.length(1) * a.count(2, "$")
	if groups+(a.length(1)+1)*a.length(2) <= float64(most) {
		return nil
	}
	pattern, err := regexp.Compile(a.text(0))
	if err != nil {
		return nil // the call says what is wrong
	}
	matches := 0.0
	pattern.ReplaceAllStringFunc(a.text(1), func(string) string {
		matches++
		return ""
	})
	return within(groups+matches*a.length(2), most, nil)
}
