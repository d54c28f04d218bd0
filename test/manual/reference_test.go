package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"coppice.dev/coppice/internal/cli"
)

const (
	reference = "docs/commands.md"
	generated = "<!-- The rest is generated from the help: COPPICE_UPDATE=1 go test -short ./test/manual -->\n"
)

func TestTheReferenceIsTheHelp(t *testing.T) {
	path := filepath.Join(root, reference)
	content, err := os.ReadFile(path)
	check(t, err)
	written, _, _ := strings.Cut(string(content), generated)
	want := written + generated + describeAll()
	if os.Getenv("COPPICE_UPDATE") != "" {
		check(t, os.WriteFile(path, []byte(want), 0o644))
	} else if diff := cmp.Diff(want, string(content)); diff != "" {
		t.Errorf("%s is out of date, and COPPICE_UPDATE=1 rewrites it:\n%s", reference, diff)
	}
}

func describeAll() string {
	var index, sections strings.Builder
	index.WriteString("\n## Every command\n\n| Command | Does |\n|---|---|\n")
	for _, cmd := range commandsOf(cli.NewCommand(cli.Streams{}))[1:] {
		if !cmd.Hidden {
			path := cmd.CommandPath()
			fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", strings.TrimPrefix(path, "coppice "), strings.ReplaceAll(path, " ", "-"), cmd.Short)
			describe(&sections, cmd)
		}
	}
	return index.String() + sections.String()
}

// markup is what Markdown would not leave as text, in the help's prose.
var markup = strings.NewReplacer("$", `\$`, "~", `\~`, "<", `\<`, "*", `\*`, "|", `\|`)

func describe(out *strings.Builder, cmd *cobra.Command) {
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	fmt.Fprintf(out, "\n## %s\n\n", cmd.CommandPath())
	if !cmd.HasSubCommands() {
		fmt.Fprintf(out, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	fmt.Fprintf(out, "%s\n\n```sh\n%s\n```\n", markup.Replace(about), regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))
	header := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	row := func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		placeholder, usage := pflag.UnquoteUsage(flag)
		name, value := strings.TrimSpace("--"+flag.Name+" "+placeholder), "`"+flag.DefValue+"`"
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		switch flag.DefValue {
		case "", "false", "[]", "0s":
			value = ""
		}
		fmt.Fprintf(out, "%s| `%s` | %s | %s |\n", header, name, value, markup.Replace(usage))
		header = ""
	}
	cmd.LocalFlags().VisitAll(row)
	cmd.InheritedFlags().VisitAll(row)
}

func TestTheReferenceNamesEveryVariableThatTheProgramReads(t *testing.T) {
	page := strings.Join(readPage(t, reference).prose, "\n")
	read := regexp.MustCompile(`(?:[Gg]etenv\(|LookupEnv\(|Variable += )"([A-Z_]+)"`)
	check(t, filepath.WalkDir(filepath.Join(root, "internal"), func(path string, _ os.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := os.ReadFile(path)
		for _, match := range read.FindAllSubmatch(code, -1) {
			if !strings.Contains(page, "`"+string(match[1])+"`") {
				t.Errorf("%s lacks %s, which %s reads", reference, match[1], path)
			}
		}
		return err
	}))
}
