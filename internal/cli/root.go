// Package cli is coppice's command line: flags in, text out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Streams are a command's standard streams. Results go to Out; progress,
// warnings and errors go to Err.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := newRootCommand(streams)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(streams.Err, err)
	return 1
}

func newRootCommand(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:           "coppice",
		Short:         "Run the cluster lifecycle of Sylva, with no machine replaced unannounced",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
	})
	addGroup(root, "Read a site:", siteCommands(streams))
	addGroup(root, "Work on clusters:", clusterCommands(streams))
	addGroup(root, "Try it out:", trialCommands(streams))
	root.AddCommand(newVersionCommand(streams))
	return root
}

// addGroup lists commands under one heading of the help.
func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func siteCommands(streams Streams) []*cobra.Command {
	return []*cobra.Command{
		newInitCommand(streams),
		newRenderCommand(streams),
		newUnitsCommand(streams),
		newPlanCommand(streams),
		newLintCommand(streams),
		newExplainCommand(streams),
		newSchemaCommand(streams),
		newTemplateCommand(streams),
	}
}
