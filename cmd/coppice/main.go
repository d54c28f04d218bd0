// Command coppice runs the cluster lifecycle of Sylva.
package main

import (
	"os"

	"coppice.dev/coppice/internal/cli"
)

func main() { os.Exit(cli.Main()) }
