//go:build !linux

package manual

import (
	"os"
	"testing"
)

func terminal(t *testing.T, _ string) *os.File {
	t.Helper()
	t.Skip("the rest answers a question at a terminal, which this test can only open on Linux")
	return nil
}
