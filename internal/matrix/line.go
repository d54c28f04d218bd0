package matrix

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"coppice.dev/coppice/internal/values"
)

// The icons that start a line's fields.
const (
	infraIcon     = '☁'
	bootstrapIcon = '🚀'
	osIcon        = '🐧'
	scenarioIcon  = '🎬'
	optionsIcon   = '🛠'
)

// field is one of the five parts of a line.
type field struct {
	icon rune
	what string
	// spellings maps each way to write a value to its main one. It is nil where the library has the values.
	spellings map[string]string
}

var fields = []field{
	{infraIcon, "infrastructure provider", map[string]string{
		"capd": "capd", "docker": "capd", "capo": "capo", "openstack": "capo", "capm3": "capm3", "capm3-virt": "capm3", "metal3": "capm3",
	}},
	{bootstrapIcon, "bootstrap provider", map[string]string{
		"kubeadm": "kubeadm", "kadm": "kubeadm", "cabpk": "kubeadm", "rke2": "rke2", "cabpr": "rke2", "ck8s": "ck8s", "cabpck": "ck8s",
	}},
	{osIcon, "node OS", map[string]string{"ubuntu": "ubuntu", "suse": "suse", "opensuse": "suse"}},
	{scenarioIcon, "scenario", nil},
	{optionsIcon, "list of options", nil},
}

func fieldOf(icon rune) (field, bool) {
	i := slices.IndexFunc(fields, func(f field) bool { return f.icon == icon })
	if i < 0 {
		return field{}, false
	}
	return fields[i], true
}

// choices returns the main spellings.
func (f field) choices() []string { return slices.Compact(slices.Sorted(maps.Values(f.spellings))) }

var (
	emojiCode = regexp.MustCompile(`(?i):(cloud|rocket|penguin|clapper(_board)?|tools|hammer_and_wrench):`)
	codeIcons = map[string]rune{
		"cloud": infraIcon, "rocket": bootstrapIcon, "penguin": osIcon,
		"clapper": scenarioIcon, "clapper_board": scenarioIcon, "tools": optionsIcon, "hammer_and_wrench": optionsIcon,
	}
	otherCode = regexp.MustCompile(`^:\w+:`)
)

// part is an icon and the words after it. The words before the first icon have none.
type part struct {
	icon  rune
	words []string
}

// split cuts a line's text, without its bullet and box, at the icons.
func split(text string) []part {
	text = emojiCode.ReplaceAllStringFunc(text, func(code string) string {
		return string(codeIcons[strings.ToLower(strings.Trim(code, ":"))])
	})
	var parts []part
	icon, start := rune(0), 0
	end := func(at int) {
		words := strings.FieldsFunc(text[start:at], func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",`*", r) })
		if icon != 0 || len(words) > 0 {
			parts = append(parts, part{icon, words})
		}
	}
	for at, r := range text {
		if _, isField := fieldOf(r); isField {
			end(at)
			icon, start = r, at+utf8.RuneLen(r)
		}
	}
	end(len(text))
	return parts
}

// lineReader reads the fields of one line.
type lineReader struct {
	library  *Library
	at       values.Position
	problems *values.Problems
}

func (r lineReader) fail(hint, format string, args ...any) {
	r.problems.Errorf(r.at, hint, format, args...)
}

const lineExample = "☁ capo 🚀 rke2 🎬 rolling-update 🛠 ha,misc 🐧 suse"

func (r lineReader) variant(parts []part) Variant {
	v := Variant{Options: []string{}}
	if !slices.ContainsFunc(parts, func(p part) bool { return p.icon != 0 }) {
		r.fail("Write one such as "+lineExample+", or move the text out of the list.", "this line is no deployment variant")
		return v
	}
	seen := map[rune]bool{}
	for _, p := range parts {
		f, isField := fieldOf(p.icon)
		words := r.withoutForeignFields(p.words)
		switch {
		case !isField:
			if len(words) > 0 {
				r.stray(words[0])
			}
		case seen[p.icon]:
			r.fail("Give it once. Options go in one list, with commas.", "the line has a second %s", f.what)
		case len(words) == 0:
			r.fail("Add it, or remove the icon.", "%c is followed by no %s", f.icon, f.what)
		case p.icon == optionsIcon:
			v.Options = r.options(words)
		default:
			*map[rune]*string{infraIcon: &v.Infra, bootstrapIcon: &v.Bootstrap, osIcon: &v.OS, scenarioIcon: &v.Scenario}[p.icon] = r.value(f, words[0])
			if len(words) > 1 {
				r.stray(words[1])
			}
		}
		seen[p.icon] = true
	}
	for _, f := range fields {
		if f.spellings != nil && !seen[f.icon] {
			r.fail(fmt.Sprintf("Add %c and one of %s.", f.icon, strings.Join(f.choices(), ", ")), "the line has no %s", f.what)
		}
	}
	return v
}

// withoutForeignFields reports an icon that is none of the five, and cuts the words there.
func (r lineReader) withoutForeignFields(words []string) []string {
	for i, w := range words {
		if first, _ := utf8.DecodeRuneInString(w); unicode.Is(unicode.So, first) || otherCode.MatchString(w) {
			r.fail("The fields are ☁ 🚀 🐧 🎬 and 🛠. To change units or anything else, define an option and give it after 🛠.", "%s starts no field that coppice knows", shown(w))
			return words[:i]
		}
	}
	return words
}

func (r lineReader) stray(w string) {
	hint, lower := "Remove it, or put it in an HTML comment.", strings.ToLower(w)
	for _, f := range fields {
		_, isScenario := r.library.scenario(lower)
		if _, isOption := r.library.options[lower]; f.spellings[lower] != "" || f.icon == optionsIcon && isOption || f.icon == scenarioIcon && isScenario {
			hint = fmt.Sprintf("If it is the %s, put %c before it. Only 🛠 takes several values.", f.what, f.icon)
		}
	}
	r.fail(hint, "%s belongs to no field", shown(w))
}

func (r lineReader) value(f field, w string) string {
	name := strings.ToLower(w)
	if f.icon == scenarioIcon {
		if _, ok := r.library.scenario(name); !ok {
			r.fail(r.library.suggestScenario(name), "unknown scenario %s", shown(w))
		}
		return name
	}
	if f.spellings[name] == "" {
		hint := "Choose from " + strings.Join(f.choices(), ", ") + "."
		if near, ok := values.Nearest(name, slices.Concat(f.choices(), slices.Sorted(maps.Keys(f.spellings)))); ok {
			hint = "Did you mean " + f.spellings[near] + "? " + hint
		}
		r.fail(hint, "unknown %s %s", f.what, shown(w))
	}
	return f.spellings[name]
}

func (r lineReader) options(words []string) []string {
	var names []string
	for _, w := range words {
		name := strings.ToLower(w)
		if _, ok := r.library.options[name]; ok {
			names = append(names, name)
		} else {
			r.fail(suggest(name, r.library.Options())+" Options of your own need --library.", "unknown option %s", shown(w))
		}
	}
	return names
}

// suggest names the nearest choice, or else all of them.
func suggest(name string, choices []string) string {
	if near, ok := values.Nearest(name, choices); ok {
		return "Did you mean " + near + "?"
	}
	return "Choose from " + strings.Join(choices, ", ") + "."
}

// shown quotes a word as it was written. GitLab expands variables in a
// description and masks only whole values in a log, so a word is never cut or
// changed, and a long one, which may be a token, is left out.
func shown(w string) string {
	if len(w) > 40 {
		return fmt.Sprintf("(a word of %d characters)", utf8.RuneCountInString(w))
	}
	return strconv.Quote(w)
}
