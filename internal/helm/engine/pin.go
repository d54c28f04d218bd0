package engine

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/helm/codec"
)

// certificate stands for Sprig's.
type certificate struct{ Cert, Key string }

// pinned holds what each function that uses the clock or randomness gives in a
// pinned run. What depends on the arguments still does, so that a change shows.
func pinned() map[string]func(pin int, args []any) any {
	digest := func(pin int, args []any) string {
		return fmt.Sprintf("pinned-%x", sha256.Sum256(fmt.Append(nil, pin, args)))
	}
	all := map[string]func(int, []any) any{
		"now": func(pin int, _ []any) any {
			return time.Date(1999+pin, time.Month(pin), pin, pin, pin, pin, 0, time.UTC)
		},
		"ago":      func(pin int, _ []any) any { return fmt.Sprint(pin, "s") },
		"uuidv4":   func(pin int, _ []any) any { return fmt.Sprint("00000000-0000-4000-8000-00000000000", pin) },
		"randInt":  func(pin int, args []any) any { return min(args[0].(int)+pin, args[1].(int)) - 1 },
		"shuffle":  func(pin int, args []any) any { return rotated(args[0].(string), pin-1) },
		"htpasswd": func(pin int, args []any) any { return fmt.Sprint(args[0], ":", digest(pin, args)) },
	}
	for name, first := range map[string]int{"randAlphaNum": 'a', "randAlpha": 'a', "randAscii": 'a', "randBytes": 'a', "randNumeric": '1'} {
		all[name] = func(pin int, args []any) any {
			text := strings.Repeat(string(rune(first+pin-1)), max(0, args[0].(int)))
			if name == "randBytes" {
				return base64.StdEncoding.EncodeToString([]byte(text))
			}
			return text
		}
	}
	for _, name := range strings.Fields("bcrypt encryptAES genPrivateKey") {
		all[name] = func(pin int, args []any) any { return digest(pin, args) }
	}
	for _, name := range strings.Fields("genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey") {
		all[name] = func(pin int, args []any) any { return certificate{digest(pin, args), digest(pin, args)} }
	}
	return all
}

// pinImpure has those functions ask the run whether it is pinned. It also sorts what Sprig leaves in the order of a Go map.
func pinImpure(all map[string]*function) {
	for name, fixed := range pinned() {
		t := all[name].general.Type()
		all[name].quick = func(r *Run, args []any) (any, bool) {
			if r.opts.Pin == 0 || len(args) != t.NumIn() {
				r.taint()
				return r.hashedAhead(name, args)
			}
			for i, arg := range args {
				if t.In(i).Kind() != reflect.Struct {
					r.convert(arg, t.In(i))
				}
			}
			return fixed(r.opts.Pin, args), true
		}
	}
	all["keys"].quick = func(r *Run, args []any) (any, bool) {
		keys := []string{}
		for _, arg := range args {
			m, ok := arg.(map[string]any)
			if !ok {
				return nil, false
			}
			keys = append(keys, r.keysOf(m)...)
		}
		return keys, true
	}
	all["values"].quick = one(func(r *Run, m map[string]any) any {
		items := []any{}
		for _, key := range r.keysOf(m) {
			items = append(items, m[key])
		}
		return items
	})
}

func (r *Run) keysOf(m map[string]any) []string {
	keys := codec.SortedKeys(m)
	if r.opts.Reverse {
		slices.Reverse(keys)
	}
	return keys
}

func rotated(text string, by int) string {
	letters := []rune(text)
	by = min(by, len(letters))
	return string(letters[by:]) + string(letters[:by])
}
