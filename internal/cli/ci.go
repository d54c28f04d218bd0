package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/matrix/gitlab"
	"coppice.dev/coppice/internal/textfile"
)

var errWorkloadWithoutSite = errors.New("--workload is for a site of your own: add --site, or remove it")

var optionalDescription = takes(0, 1, "one description")

func newCICommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ci",
		Short: "Run the deployment variants that a merge request ticks",
		Long: `A merge request's description may end with a block in which its author ticks
deployment variants. These commands read that block, make a GitLab pipeline of
it, and play its scenarios, in the sandbox or on a site.`,
		Example: `  coppice ci template > description.md
  coppice ci run description.md
  coppice ci run ':cloud: capm3 :rocket: rke2 :clapper: rolling-update :penguin: suse'`,
	}
	input := &ciInput{streams: streams}
	cmd.PersistentFlags().StringArrayVar(&input.libraries, "library", nil, "a `FILE` of options and scenarios of your own (repeatable)")
	completeWith(cmd, "library", completerOf("FILE"))
	cmd.AddCommand(newCIParseCommand(input), newCIPipelineCommand(input), newCITemplateCommand(input), newCIRunCommand(input))
	return cmd
}

// ciInput reads descriptions, with the library that --library makes.
type ciInput struct {
	streams   Streams
	libraries []string
}

// read takes a file, - for the standard input, or nothing for the merge request of a GitLab job.
func (in *ciInput) read(ctx context.Context, library *matrix.Library, args []string) (*matrix.Block, error) {
	name, content := "the standard input", in.streams.In
	switch {
	case len(args) == 0:
		source, text, err := gitlab.Description(ctx, os.Getenv)
		if err != nil {
			return nil, err
		}
		name, content = source, strings.NewReader(text)
	case args[0] != "-":
		text, err := textfile.Read(args[0], textfile.MaxSize)
		if err != nil {
			return nil, fmt.Errorf("cannot read the description %s: %w", args[0], err)
		}
		name, content = args[0], bytes.NewReader(text)
	}
	return abandonable(ctx, func() (*matrix.Block, error) {
		block, warnings, err := library.Parse(name, content)
		for _, w := range warnings {
			fmt.Fprintln(in.streams.Err, w)
		}
		return block, err
	})
}

// onBlock makes the RunE of a command that takes one description.
func (in *ciInput) onBlock(run func(*matrix.Library, *matrix.Block) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		library, err := matrix.LoadLibrary(in.libraries...)
		if err != nil {
			return err
		}
		block, err := in.read(cmd.Context(), library, args)
		if err != nil {
			return err
		}
		return run(library, block)
	}
}

func newCIParseCommand(in *ciInput) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "parse [FILE]",
		Short: "Say what a description's block asks for",
		Long: `Say what a description's block asks for, or give every mistake in it.

FILE is Markdown source, or text copied from the rendered page; - is the standard
input. In a merge request pipeline of GitLab, leave it out.`,
		Example: "  coppice ci parse description.md -o json",
		Args:    optionalDescription,
		RunE: in.onBlock(func(_ *matrix.Library, block *matrix.Block) error {
			if format == "json" {
				return writeJSON(in.streams.Out, block)
			}
			_, err := io.WriteString(in.streams.Out, block.String())
			return err
		}),
	}
	outputFlag(cmd, &format, "text or json", "text", "json")
	return cmd
}

func newCIPipelineCommand(in *ciInput) *cobra.Command {
	var opts gitlab.Options
	var all bool
	cmd := &cobra.Command{
		Use:   "pipeline [FILE]",
		Short: "Write a GitLab child pipeline, with a job for each ticked variant",
		Long: `Write a GitLab child pipeline, with a job for each ticked variant. Each job runs
"coppice ci run", and keeps its timelines and its JUnit report.

Without FILE, the description is that of the job's merge request: from GitLab's
variable, or from its API when that is truncated.`,
		Example: `  coppice ci pipeline --image registry.example.net/coppice-ci > deployments.yml
  coppice ci pipeline description.md --all`,
		Args: optionalDescription,
		RunE: in.onBlock(func(library *matrix.Library, block *matrix.Block) error {
			if opts.Workload != "" && opts.Site == "" {
				return errWorkloadWithoutSite
			}
			jobs, err := library.Jobs(block.Variants, all)
			if err != nil {
				return err
			}
			in.noteDuplicates(jobs)
			if len(jobs) == 0 {
				fmt.Fprintln(in.streams.Err, "warning: no variant is ticked, so the pipeline deploys nothing. --all takes every line.")
			}
			opts.Libraries = in.libraries
			content, err := gitlab.Pipeline(block, jobs, opts)
			if err == nil {
				_, err = in.streams.Out.Write(content)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&all, "all", false, "take every line, ticked or not")
	flags.StringVar(&opts.Image, "image", "", "the container `IMAGE` of the jobs")
	flags.StringArrayVar(&opts.Tags, "tag", nil, "a `TAG` that the jobs' runner must have (repeatable)")
	flags.StringArrayVar(&opts.Setup, "setup", nil, "a `COMMAND` to run first in each job, such as one that installs coppice (repeatable)")
	flags.StringVar(&opts.Site, "site", "", "have the jobs deploy the site in `DIR` on its real infrastructure")
	flags.StringVar(&opts.Workload, "workload", "", "with --site: the workload cluster's `NAME` or directory")
	return cmd
}

func (in *ciInput) noteDuplicates(jobs []*matrix.Job) {
	for _, job := range jobs {
		if job.Lines > 1 {
			fmt.Fprintf(in.streams.Err, "%d lines do the same, and are one job: %s\n", job.Lines, job.Variant.Name())
		}
	}
}

func newCITemplateCommand(in *ciInput) *cobra.Command {
	return &cobra.Command{
		Use:     "template",
		Short:   "Print a fresh block, for a merge request template",
		Example: "  coppice ci template >> .gitlab/merge_request_templates/Default.md",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			library, err := matrix.LoadLibrary(in.libraries...)
			if err != nil {
				return err
			}
			block, err := library.Template()
			if err == nil {
				_, err = io.WriteString(in.streams.Out, block)
			}
			return err
		},
	}
}
