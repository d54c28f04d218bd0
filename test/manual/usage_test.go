package manual

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/cli"
)

// token is a comment, a redirection with its target, an operator, or a word with its quotes.
var token = regexp.MustCompile(`#.*|\d?[<>]+&?\s*(?:"[^"]*"|[^\s;&|)])+|[;&|()]+|(?:'[^']*'|"[^"]*"|\\.|[^\s;&|()<>])+`)

var quoted = regexp.MustCompile(`'([^']*)'|"([^"]*)"|\\(.)`)

// invocations returns the arguments of each coppice command in a line of shell.
func invocations(line string) (found [][]string) {
	starts, collects := true, false
	for _, word := range token.FindAllString(line, -1) {
		switch {
		case strings.ContainsAny(word[:1], ";&|()"):
			starts, collects = true, false
		case word[0] == '#' || redirection.MatchString(word):
		case collects:
			found[len(found)-1] = append(found[len(found)-1], quoted.ReplaceAllString(word, "$1$2$3"))
		case starts && (word == "coppice" || strings.HasSuffix(word, "/coppice") && !strings.Contains(word, "=")):
			found, collects = append(found, []string{}), true
		default:
			starts = starts && (strings.Contains(word, "=") || slices.Contains([]string{"-", "$", "!", "if", "then", "do", "time"}, word))
		}
	}
	return found
}

var (
	redirection = regexp.MustCompile(`^\d?[<>]`)
	flowScript  = regexp.MustCompile(`^\s*script: \[(.*)\]$`)
)

// commands returns a block's lines of shell by their number, each with the lines that continue it.
func (b block) commands() map[int]string {
	commands := map[int]string{}
	for i := 0; i < len(b.lines); i++ {
		number, line := b.start+i, flowScript.ReplaceAllString(b.lines[i], "$1")
		for i+1 < len(b.lines) && (strings.HasSuffix(line, `\`) || b.language == "yaml" && strings.HasPrefix(strings.TrimSpace(b.lines[i+1]), "--")) {
			i++
			line = strings.TrimSuffix(line, `\`) + " " + b.lines[i]
		}
		// In a transcript or a message, the other lines are output.
		if strings.HasPrefix(line, "$ ") || slices.Contains([]string{"sh", "bash", "yaml"}, b.language) {
			commands[number] = line
		}
	}
	return commands
}

// parse checks a command line as coppice does before it starts any work, and returns its command.
func parse(args []string) (*cobra.Command, error) {
	tree := cli.NewCommand(cli.Streams{Out: io.Discard, Err: io.Discard})
	for _, cmd := range commandsOf(tree) {
		cmd.RunE = func(*cobra.Command, []string) error { return nil }
	}
	tree.SetArgs(args)
	return tree.ExecuteC()
}

func commandsOf(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsOf(sub)...)
	}
	return all
}

func TestEveryCommandInABlockIsAccepted(t *testing.T) {
	count := 0
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			for number, line := range b.commands() {
				for _, args := range invocations(line) {
					count++
					if _, err := parse(args); err != nil {
						t.Errorf("%s:%d: coppice %q: %v", p.name, number, args, err)
					}
				}
			}
		}
	}
	if t.Logf("%d commands", count); count < 100 {
		t.Error("the test has lost sight of the commands")
	}
}

// A sentence may name a command without its arguments, or a flag without its value.
func TestEveryCommandAndFlagInASentenceExists(t *testing.T) {
	for _, p := range pages(t) {
		for i, line := range p.prose {
			for _, span := range codeSpan.FindAllStringSubmatch(line, -1) {
				for _, args := range invocations(strings.ReplaceAll(span[1], `\|`, "")) {
					if err := checkNames(args); err != nil {
						t.Errorf("%s:%d: %s: %v", p.name, i+1, span[0], err)
					}
				}
			}
		}
	}
}

func checkNames(args []string) error {
	cmd, rest, err := cli.NewCommand(cli.Streams{}).Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range rest {
		name, _, _ := strings.Cut(strings.Trim(word, "[]"), "=")
		if flag, isFlag := strings.CutPrefix(name, "--"); isFlag && cmd.Flag(flag) == nil {
			return errors.New("there is no flag " + name)
		} else if !isFlag && cmd.HasSubCommands() && word != strings.ToUpper(word) {
			return errors.New("there is no command " + word)
		}
	}
	return nil
}

func TestEveryMakeTargetExists(t *testing.T) {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	check(t, err)
	target := regexp.MustCompile("(?m)(?:^|`|&& |=\\S+ )make ([a-z-]+)")
	for _, p := range pages(t) {
		text := codeSpan.FindAllString(strings.Join(p.prose, "\n"), -1)
		for _, b := range p.blocks {
			text = append(text, b.lines...)
		}
		for _, match := range target.FindAllStringSubmatch(strings.Join(text, "\n"), -1) {
			if !strings.Contains(string(makefile), "\n"+match[1]+":") {
				t.Errorf("%s: the Makefile has no target %s", p.name, match[1])
			}
		}
	}
}

func TestTheChecksSeeWhatAShellWould(t *testing.T) {
	for line, want := range map[string][][]string{
		`A=1 coppice plan 'my site' --set a=b\ c 2>&1 > "a b" # coppice no`: {{"plan", "my site", "--set", "a=b c"}},
		`$ bin/coppice lint s && x=$(coppice version) | grep coppice`:       {{"lint", "s"}, {"version"}},
		`make image REGISTRY=example.net/coppice`:                           nil,
	} {
		if diff := cmp.Diff(want, invocations(line)); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
	for _, wrong := range []string{"plna s", "plan", "plan s --no-such", "plan s -o yaml", "plan s --pivot --from t", "watch Unit"} {
		if _, err := parse(strings.Fields(wrong)); err == nil {
			t.Errorf("coppice %s is accepted", wrong)
		}
	}
	for _, wrong := range []string{"plna", "images lok", "plan --no-such"} {
		if checkNames(strings.Fields(wrong)) == nil {
			t.Errorf("`coppice %s` is accepted", wrong)
		}
	}
}
