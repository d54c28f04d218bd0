package follow

import (
	"testing"

	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/trace"
)

func TestExit(t *testing.T) {
	due := func(phase event.Phase, message string, reasons ...string) trace.Due {
		return trace.Due{Phase: phase, Message: message, Reasons: append(reasons, ""), Firm: true}
	}
	unasked, infirm := due(event.Failed, ""), due(event.Failed, "")
	unasked.Unasked, infirm.Firm = true, false
	for name, tc := range map[string]struct {
		due       trace.Due
		condition string
		ends      bool
	}{
		"stalled":                       {due(event.Failed, ""), "", true},
		"retrying":                      {due(event.Failing, "timeout"), "", false},
		"a template error":              {due(event.Failing, "upgrade failed: execution error at (a.yaml:1:2): no"), "", true},
		"stalled, with other exits":     {due(event.Failed, "execution error at (", "InstallFailed"), "reason=UpgradeFailed", false},
		"rolled back":                   {due(event.Failing, "", "RollbackSucceeded", "UpgradeFailed"), "reason=UpgradeFailed", true},
		"a message with an equals sign": {due(event.Failing, "so a=b here"), "message=a=b", true},
		"ready":                         {due(event.Ready, "words"), "message=words", false},
		"not asked to try again yet":    {unasked, "", false},
		"about to be dropped":           {infirm, "", false},
	} {
		var exits []Exit
		if tc.condition != "" {
			e, err := ParseExit(tc.condition)
			if err != nil {
				t.Fatal(err)
			}
			exits = append(exits, e)
		}
		if err := exit(tc.due, exits); (err != nil) != tc.ends {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
