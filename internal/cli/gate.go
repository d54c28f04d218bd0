package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"coppice.dev/coppice/internal/fleet"
)

func newGate(streams Streams, allow bool) fleet.Gate {
	return fleet.Gate{Allow: allow, Ask: asker(streams), Show: func(r *fleet.Result) error { return showPlan(streams, "text", r) }}
}

// asker returns a way to ask the user, or nil unless the input is a terminal: a stray line in a pipe is no consent.
func asker(streams Streams) func(context.Context, string) (bool, error) {
	if !isTerminal(streams.In) {
		return nil
	}
	return func(ctx context.Context, question string) (bool, error) {
		fmt.Fprintf(streams.Err, "\n%s ", question)
		line, err := abandonable(ctx, func() (string, error) { return bufio.NewReader(streams.In).ReadString('\n') })
		if err != nil {
			// Ctrl-C or Ctrl-D is a no, whatever was typed before it, and leaves the line open.
			fmt.Fprintln(streams.Err)
			return false, nil
		}
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "yes" || answer == "y", nil
	}
}
