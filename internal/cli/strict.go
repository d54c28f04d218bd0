package cli

import "fmt"

// strictly runs a check, and fails it if it has printed a warning.
func strictly(streams Streams, check func(Streams) error) error {
	var warnings int
	streams.warnings = &warnings
	if err := check(streams); err != nil || warnings == 0 {
		return err
	}
	return fmt.Errorf("warnings fail with --strict, and there are %d", warnings)
}
