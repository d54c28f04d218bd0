// Package limit keeps what users write from taking all of a machine's memory
// or time. docs/limits.md states each limit.
package limit

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Error says which limit was passed.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf returns an Error.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Passed reports whether err comes from a limit.
func Passed(err error) bool {
	_, ok := errors.AsType[Error](err)
	return ok
}

// TooLarge is the error of a template that builds more than `most` bytes.
func TooLarge(most int) error { return Errorf("it produces more than %d MiB", most>>20) }

const (
	// ItemSize is what any value counts for beside its text.
	ItemSize = 16
	// MapSize is what a map counts for beside that.
	MapSize = 128

	maxBuiltDepth = 1000
	maxActions    = 100_000
	maxIndexes    = 65_536
)

var errTooDeep = Errorf("it builds a value that contains itself, or nests deeper than %d levels", maxBuiltDepth)

// Measure returns about how many bytes v takes once it is copied or printed,
// which may be far more than it takes now. It stops with an error past `most`.
func Measure(v any, most int) (size int, err error) {
	s := scale{most: most}
	if s.add(v, 0); s.tooDeep {
		return 0, errTooDeep
	} else if s.size > most {
		return 0, TooLarge(most)
	}
	return s.size, nil
}

type scale struct {
	size, most int
	tooDeep    bool
}

// add reports whether there is room for more.
func (s *scale) add(v any, depth int) bool {
	if s.tooDeep = depth > maxBuiltDepth; s.tooDeep {
		return false
	}
	// Printing indents a value by its depth.
	s.size += max(ItemSize, 2*depth)
	switch v := v.(type) {
	case nil, bool, int, int64, float64:
	case string:
		s.size += len(v)
	case []byte:
		s.size += len(v)
	case []int:
		s.size += ItemSize * len(v)
	case []any:
		for _, item := range v {
			if !s.add(item, depth+1) {
				return false
			}
		}
	case map[string]any:
		s.size += MapSize
		for key, f := range v {
			if s.size += len(key); !s.add(f, depth+1) {
				return false
			}
		}
	default:
		return s.addOther(reflect.ValueOf(v), depth)
	}
	return s.size <= s.most
}

func (s *scale) addOther(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.String:
		s.size += v.Len()
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			if !s.add(item.Interface(), depth+1) {
				return false
			}
		}
	}
	return s.size <= s.most
}

// Template checks a template's text before it is parsed.
func Template(text string) error {
	if len(text) > maxActions && strings.Count(text, "{{") > maxActions {
		return Errorf("it has more than %d actions", maxActions)
	}
	return nil
}

var (
	listIndex = regexp.MustCompile(`\[\+?(\d+)\]`)
	// setKey matches each key of --set, which follows a comma or the end of a list.
	setKey = regexp.MustCompile(`(?s)(?:^|[,}])(?:\\.|[^=,\\])*=`)
)

// Set checks an expression of --set, where an index makes a list that long.
func Set(expression string) error {
	keys, total := strings.Join(setKey.FindAllString(expression, -1), ""), 0.0
	for _, m := range listIndex.FindAllStringSubmatch(keys, -1) {
		index, _ := strconv.ParseFloat(m[1], 64) // too many digits give infinity
		total += index
	}
	if total > maxIndexes {
		return Errorf("its list indexes add up to more than %d", maxIndexes)
	}
	return nil
}
