package gotpl

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

// Written is a value of a string type that stands for a number or a boolean, such as 0644 or no.
// It prints as its text. A function gets whichever of the two it works with.
type Written interface{ Typed() any }

const (
	textFunction  = "_text"
	typedFunction = "_typed"
	truthFunction = "_truth"
)

// keepsWritten are the functions that print an argument of any type, or pass it on.
var keepsWritten = strings.Fields(`print printf println html js urlquery quote squote cat toString toStrings join toDecimal
	list tuple dict set append mustAppend push mustPush prepend mustPrepend ternary required include index dig get hasKey`)

// testsTruth are those that pass an argument on if it is true.
var testsTruth = strings.Fields("and or not default coalesce")

func asText(v any) any {
	switch v.(type) {
	case Written, json.Number:
		return reflect.ValueOf(v).String()
	}
	return v
}

// Typed returns the value of a Written, and anything else as it is.
func Typed(v any) any {
	if w, ok := v.(Written); ok {
		return w.Typed()
	}
	return v
}

// asTruth gives up the text only where it would pass for true, as no does.
func asTruth(v any) any {
	if w, ok := v.(Written); ok {
		if isTrue, _ := template.IsTrue(w.Typed()); !isTrue {
			return w.Typed()
		}
	}
	return v
}

// conversion names the function that prepares an argument of another, or returns "" if none is needed.
func conversion(function string, argument int) string {
	if function == "default" && argument == 0 {
		return ""
	}
	if slices.Contains(testsTruth, function) {
		return truthFunction
	}
	f, ok := functions()[function]
	if !ok {
		return typedFunction
	}
	signature := reflect.TypeOf(f)
	if function == "include" || signature.NumIn() == 0 {
		return ""
	}
	parameter := signature.In(min(argument, signature.NumIn()-1))
	if signature.IsVariadic() && argument >= signature.NumIn()-1 {
		parameter = parameter.Elem()
	}
	switch kind := parameter.Kind(); {
	case kind == reflect.String:
		return textFunction
	case kind == reflect.Map, kind == reflect.Slice, kind == reflect.Interface && slices.Contains(keepsWritten, function):
		return ""
	}
	return typedFunction
}

// converted returns an argument as a function wants it.
func (r *rewriter) converted(function string, argument int, node parse.Node) parse.Node {
	if _, computed := node.(*parse.PipeNode); !computed {
		return node
	}
	if convert := conversion(function, argument); convert != "" {
		return r.call(convert, node)
	}
	return node
}
