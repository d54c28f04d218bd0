package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by `make dist`. Any other build has what Go recorded.
var version string

func newVersionCommand(streams Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print coppice's version",
		Example: "  coppice version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			recorded := "unknown"
			if info, ok := debug.ReadBuildInfo(); ok {
				recorded = info.Main.Version
			}
			fmt.Fprintf(streams.Out, "coppice %s (%s, %s/%s)\n", cmp.Or(version, recorded), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
