package codec

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// unusual is the panic that leaves a short way. It never leaves this package.
type unusual struct{}

// attempt reports whether a short way ran to its end.
func attempt(short func()) (ok bool) {
	defer func() {
		if r := recover(); r != nil && r != (unusual{}) {
			panic(r)
		}
	}()
	short()
	return true
}

func expect(usual bool) {
	if !usual {
		panic(unusual{})
	}
}

// ordinary reports whether text is free of what YAML refuses or takes for a line break, beside "\n".
func ordinary(text string) bool {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r < 0xA0 || r == 0x2028 || r == 0x2029 || r >= 0xFEFF && r <= 0xFFFF && r != 0xFFFD || size == 1 {
			return false
		}
		i += size - 1
	}
	return true
}

var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
})

// resolve gives an unquoted scalar its YAML 1.1 type: nil, bool, int64, float64 or string.
func resolve(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	if c := text[0]; c != '.' && c != '-' && c != '+' && (c < '0' || c > '9') || strings.ContainsAny(text, " /:") {
		return text
	}
	if word := strings.TrimLeft(text, "+-"); strings.EqualFold(word, ".inf") || strings.EqualFold(word, ".nan") {
		panic(unusual{})
	}
	digits := strings.ReplaceAll(text, "_", "")
	if text[0] == '.' {
		digits = text
	} else if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return i
	} else if expect(!isOddInteger(digits)); !decimal().MatchString(digits) {
		return text
	}
	if f, err := strconv.ParseFloat(digits, 64); err == nil {
		return f
	}
	return text
}

// isOddInteger reports the integers that an int64 cannot hold, and the binary ones with a sign inside, which the library also takes.
func isOddInteger(digits string) bool {
	_, err := strconv.ParseUint(digits, 0, 64)
	return err == nil || strings.Contains(digits, "0b-") || strings.Contains(digits, "0b+")
}
