package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortSecret is the length below which a secret may well occur inside a word by chance.
	shortSecret = 8
	secretWords = `(?:passw(?:or)?d|pwd|token|secret|(?:api|access|secret|private)[_-]?key|signature|credential)`
	quoted      = `\\"[^"]*\\"|"(?:[^"\\]|\\.)*"|'[^']*'`
)

// shapes are what a secret looks like in a message. Each keeps its first group, and its second if it has one.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	// A token may stand in a URL's place for a user.
	regexp.MustCompile(`(https?://)[^\s/:@]+(@)`),
	regexp.MustCompile(`(\b(?:Bearer|Basic) )[\w+/.=~-]{16,}`),
	regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`),
	regexp.MustCompile(`(?i)((?:` + secretWords + `|[?&]sig)=)(?:` + quoted + `|[^\s&"']+)`),
	// After "token:" or "secret:", an unquoted word is more often the rest of an error.
	regexp.MustCompile(`(?i)(` + secretWords + `\\?["']?: ?)(?:` + quoted + `)`),
	regexp.MustCompile(`(?i)(passw(?:or)?d: ?)[^\s,}\]]+`),
}

var wordCharacter = regexp.MustCompile(`\w`)

// Redactor takes secrets out of what other programs say. The zero value knows them only by their shape.
type Redactor struct {
	// A fleet has too many secrets for one pattern, so only those that must be whole words are in one.
	long      *strings.Replacer
	short     *regexp.Regexp
	knownOnly bool
}

// New returns a Redactor that also knows some secrets, in all their Spellings.
func New(secrets ...string) Redactor {
	var forms, pairs, patterns []string
	for _, secret := range secrets {
		if secret = strings.ToValidUTF8(strings.TrimSpace(secret), ""); len(secret) >= shortSecret/2 {
			forms = append(forms, Spellings(secret)...)
		}
	}
	slices.SortFunc(forms, longestFirst)
	for _, form := range slices.Compact(forms) {
		if len(form) >= shortSecret {
			pairs = append(pairs, form, Hidden)
		} else {
			patterns = append(patterns, boundary(form[:1])+regexp.QuoteMeta(form)+boundary(form[len(form)-1:]))
		}
	}
	r := Redactor{long: strings.NewReplacer(pairs...)}
	if patterns != nil {
		r.short = regexp.MustCompile(strings.Join(patterns, "|"))
	}
	return r
}

// boundary ends a word. Next to punctuation, \b would ask for a letter on the other side.
func boundary(edge string) string {
	if wordCharacter.MatchString(edge) {
		return `\b`
	}
	return ""
}

// longestFirst is the order to look for secrets in, since one may begin with another.
func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

// KnownOnly returns a Redactor that passes over shapes, for text that will meet
// another one: a shape may take a part of a secret that only that one knows.
func (r Redactor) KnownOnly() Redactor {
	r.knownOnly = true
	return r
}

// Text returns text without its secrets.
func (r Redactor) Text(text string) string {
	if r.long != nil {
		text = r.long.Replace(text)
	}
	if r.short != nil {
		text = r.short.ReplaceAllLiteralString(text, Hidden)
	}
	if r.knownOnly {
		return text
	}
	text = URLs(text)
	for _, shape := range shapes {
		text = shape.ReplaceAllString(text, "${1}"+Hidden+"${2}")
	}
	return text
}

// Err returns an error whose message has no secret, and that errors.Is and errors.As still see through.
func (r Redactor) Err(err error) error {
	if err == nil {
		return nil
	}
	return &redacted{r.Text(err.Error()), err}
}

type redacted struct {
	message string
	cause   error
}

func (e *redacted) Error() string { return e.message }
func (e *redacted) Unwrap() error { return e.cause }

// Spellings are the ways in which another text may hold a secret, the longest
// first: as it is, escaped for Go, JSON, YAML or a URL, and in base64 or hex.
// The passwords of its URLs count as secrets of their own, decoded too.
func Spellings(secret string) []string {
	forms := spellings(secret)
	// A server's answer in JSON may quote a request in JSON.
	forms = append(forms, inJSON(inJSON(secret)))
	for _, password := range Passwords(secret) {
		decoded, _ := url.PathUnescape(password) // empty if it is not encoded properly
		for _, part := range []string{password, decoded} {
			if len(part) >= shortSecret/2 {
				forms = append(forms, spellings(strings.ToValidUTF8(part, ""))...)
			}
		}
	}
	slices.SortFunc(forms, longestFirst)
	return slices.DeleteFunc(slices.Compact(forms), func(form string) bool { return form == "" })
}

func inJSON(text string) string {
	encoded, _ := json.Marshal(text) // a string always can be
	return string(encoded[1 : len(encoded)-1])
}

func spellings(secret string) []string {
	inGo := strconv.Quote(secret)
	forms := []string{
		secret, strings.Join(strings.Fields(secret), " "), inGo[1 : len(inGo)-1], inJSON(secret),
		strings.ReplaceAll(secret, "'", "''"), url.QueryEscape(secret), url.PathEscape(secret), url.User(secret).String(),
		base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	if len(secret) < shortSecret {
		return forms
	}
	// Inside a longer text, a secret starts at any of three places in a group of base64.
	for before, mixed := range []int{0, 2, 3} {
		padded := strings.Repeat(" ", before) + secret
		forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(padded))[mixed:len(padded)*4/3])
	}
	return append(forms, hex.EncodeToString([]byte(secret)))
}
