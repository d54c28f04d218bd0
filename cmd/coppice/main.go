// Command coppice runs the cluster lifecycle of Sylva.
package main

import (
	"os"

	"coppice.dev/coppice/internal/cli"
	_ "coppice.dev/coppice/internal/crash" // a crash must not exit 2
)

func main() { os.Exit(cli.Main()) }
