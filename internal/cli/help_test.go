package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && !cmd.Hidden && cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, line, isCommand := strings.Cut(line, "coppice ")
			// What the shell would quote or redirect is left out.
			words := strings.Fields(line[:strings.IndexAny(line+"\n", "'\"|><#&)\n")])
			if found, rest, err := newRootCommand(Streams{}).Find(words); isCommand && (err != nil || !found.HasParent()) {
				t.Errorf("coppice %s: no such command", line)
			} else if isCommand {
				if err := found.ParseFlags(append(rest, "a")); err != nil {
					t.Errorf("coppice %s: %v", line, err)
				}
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand(Streams{}))
}
