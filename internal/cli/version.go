package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by `make build` and `make dist`. Any other build has what Go recorded.
var version string

func newVersionCommand(streams Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print coppice's version",
		Example: "  coppice version",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(streams.Out, versionText())
			return err
		},
	}
}

func versionText() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("coppice %s (%s, %s/%s)", cmp.Or(version, recordedVersion(info)), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// recordedVersion returns the tag or the commit that Go saw. It sees none outside a clone, or with -buildvcs=false.
func recordedVersion(info *debug.BuildInfo) string {
	if info == nil || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "unversioned"
	}
	return info.Main.Version
}
