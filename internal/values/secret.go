package values

import (
	"regexp"

	"coppice.dev/coppice/internal/redact"
)

// secretKey matches a line up to the value of a key that sounds secret.
var secretKey = regexp.MustCompile(`(?i)^(.*?(?:pas+w|passphrase|pwd|secret|token|private[_-]?key|api[_-]?key|bgp_peers)\w*["']?\s*[:=]\s*)\S.*`)

// keyLine matches a line of a key in PEM.
var keyLine = regexp.MustCompile(`^(\s*)[A-Za-z0-9+/]{60,}=*\s*$`)

func hasURLPassword(text string) bool { return len(redact.Passwords(text)) > 0 }

// maskLine makes a line of a file that is not secret fit to quote.
func maskLine(line string) string {
	line = keyLine.ReplaceAllString(redact.Credentials(line), "${1}"+Hidden)
	return secretKey.ReplaceAllString(redact.Addresses(line), "${1}"+Hidden)
}
