package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeats returns an error if a flag that takes one value is given two. The parser would keep the last in silence.
func refuseRepeats(root *cobra.Command, args []string) (repeat error) {
	// Running the command reports the other mistakes.
	cmd, rest, _ := root.Find(args)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Usage = func() {}
	flags.AddFlagSet(cmd.Flags())
	given := map[string]string{}
	_ = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error { // it sets no flag
		_, isList := flag.Value.(pflag.SliceValue)
		if earlier, repeated := given[flag.Name]; repeated && !isList && earlier != value {
			repeat = fmt.Errorf("%s takes --%s only once: remove one", cmd.CommandPath(), flag.Name)
		}
		given[flag.Name] = value
		return nil
	})
	return repeat
}
