package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"al.essio.dev/pkg/shellescape"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/values"
)

func writeJSON(w io.Writer, v any) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(harmless.JSON(document.Bytes()))
	return err
}

func printWarnings(streams Streams, warnings []*values.Problem) {
	if streams.warnings != nil {
		*streams.warnings += len(warnings)
	}
	for _, w := range warnings {
		fmt.Fprintln(streams.Err, w)
	}
}

// commandLine returns a command of coppice that can be pasted into a shell.
func commandLine(words ...string) string {
	return "coppice " + shellescape.QuoteCommand(words)
}
