package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// refuseAmbiguousPaths returns an error for an argument in which .. follows a link, if only in the working directory.
// The system goes up from the link's target and coppice from its name, so it would read another place than was meant.
func refuseAmbiguousPaths(args []string) error {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if !slices.Contains(strings.Split(arg, "/"), "..") {
			continue
		}
		meant, err := os.Stat(arg)
		if err != nil {
			// It is no path, or the command says that it is missing.
			continue
		}
		absolute, _ := filepath.Abs(arg) // without a working directory, the next line fails
		if read, err := os.Stat(absolute); err != nil || !os.SameFile(meant, read) {
			return fmt.Errorf("%s goes up from a symbolic link, so it may mean two places: give it without .., or run `cd -P .` first", arg)
		}
	}
	return nil
}
