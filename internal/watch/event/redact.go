package event

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	hidden = "(secret)"
	// shortSecret is the length below which a secret may well occur inside a word by chance.
	shortSecret = 8
	// longestMessage bounds a message, of which a controller may write 32 KiB.
	longestMessage = 2000
	secretWords    = `(?:passw(?:or)?d|pwd|token|secret|(?:api|access|secret|private)[_-]?key|signature|credential)`
	quoted         = `\\"[^"]*\\"|"(?:[^"\\]|\\.)*"|'[^']*'`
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

var (
	// urlUser matches from a URL's "://" to the last "@" of the word: a password may hold any character.
	urlUser = regexp.MustCompile(`://[^\s/:]*:\S*@(?:sha\d+:)?`)
	// imageDigest tells registry:5000/image@sha256:… from that.
	imageDigest   = regexp.MustCompile(`^://[^@]*@sha\d+:$`)
	wordCharacter = regexp.MustCompile(`\w`)
)

// Redactor takes secrets out of what controllers say. The zero value knows them only by their shape.
type Redactor struct{ known *regexp.Regexp }

// NewRedactor returns a Redactor that also knows some secrets, as they are and in their usual encodings.
func NewRedactor(secrets []string) Redactor {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.ToValidUTF8(strings.TrimSpace(secret), ""); len(secret) < shortSecret/2 {
			continue
		}
		for _, form := range encodings(secret) {
			pattern := regexp.QuoteMeta(form)
			// Next to punctuation, \b would ask for a letter on the other side.
			if len(secret) < shortSecret && wordCharacter.MatchString(form[:1]) {
				pattern = `\b` + pattern
			}
			if len(secret) < shortSecret && wordCharacter.MatchString(form[len(form)-1:]) {
				pattern += `\b`
			}
			forms = append(forms, pattern)
		}
	}
	if len(forms) == 0 {
		return Redactor{}
	}
	// One secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return Redactor{regexp.MustCompile(strings.Join(slices.Compact(forms), "|"))}
}

// encodings are the ways in which a message may spell a secret.
func encodings(secret string) []string {
	inGo := strconv.Quote(secret)
	inJSON, _ := json.Marshal(secret) // a string always can be
	return []string{
		secret, strings.Join(strings.Fields(secret), " "), inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(secret), url.PathEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret)),
	}
}

// Text returns text without its secrets.
func (r Redactor) Text(text string) string {
	if r.known != nil {
		text = r.known.ReplaceAllLiteralString(text, hidden)
	}
	text = urlUser.ReplaceAllStringFunc(text, func(match string) string {
		if imageDigest.MatchString(match) {
			return match
		}
		return "://" + hidden + match[strings.LastIndex(match, "@"):]
	})
	for _, shape := range shapes {
		text = shape.ReplaceAllString(text, "${1}"+hidden+"${2}")
	}
	return text
}

// Event returns a copy of an event, without secrets and with messages of a bounded length.
func (r Redactor) Event(e Event) Event {
	e.Message = r.message(e.Message)
	if e.Object != nil {
		o := *e.Object
		o.Reason, o.Message, o.ReadyMessage = r.message(o.Reason), r.message(o.Message), r.message(o.ReadyMessage)
		e.Object = &o
	}
	if e.Summary != nil {
		s := *e.Summary
		s.Blockers = slices.Clone(s.Blockers)
		for i := range s.Blockers {
			s.Blockers[i].Text = r.message(s.Blockers[i].Text)
		}
		e.Summary = &s
	}
	return e
}

// message cuts last, since half a secret would not be recognised.
func (r Redactor) message(text string) string {
	if text == "" {
		return ""
	}
	if text = r.Text(text); len(text) > longestMessage {
		return strings.ToValidUTF8(text[:longestMessage], "") + "…"
	}
	return text
}
