package cli

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/schema"
	"coppice.dev/coppice/internal/textfile"
)

func newCompletionCommand(streams Streams) *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script that completes commands in a shell",
		Long: `Print a script that completes commands, flags and their values, directories,
cluster names, units and keys. In bash it needs the package bash-completion.`,
		Example: `  coppice completion bash > ~/.local/share/bash-completion/completions/coppice
  coppice completion zsh > "${fpath[1]}/_coppice"
  coppice completion fish > ~/.config/fish/completions/coppice.fish`,
		Args: cobra.MatchAll(takes(1, 1, "one argument: bash, zsh or fish"), func(_ *cobra.Command, args []string) error {
			return checkChoice("the shell", args[0], shells...)
		}),
		ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(streams.Out, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(streams.Out)
			default:
				return cmd.Root().GenFishCompletion(streams.Out, true)
			}
		},
	}
}

// addCompletions completes a command's arguments and flags by the placeholders that its help gives them.
func addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		complete := completerOf(placeholder)
		if choices := flag.Annotations[choicesKey]; choices != nil {
			complete = oneOf(choices...)
		}
		if placeholder != "" {
			// This only fails for a flag that has a completion of its own, which stays.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete)
		}
	})
}

// completeWith gives a flag a completion that its placeholder does not tell.
func completeWith(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag's name is misspelt in the code
	}
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	usage, _, _ := strings.Cut(cmd.Use, " --")
	placeholders := strings.Fields(usage)[1:]
	if strings.Contains(usage, "...") {
		return completerOf(placeholders[0])(cmd, args, typed)
	} else if len(args) < len(placeholders) {
		return completerOf(placeholders[len(args)])(cmd, args, typed)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func completerOf(placeholder string) cobra.CompletionFunc {
	switch strings.Trim(placeholder, "[].") {
	case "SITE", "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "FILE", "VARIANT|FILE", "NAME", "CHART": // where a NAME is asked for, a chart or a directory will do too
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case "CLUSTER":
		return completeCluster
	case "UNIT":
		return completeUnit
	case "KEY":
		return completeKey("")
	}
	return cobra.NoFileCompletions
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return startingWith(typed, choices), cobra.ShellCompDirectiveNoFileComp
	}
}

func startingWith(typed string, words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, typed) })
}

// completeCluster does not load the site, since a Tab must not take seconds or have sops ask for a key.
func completeCluster(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, _ := completeWorkload(cmd, args, typed)
	if len(args) > 0 {
		var management struct{ Cluster struct{ Name string } }
		// Values that cannot be read leave the default name.
		content, _ := textfile.ReadRegular(filepath.Join(args[0], "values.yaml"), textfile.MaxSize)
		_ = yaml.Unmarshal(content, &management)
		if name := cmp.Or(management.Cluster.Name, "management-cluster"); strings.HasPrefix(name, typed) && !strings.Contains(name, "{{") {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeWorkload(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	dirs, _ := cmd.Flags().GetStringArray("workload")
	if len(args) > 0 {
		entries, _ := os.ReadDir(filepath.Join(args[0], workloadsDir))
		for _, entry := range entries {
			dirs = append(dirs, filepath.Join(args[0], workloadsDir, entry.Name()))
		}
	}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !strings.HasPrefix(info.Name(), ".") {
			names = append(names, info.Name())
		}
	}
	// cobra parses the flags twice for a completion, which doubles a list.
	slices.Sort(names)
	return startingWith(typed, slices.Compact(names)), cobra.ShellCompDirectiveNoFileComp
}

func completeUnit(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return startingWith(typed, builtInUnits()), cobra.ShellCompDirectiveNoFileComp
}

func builtInUnits() (names []string) {
	units, _ := render.BuiltInUnits("capd") // a completion has nowhere to report a failure
	for _, u := range units {
		names = append(names, u.Name)
	}
	return names
}

// completeKey completes a path of the values one level at a time, and puts end after a leaf.
func completeKey(end string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (keys []string, _ cobra.ShellCompDirective) {
		parent := typed[:strings.LastIndex(typed, ".")+1]
		at := schema.Values()
		for name := range strings.FieldsFuncSeq(parent, func(r rune) bool { return r == '.' }) {
			if at = below(at, name); at == nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
		}
		names := slices.Sorted(maps.Keys(at.Properties))
		if parent == "units." {
			names = builtInUnits()
		}
		for _, name := range names {
			if next := below(at, name); next != nil && (next.Properties != nil || below(next, "") != nil) {
				keys = append(keys, parent+name+".")
			} else {
				keys = append(keys, parent+name+end)
			}
		}
		return startingWith(typed, keys), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// below returns the schema of a key, or nil if there is no such key.
func below(s *schema.Schema, name string) *schema.Schema {
	others, _ := s.Others.(*schema.Schema)
	return cmp.Or(s.Properties[name], others)
}
