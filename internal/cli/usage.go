package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/values"
)

// Annotations of a flag.
const (
	choicesKey  = "choices"  // the values that it takes
	excludesKey = "excludes" // the flags that it cannot go with
	needsKey    = "needs"    // the flags that it cannot go without
	writesKey   = "writes"   // it names a file that the command replaces
)

func annotate(cmd *cobra.Command, flag, key string, list ...string) {
	if err := cmd.Flags().SetAnnotation(flag, key, list); err != nil {
		panic(err) // the flag's name is misspelt in the code
	}
}

// outputFlag adds -o, whose default is the first format.
func outputFlag(cmd *cobra.Command, format *string, usage string, formats ...string) {
	cmd.Flags().StringVarP(format, "output", "o", formats[0], "the `FORMAT`: "+usage)
	annotate(cmd, "output", choicesKey, formats...)
}

// takes returns the Args of a command that has from least to most arguments, which what describes.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least || len(args) > most:
			return fmt.Errorf("%s takes %s. See `%[1]s --help`", cmd.CommandPath(), what)
		case slices.Contains(args, ""):
			return fmt.Errorf("an argument is empty, and %s takes %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

var (
	noArguments  = takes(0, 0, "no argument")
	oneSite      = takes(1, 1, "one argument, the site's directory")
	optionalSite = takes(0, 1, "at most one argument, the site's directory")
)

// addChecks has a command report the mistakes in its flags with those in its
// arguments. One that only holds others prints its help.
func addChecks(cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = noSuchCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	checkArguments := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		mistakes := []error{checkArguments(cmd, args)}
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			mistakes = append(mistakes, checkFlag(cmd.Flags(), flag), checkWritten(cmd.Flags(), flag))
		})
		return errors.Join(mistakes...)
	}
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := fmt.Sprintf("See `%s --help`", cmd.CommandPath())
	if nearest, ok := values.Nearest(args[0], subcommands(cmd)); ok {
		hint = "Did you mean " + nearest + "?"
	}
	return fmt.Errorf("unknown command %q for %s. %s", args[0], cmd.CommandPath(), hint)
}

func subcommands(cmd *cobra.Command) (names []string) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return names
}

// checkFlag looks at a flag that was given. An unset shell variable leaves its
// value empty, or makes it the next flag. Neither may pass, or `--cluster "$NAME"`
// would be every cluster, and `--save $FILE --sandbox` the real one.
func checkFlag(all *pflag.FlagSet, flag *pflag.Flag) error {
	name, value := "--"+flag.Name, flag.Value.String()
	for _, other := range flag.Annotations[excludesKey] {
		if all.Changed(other) {
			return fmt.Errorf("%s and --%s do not go together: remove one", name, other)
		}
	}
	for _, other := range flag.Annotations[needsKey] {
		if !all.Changed(other) {
			return fmt.Errorf("%s needs --%s", name, other)
		}
	}
	for _, value := range valuesOf(flag) {
		word, _, _ := strings.Cut(value, "=")
		if next, isFlag := strings.CutPrefix(word, "--"); isFlag && all.Lookup(next) != nil {
			return fmt.Errorf("%s needs a value, and what follows it is the flag %s", name, word)
		}
	}
	switch choices := flag.Annotations[choicesKey]; {
	case value == "" || flag.Name == "cluster" && slices.Contains(valuesOf(flag), ""):
		return fmt.Errorf("%s is empty: give it a value, or leave it out", name)
	case flag.Value.Type() == "duration" && strings.HasPrefix(value, "-"):
		return fmt.Errorf("%s cannot be negative", name)
	case choices != nil:
		return checkChoice(name, value, choices...)
	}
	return nil
}

func valuesOf(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// checkWritten keeps a command from writing over a file that it was given, or over a site's own.
func checkWritten(all *pflag.FlagSet, flag *pflag.Flag) error {
	if _, writes := flag.Annotations[writesKey]; !writes {
		return nil
	}
	path := flag.Value.String()
	var inputs []string
	all.Visit(func(other *pflag.Flag) {
		_, written := other.Annotations[writesKey]
		if placeholder, _ := pflag.UnquoteUsage(other); !written && placeholder == "FILE" {
			inputs = append(inputs, valuesOf(other)...)
		}
	})
	switch {
	case slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }):
		return fmt.Errorf("--%s would write over %s, which the command reads: name another file", flag.Name, path)
	case slices.Contains([]string{"values.yaml", "secrets.yaml", "coppice.yaml", "kustomization.yaml", osimage.LockFile}, filepath.Base(path)):
		return fmt.Errorf("--%s would write %s, which is a site's file: name another", flag.Name, path)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func checkChoice(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s cannot be %q. %s", flag, value, values.Suggest(value, choices))
}

// flagError adds what to type instead to an error of the flags' parser.
func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		if want, known := map[string]string{
			"duration": "a time with its unit, such as 90s, 45m or 2h",
			"int":      "a whole number",
			"float64":  "a number",
			"bool":     "true or false",
		}[flag.Value.Type()]; known {
			return fmt.Errorf("--%s cannot be %q: give %s", flag.Name, invalid.GetValue(), want)
		}
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		typed := unknown.GetSpecifiedName()
		if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
			// The parser would quote all that follows, which may be a value.
			typed, _, _ = strings.Cut(shorthands, "=")
			err = fmt.Errorf("unknown flag: -%s", typed)
		}
		if nearest, ok := values.Nearest(typed, names); ok {
			return fmt.Errorf("%w. Did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
}
