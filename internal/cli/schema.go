package cli

import (
	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/schema"
)

func newSchemaCommand(streams Streams) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the values, for editors",
		Example: `  coppice schema > values.schema.json
  # then start values.yaml with:
  # yaml-language-server: $schema=values.schema.json`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return writeJSON(streams.Out, schema.Values()) },
	}
}
