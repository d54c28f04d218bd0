package redact

import (
	"encoding/base64"
	"regexp"
	"strings"
)

var (
	// privateKey matches a key in PEM or OpenPGP's armor, also with its line breaks escaped. A mere mention of the header is none.
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])*[A-Za-z0-9+/].*?(?:-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|$)`)
	// passwordHash matches the forms of crypt(3), also with its dollars escaped for a shell, and those of htpasswd, LDAP and GRUB.
	passwordHash = regexp.MustCompile(`\$(?:[1567y]|2[abxy]?|gy|apr1|sha1|md5|scrypt|argon2(?:id|i|d)|pbkdf2[\w-]*)\\?\$[./\w$=,+\\-]*[./A-Za-z0-9+]{20,}=*` +
		`|\{S?SHA(?:256|512)?\}[A-Za-z0-9+/]{26,}=*|grub\.pbkdf2\.sha512\.\d+\.[0-9A-Fa-f.]{32,}`)
	// urlToken matches a URL's user that has no password, and is too long for a name.
	urlToken = regexp.MustCompile(`((?:https?|oci)://)[\w.~%+=-]{16,}(@[\w\[])`)
)

// HasCredential reports whether a text holds a private key, a password's hash, or a URL
// with a password or a token. It also looks into a text that is all base64.
func HasCredential(text string) bool {
	if hasCredential(text) {
		return true
	}
	// A shorter one is too short for any of them.
	const shortest = 24
	if len(text) < shortest || strings.ContainsAny(text[:shortest], " .:-_{") {
		return false
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return err == nil && hasCredential(string(decoded))
}

// hasCredential runs a pattern only where its marks are, since every value passes here.
func hasCredential(text string) bool {
	return len(Passwords(text)) > 0 || hasToken(text) || hasKey(text) || hasHash(text)
}

func hasToken(text string) bool { return strings.Contains(text, "@") && urlToken.MatchString(text) }

func hasKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") && privateKey.MatchString(text)
}

func hasHash(text string) bool {
	marked := strings.Count(text, "$") > 1 || strings.Contains(text, "SHA") || strings.Contains(text, "grub.pbkdf2")
	return marked && passwordHash.MatchString(text)
}

// Credentials hides the private keys, the hashes of passwords and the tokens of URLs in a text.
func Credentials(text string) string {
	if hasKey(text) {
		text = privateKey.ReplaceAllLiteralString(text, Hidden)
	}
	if hasHash(text) {
		text = passwordHash.ReplaceAllLiteralString(text, Hidden)
	}
	if hasToken(text) {
		text = urlToken.ReplaceAllString(text, "${1}"+Hidden+"${2}")
	}
	return text
}
