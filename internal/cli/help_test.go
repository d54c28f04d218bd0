package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The examples are in docs/commands.md, where test/manual holds each to the command's arguments and flags.
func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	walk(NewCommand(Streams{}), func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		var out strings.Builder
		args := append(strings.Fields(cmd.CommandPath())[1:], "--help")
		if status := Run(t.Context(), args, Streams{Out: &out, Err: &out}); status != 0 || cmd.Short == "" {
			t.Errorf("%s has no help: %s", cmd.CommandPath(), &out)
		}
		_, examples, _ := strings.Cut(out.String(), "\nExamples:\n")
		if examples, _, _ = strings.Cut(examples, "\nFlags:"); !strings.Contains(examples, cmd.CommandPath()) {
			t.Errorf("the help of %s has no example of it", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if placeholder, _ := pflag.UnquoteUsage(flag); placeholder != "" && !strings.Contains(flag.Usage, "`") {
				t.Errorf("%s --%s does not name its value, which the help and the completion go by", cmd.CommandPath(), flag.Name)
			}
		})
	})
}
