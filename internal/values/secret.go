package values

import (
	"regexp"
	"strings"
)

var (
	// urlUser matches a URL from its "://" to the last "@", if there is a colon between.
	urlUser = regexp.MustCompile(`://[^\s/:]*:(\S+)@`)
	// portAndPath tells host:5000/image@sha256:… from a password with a slash in it.
	portAndPath = regexp.MustCompile(`^([0-9]+|[0-9a-fA-F:]*\](:[0-9]+)?)([/"]|'[,\]})]|,[a-z]+://)`)
	// brokenUser also matches a password with a space in it, which makes no URL.
	brokenUser = regexp.MustCompile(`://[^\s/:]*:[^/]*\s[^/]*@`)
	// anyUser also matches where the scheme was left out or mistyped.
	anyUser = regexp.MustCompile(`([^\s:/]+:)[^\s/]\S*@`)
	// secretKey matches a line up to the value of a key that sounds secret.
	secretKey = regexp.MustCompile(`(?i)^(.*?(?:pas+w|pwd|secret|token)\w*["']?\s*[:=]\s*)\S.*`)
)

func hasURLPassword(text string) bool {
	if !strings.Contains(text, "@") {
		return false
	}
	for _, word := range strings.Fields(text) {
		// One word may hold several URLs, and the password may be in any of them.
		for {
			m := urlUser.FindStringSubmatchIndex(word)
			if m == nil {
				break
			}
			if !portAndPath.MatchString(word[m[2]:m[3]]) {
				return true
			}
			word = word[m[2]:]
		}
	}
	return false
}

// maskPasswords hides what may be the password of a URL. It errs towards hiding.
func maskPasswords(text string) string {
	if hasURLPassword(text) {
		text = urlUser.ReplaceAllLiteralString(text, "://"+Hidden+"@")
	}
	text = brokenUser.ReplaceAllLiteralString(text, "://"+Hidden+"@")
	return anyUser.ReplaceAllString(text, "${1}"+Hidden+"@")
}

// maskLine makes a line of a file that is not secret fit to quote.
func maskLine(line string) string {
	return secretKey.ReplaceAllString(maskPasswords(line), "${1}"+Hidden)
}
