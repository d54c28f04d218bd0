package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/sandbox"
)

const (
	tutorial = "docs/tutorial.md"
	// question ends the gate's question. What follows it on a page is typed.
	question = "Type yes to go ahead: "
	// patience only ends a command that would hang.
	patience = 20 * time.Minute
)

// step is a command of a page, and the output that the page shows for it.
type step struct {
	line            int
	command, output string
}

// steps reads a console block. Any other is one script, whose output does not matter.
func (b block) steps() (steps []step) {
	if b.language != "console" {
		return []step{{b.start, "set -e\n" + strings.Join(b.lines, "\n"), "…\n"}}
	}
	for i, line := range b.lines {
		if command, ok := strings.CutPrefix(line, "$ "); ok || i == 0 {
			steps = append(steps, step{line: b.start + i, command: command})
		} else {
			steps[len(steps)-1].output += line + "\n"
		}
	}
	return steps
}

// matches reports whether output is what a page shows. A line "…" stands for any lines, and "…" in a line for any text.
func matches(shown, output string) bool {
	pattern := `\A`
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	return regexp.MustCompile(pattern + `\z`).MatchString(output)
}

// offline reports whether a block can run with no cluster, no sandbox and no network.
func (b block) offline() bool {
	for _, line := range b.commands() {
		for _, args := range invocations(line) {
			cmd, err := parse(args)
			if err != nil {
				continue // it fails before it reaches anything
			}
			switch name := strings.TrimPrefix(cmd.CommandPath(), "coppice "); name {
			case "plan":
				if !slices.ContainsFunc([]string{"from", "pivot"}, cmd.Flags().Changed) {
					return false
				}
			case "init", "lint", "render", "explain", "units", "schema", "template", "replay", "version", "help", "completion", "ci parse", "ci pipeline", "ci template":
			default:
				return false
			}
		}
	}
	return true
}

// reader is someone who follows a page, in a directory that holds only examples/.
type reader struct{ page, dir, home string }

func newReader(t *testing.T, p page) reader {
	t.Helper()
	r := reader{page: p.name, dir: filepath.Join(t.TempDir(), "my work"), home: t.TempDir()}
	check(t, os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS(filepath.Join(root, "examples"))))
	return r
}

// follow runs a block at a terminal. A command may only fail if the next one is `echo $?`.
func (r reader) follow(t *testing.T, b block) {
	t.Helper()
	steps, status := b.steps(), 0
	for i, s := range steps {
		var output string
		output, status = r.run(t, s, status)
		if shown := i+1 < len(steps) && steps[i+1].command == "echo $?"; !matches(s.output, output) || status != 0 && !shown {
			t.Fatalf("%s:%d: %s\nexited with %d, and printed:\n%s", r.page, s.line, s.command, status, output)
		}
	}
}

func (r reader) run(t *testing.T, s step, lastStatus int) (output string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf("(exit %d)\n%s", lastStatus, s.command))
	cmd.Dir, cmd.WaitDelay = r.dir, time.Minute
	cmd.Env = append(cmd.Environ(), "COPPICE_HOME="+r.home, "KUBECONFIG=")
	_, rest, asked := strings.Cut(s.output, question)
	answer, _, _ := strings.Cut(rest, "\n")
	if asked {
		cmd.Stdin = terminal(t, answer+"\n")
	}
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	t.Logf("line %d: %s", s.line, time.Since(start).Round(100*time.Millisecond))
	// The terminal echoes the answer, and the output does not go there.
	return strings.Replace(string(out), question, question+answer+"\n", 1), cmd.ProcessState.ExitCode()
}

func TestOfflineTranscriptsAreReal(t *testing.T) {
	for _, p := range pages(t) {
		blocks := slices.DeleteFunc(p.blocks, func(b block) bool { return b.language != "console" || !b.offline() })
		if p.name == tutorial || len(blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(p.name), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, p)
			for _, b := range blocks {
				r.follow(t, b)
			}
		})
	}
}

func TestTutorial(t *testing.T) {
	p := readPage(t, tutorial)
	r := newReader(t, p)
	box := sandbox.Open(r.home)
	t.Cleanup(func() { check(t, box.Down(context.Background())) })
	for _, b := range p.blocks {
		if testing.Short() && !b.offline() {
			t.Skipf("it holds up to line %d, and the rest needs the sandbox", b.start)
		}
		r.follow(t, b)
	}
	if box.Running() {
		t.Error("it leaves the sandbox running")
	}
}

func TestOnlyAnEllipsisIsFree(t *testing.T) {
	const shown = "a (1)\n…\nb … c\n"
	for output, want := range map[string]bool{
		"a (1)\nb x c\n": true, "a (1)\n\nx\nb x y c\n": true,
		"a 1\nb x c\n": false, "x\na (1)\nb x c\n": false, "a (1)\nb x c\nx\n": false, "a (1)\nb \n c\n": false,
	} {
		if matches(shown, output) != want {
			t.Errorf("%q: want %t", output, want)
		}
	}
}
