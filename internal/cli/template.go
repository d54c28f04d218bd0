package cli

import (
	"bufio"
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/sylva/helpers"
)

type templateOptions struct {
	request                     helm.Request
	values                      helm.ValueFlags
	facts                       string
	only                        []string
	noHooks, skipTests          bool
	verbose, noHelpers, pinning bool
}

func newTemplateCommand(streams Streams) *cobra.Command {
	var opts templateOptions
	cmd := &cobra.Command{
		Use:   "template [NAME] CHART",
		Short: "Render a Helm chart, as helm template does",
		Long: `Render a chart from a directory or an archive, and print what Helm 3 prints.
As with Helm, the output holds the chart's Secrets.`,
		Example: `  coppice template sylva-units sylva-core/charts/sylva-units -f values.yaml
  coppice template sylva-units sylva-core/charts/sylva-units --facts objects.yaml -s templates/units.yaml`,
		Args: takes(1, 2, "a release's name, if you want one, and a chart"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.request.Name = "release-name"; len(args) == 2 {
				opts.request.Name = args[0]
			}
			_, err := abandonable(cmd.Context(), func() (any, error) { return nil, runTemplate(streams, args[len(args)-1], opts) })
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&opts.request.Namespace, "namespace", "n", "default", "the release's `NAMESPACE`")
	flags.StringSliceVarP(&opts.values.Files, "values", "f", nil, "a `FILE` of values, or - for stdin (repeatable)")
	flags.StringArrayVar(&opts.values.Set, "set", nil, "a `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&opts.values.SetString, "set-string", nil, "a `KEY=VALUE` whose value is a string")
	flags.StringArrayVar(&opts.values.SetLiteral, "set-literal", nil, "a `KEY=VALUE` whose value is taken as it is")
	flags.StringArrayVar(&opts.values.JSON, "set-json", nil, "a `KEY=JSON`")
	flags.StringArrayVar(&opts.values.SetFile, "set-file", nil, "a `KEY=FILE` whose content is the value")
	flags.StringVar(&opts.facts, "facts", "", "a `FILE` of objects for lookup to find")
	flags.StringArrayVarP(&opts.only, "show-only", "s", nil, "print only what this `TEMPLATE` gives (repeatable)")
	flags.StringVar(&opts.request.KubeVersion, "kube-version", "", "the `VERSION` for .Capabilities.KubeVersion")
	flags.StringSliceVarP(&opts.request.APIVersions, "api-versions", "a", nil, "more `VERSIONS` for .Capabilities.APIVersions")
	flags.BoolVar(&opts.request.Upgrade, "is-upgrade", false, "set .Release.IsUpgrade, and not .Release.IsInstall")
	flags.BoolVar(&opts.request.SkipSchema, "skip-schema-validation", false, "do not check the values against the chart's schema")
	flags.BoolVar(&opts.noHooks, "no-hooks", false, "leave out hooks")
	flags.BoolVar(&opts.skipTests, "skip-tests", false, "leave out test hooks")
	flags.BoolVar(&opts.pinning, "pin", false, "fix the clock and all randomness, so that two runs can be compared; passwords are then no secret")
	flags.BoolVar(&opts.noHelpers, "no-go-helpers", false, "run only the chart's own templates")
	flags.BoolVar(&opts.verbose, "verbose", false, "say which of the chart's templates Go code stands in for")
	return cmd
}

// templateGarbage is how far the heap may outgrow what is in use, in percent. One rendering
// keeps little alive and leaves a core free, so collecting twice as often costs it little time.
const templateGarbage = 50

func runTemplate(streams Streams, name string, opts templateOptions) (err error) {
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(templateGarbage))
	}
	req := opts.request
	if req.Values, err = opts.values.Read(streams.In); err != nil {
		return err
	}
	chart, err := helm.Load(name)
	if err != nil {
		return err
	}
	if opts.noHelpers {
		req.Engine.MaxTime = helpers.TimeWithout
	} else {
		var uses []helpers.Use
		if req.Engine, uses = helpers.For(chart.Templates); opts.verbose {
			sayHelpers(streams, uses)
		}
	}
	if opts.pinning {
		req.Engine.Pin = 1
	}
	if opts.facts != "" {
		facts, err := helm.ReadFacts(opts.facts)
		if err != nil {
			return err
		}
		req.Engine.Lookup = facts.Lookup
	}
	result, err := chart.Render(req)
	if err != nil {
		return err
	}
	shown, err := opts.choose(result.Manifests)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(streams.Out, 64<<10)
	if len(opts.only) == 0 && (len(shown) == 0 || shown[0].Hooks != nil) {
		fmt.Fprintln(out)
	}
	for _, m := range shown {
		fmt.Fprint(out, m)
	}
	return out.Flush()
}

func sayHelpers(streams Streams, uses []helpers.Use) {
	for _, use := range uses {
		if use.Go {
			fmt.Fprintf(streams.Err, "%s: Go code stands in for it\n", use.Template)
		} else {
			fmt.Fprintf(streams.Err, "%s: this version (%s) is unknown, so it falls back to the chart's own template\n", use.Template, use.Fingerprint)
		}
	}
}

func (o templateOptions) choose(all []helm.Manifest) (shown []helm.Manifest, err error) {
	all = slices.DeleteFunc(all, func(m helm.Manifest) bool {
		return o.noHooks && m.Hooks != nil || o.skipTests && slices.ContainsFunc(m.Hooks, func(event string) bool { return strings.HasPrefix(event, "test") })
	})
	if len(o.only) == 0 {
		return all, nil
	}
	for _, pattern := range o.only {
		before := len(shown)
		for _, m := range all {
			_, source, _ := strings.Cut(m.Source, "/")
			if matched, _ := path.Match(pattern, source); matched {
				shown = append(shown, m)
			}
		}
		if len(shown) == before {
			return nil, fmt.Errorf("could not find template %s in chart, or it gives nothing", pattern)
		}
	}
	return shown, nil
}
