package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/watch/session"
	"coppice.dev/coppice/internal/watch/view"
)

func newReplayCommand(streams Streams) *cobra.Command {
	opts := session.ReplayOptions{Out: streams.Out, Err: streams.Err}
	var output string
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Play a recording, or draw its timeline",
		Long: `Play what --record wrote for watch, bootstrap, apply or delete, or draw it.
It needs no cluster. A recording that was cut off plays up to the cut.`,
		Example: `  coppice replay bootstrap.jsonl --speed 60
  coppice replay bootstrap.jsonl --save timeline.html`,
		Args: takes(1, 1, "one argument, the file that --record wrote"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if valid := opts.Speed >= 0; !valid {
				return fmt.Errorf("--speed cannot be %g: give 1 for real time, or 0 for no pauses", opts.Speed)
			}
			opts.Recording, opts.JSON = args[0], output == "json"
			if !cmd.Flags().Changed("speed") && (opts.JSON || view.AsTerminal(streams.Out) == nil) {
				opts.Speed = 0
			}
			return session.Replay(cmd.Context(), opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Save, "save", "", "draw a timeline in `FILE`, as HTML, and play nothing")
	flags.Float64Var(&opts.Speed, "speed", 10, "play `N` times faster than life; 0 for no pauses, as in a pipe")
	outputFlag(cmd, &output, "text, or json for one event a line", "text", "json")
	return cmd
}
