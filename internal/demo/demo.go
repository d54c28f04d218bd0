// Package demo is the script of `coppice demo`: a site, and the commands that a user would run on it.
package demo

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed site
var siteFiles embed.FS

// Step is one command of the demo.
type Step struct {
	// Say introduces it.
	Say string
	// Edit changes the site before it, if set.
	Edit func(dir string) error
	// ByHand is set if EditPool comes before it.
	ByHand bool
	// Command is its words before the site's directory, and Flags those after.
	Command, Flags []string
	// Status is the exit status that it should have.
	Status int
}

// Write puts the demo's site in a new directory.
func Write(dir string) error {
	files, err := fs.Sub(siteFiles, "site")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// Steps returns the demo's commands.
func Steps() []Step {
	words := strings.Fields
	return []Step{
		{
			Say:     "Create a bare-metal management cluster from a temporary one, and pivot.",
			Command: words("bootstrap"), Flags: words("--sandbox"),
		},
		{
			Say:     "The first apply leaves it as it is, and adds a workload cluster.",
			Command: words("apply"), Flags: words("--sandbox"),
		},
		{
			Say:     "Give the management cluster a new build of its OS image, under the same key, and ask what that does.",
			Edit:    newBuild,
			Command: words("plan"), Flags: words("--sandbox --detailed-exitcode"), Status: 3,
		},
		{
			Say:     "Without consent, apply refuses.",
			Command: words("apply"), Flags: words("--sandbox"), Status: 1,
		},
		{
			Say:     "With it, the machines that the plan named are replaced, and no others.",
			Command: words("apply"), Flags: words("--sandbox --allow-replace"),
		},
		{
			Say:     "Someone edits a pool with kubectl. Cluster API wants its machine gone, and the guard holds it.",
			ByHand:  true,
			Command: words("status"), Flags: words("--sandbox"),
		},
		{
			Say:     "The next apply sets the edit back, and no machine has gone.",
			Command: words("apply"), Flags: words("--sandbox"),
		},
		{
			Say:     "Nothing is left to do.",
			Command: words("plan"), Flags: words("--sandbox --detailed-exitcode"),
		},
	}
}

func newBuild(dir string) error {
	path := filepath.Join(dir, "values.yaml")
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	edit := strings.NewReplacer("build-1", "build-2", strings.Repeat("1", 64), strings.Repeat("2", 64))
	return os.WriteFile(path, []byte(edit.Replace(string(content))), 0o600)
}
