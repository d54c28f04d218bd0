package values

import (
	"regexp"

	"coppice.dev/coppice/internal/redact"
)

// secretKey matches a line up to the value of a key that sounds secret.
var secretKey = regexp.MustCompile(`(?i)^(.*?(?:pas+w|pwd|secret|token)\w*["']?\s*[:=]\s*)\S.*`)

func hasURLPassword(text string) bool { return len(redact.Passwords(text)) > 0 }

// maskLine makes a line of a file that is not secret fit to quote.
func maskLine(line string) string {
	return secretKey.ReplaceAllString(redact.Addresses(line), "${1}"+Hidden)
}
