// Package cli is coppice's command line: flags in, text out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/redact"
)

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// exitClosedPipe is what a shell reports of a program that SIGPIPE ended.
const exitClosedPipe = 128 + int(syscall.SIGPIPE)

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out, errs := &outlet{to: streams.Out, stop: stop}, &outlet{to: streams.Err, stop: stop}
	root := NewCommand(Streams{In: streams.In, Out: out.writer(), Err: errs.writer()})
	// Given nil, cobra would read the process's arguments.
	root.SetArgs(append([]string{}, args...))
	err := cmp.Or(refuseRepeats(root, args), refuseAmbiguousPaths(args))
	if err == nil {
		err = root.ExecuteContext(ctx)
	}

	status, lost := 0, out.err()
	if code, ok := errors.AsType[exitCode](err); ok {
		status = int(code)
	} else if err != nil {
		status = 1
		if cause := context.Cause(ctx); cause != nil && (err.Error() == cause.Error() || err.Error() == ctx.Err().Error()) {
			err = errors.New("interrupted")
		}
		if lost == nil || !errors.Is(err, lost) {
			// This is the last guard against what libraries and servers put in an error.
			fmt.Fprintln(streams.Err, harmless.Lines(redact.URLs(err.Error())))
		}
	}
	switch {
	case errors.Is(context.Cause(ctx), errClosedPipe):
		return exitClosedPipe
	case lost != nil:
		fmt.Fprintln(streams.Err, "the output is incomplete:", lost)
		return 1
	}
	return status
}

// NewCommand returns the tree of commands. Each checks its arguments and flags
// in Args, which opens and changes nothing, and does its work in RunE.
func NewCommand(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "coppice",
		Short: "Run the cluster lifecycle of Sylva, with no machine replaced unannounced",
		Long: `coppice runs the cluster lifecycle of Sylva. No machine is replaced unless
"coppice plan" said so first, and said why.

A SITE is a directory of Sylva's values, or one of its kustomize environments.`,
		Example: `  coppice demo
  coppice init site/ --infra metal3 --bootstrap rke2
  coppice bootstrap site/ --sandbox
  coppice plan site/ --sandbox`,
		Version:       versionText(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print coppice's version")
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(flagError)
	addGroup(root, "Read a site:",
		newInitCommand(streams), newRenderCommand(streams), newUnitsCommand(streams), newPlanCommand(streams),
		newLintCommand(streams), newExplainCommand(streams), newSchemaCommand(streams), newTemplateCommand(streams))
	addGroup(root, "Work on clusters:",
		newBootstrapCommand(streams), newApplyCommand(streams), newPauseCommand(streams), newDeleteCommand(streams), newGuardCommand(streams),
		newWatchCommand(streams), newReplayCommand(streams), newStatusCommand(streams), newImagesCommand(streams))
	addGroup(root, "Try it out:", newDemoCommand(streams), newSandboxCommand(streams), newCICommand(streams))
	help := newHelpCommand()
	root.SetHelpCommand(help)
	root.AddCommand(newVersionCommand(streams), newCompletionCommand(streams), help)
	walk(root, addChecks)
	walk(root, addCompletions)
	return root
}

// addGroup lists commands under one heading of the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// newHelpCommand differs from cobra's in that it fails for a command that does not exist.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Show a command's help",
		Example: "  coppice help images lock",
		Args: func(cmd *cobra.Command, args []string) error {
			found, rest, err := cmd.Root().Find(args)
			if err != nil || !found.HasSubCommands() {
				return err
			}
			return noSuchCommand(found, rest)
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			found, _, _ := cmd.Root().Find(args) // it finds the root at least
			return subcommands(found), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			found, _, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			found.InitDefaultHelpFlag()
			return found.Help()
		},
	}
}
