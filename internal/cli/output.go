package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"al.essio.dev/pkg/shellescape"

	"coppice.dev/coppice/internal/values"
)

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func printWarnings(streams Streams, warnings []*values.Problem) {
	for _, w := range warnings {
		fmt.Fprintln(streams.Err, w)
	}
}

// commandLine returns a command of coppice that can be pasted into a shell.
func commandLine(words ...string) string {
	return "coppice " + shellescape.QuoteCommand(words)
}
