package cli

import (
	"os"
	"strings"
	"testing"
)

func TestTheReadmeShowsARealPlan(t *testing.T) {
	t.Chdir("../..")
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(readme), "```console\n$ coppice ")
	example, _, _ = strings.Cut(example, "```")
	command, want, _ := strings.Cut(example, "\n")
	var out strings.Builder
	if status := Run(t.Context(), strings.Fields(command), Streams{Out: &out, Err: &out}); status != 0 || out.String() != want {
		t.Errorf("coppice %s exited with %d, and printed:\n%s", command, status, &out)
	}
}
