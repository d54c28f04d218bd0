// Package redact finds secrets in text, and takes them out: the password of a
// URL, a known secret however it is spelt, and what has a secret's shape.
package redact

import (
	"regexp"
	"strings"
)

// Hidden is printed in place of a secret.
const Hidden = "(secret)"

var (
	// urlUser matches from a URL's "://" to the last "@" of the word, if there is a
	// colon between: a password may hold any character. It takes a digest's algorithm too.
	urlUser = regexp.MustCompile(`://[^\s/:]*:(\S+)@(?:sha\d+:)?`)
	// portAndPath matches a "password" that is more likely a port and what follows it.
	portAndPath = regexp.MustCompile(`^([0-9]+|[0-9a-fA-F:]*\](:[0-9]+)?)([/"]|'[,\]})]|,[a-z]+://)`)
	// imageDigest matches registry:5000/image@sha256:, which is surely no password.
	imageDigest = regexp.MustCompile(`^://[^@]*@sha\d+:$`)
	// brokenUser also matches a password with a space in it, which makes no URL.
	brokenUser = regexp.MustCompile(`://[^\s/:]*:[^/]*\s[^/]*@`)
	// anyUser also matches where the scheme was left out or mistyped.
	anyUser = regexp.MustCompile(`([^\s:/]+:)[^\s/]\S*@`)
)

// Passwords returns the passwords of the URLs in a text, as they are written.
// Where one word holds several URLs, the first password runs to the last "@".
func Passwords(text string) []string {
	if !strings.Contains(text, "@") {
		return nil
	}
	var found []string
	for word := range strings.FieldsSeq(text) {
		for m := urlUser.FindStringSubmatchIndex(word); m != nil; m = urlUser.FindStringSubmatchIndex(word) {
			if password := word[m[2]:m[3]]; !portAndPath.MatchString(password) {
				found = append(found, password)
			}
			word = word[m[2]:]
		}
	}
	return found
}

// URLs hides the user and password of each URL. Unlike Passwords, it takes a doubtful case for one.
func URLs(text string) string {
	return urlUser.ReplaceAllStringFunc(text, func(match string) string {
		if imageDigest.MatchString(match) {
			return match
		}
		return "://" + Hidden + match[strings.LastIndex(match, "@"):]
	})
}

// Addresses is URLs for text that a user may have mistyped: it also hides a
// password that has a space in it, or no scheme before it.
func Addresses(text string) string {
	text = brokenUser.ReplaceAllLiteralString(URLs(text), "://"+Hidden+"@")
	return anyUser.ReplaceAllString(text, "${1}"+Hidden+"@")
}
