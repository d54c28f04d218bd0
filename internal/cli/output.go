package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"coppice.dev/coppice/internal/values"
)

func checkChoice(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s cannot be %q. %s", flag, value, values.Suggest(value, choices))
}

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
