package follow

import (
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/trace"
)

// Exit is a failure that ends a watch: a whole reason, or a part of a message.
type Exit struct{ reason, message string }

// ParseExit reads reason=REASON or message=TEXT.
func ParseExit(text string) (Exit, error) {
	switch key, value, _ := strings.Cut(text, "="); {
	case key == "reason" && value != "":
		return Exit{reason: value}, nil
	case key == "message" && value != "":
		return Exit{message: value}, nil
	}
	return Exit{}, fmt.Errorf("%q is no exit condition: write reason=REASON or message=TEXT, such as reason=UpgradeFailed", text)
}

// exit returns the error to end the watch with, if an object has failed in one of the given ways.
func exit(due trace.Due, exits []Exit) error {
	if due.Unasked || !due.Firm || due.Phase != event.Failed && due.Phase != event.Failing {
		return nil
	}
	ends := len(exits) == 0 && (due.Phase == event.Failed || watch.ChartFaultOf(due.Message) != watch.NoChartFault)
	if !ends && !slices.ContainsFunc(exits, func(e Exit) bool {
		return e.reason != "" && slices.Contains(due.Reasons, e.reason) || e.message != "" && strings.Contains(due.Message, e.message)
	}) {
		return nil
	}
	failed := event.Object{Reason: due.Reasons[0], Message: due.Message}
	return fmt.Errorf("%s failed: %s\nMend the cause, then watch again with --reconcile", due.Ref, failed.Detail())
}
