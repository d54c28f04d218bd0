package kind

import (
	"context"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// limit is a setting of the kernel, and the least that machines that are containers need.
type limit struct {
	name  string
	least int
}

var (
	// inotifyLimits are what Cluster API recommends for its Docker provider.
	inotifyLimits = []limit{{"fs.inotify.max_user_instances", 8192}, {"fs.inotify.max_user_watches", 1048576}}
	// keyLimits are the keyrings of an account other than root. Each container of each node takes one, and Linux allows 200.
	keyLimits = []limit{{"kernel.keys.maxkeys", 20000}, {"kernel.keys.maxbytes", 500000}}
)

// Rootless reports whether the engine runs as another account than root. Connect reports one that does not answer.
func Rootless(ctx context.Context) bool {
	e, err := inspectEngine(ctx)
	return err == nil && e.rootless()
}

// LowLimits returns advice on each kind of the kernel's limits that may keep machines that are containers from starting.
// root is this machine's file system. Where it has no such settings, the engine runs on another kernel.
func LowLimits(root fs.FS, rootless bool) (advice []string) {
	check := func(kind, failure string, limits []limit) {
		var settings []string
		for _, l := range limits {
			content, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(l.name, ".", "/")) // without it, there is no number
			value, err := strconv.Atoi(strings.TrimSpace(string(content)))
			if err == nil && value < l.least {
				settings = append(settings, fmt.Sprintf("%s=%d", l.name, l.least))
			}
		}
		if settings != nil {
			advice = append(advice, fmt.Sprintf("with this machine's %s limits, new containers may fail with %q: run `sudo sysctl %s`", kind, failure, strings.Join(settings, " ")))
		}
	}
	check("inotify", "too many open files", inotifyLimits)
	if rootless {
		check("keyring", "disk quota exceeded", keyLimits)
	}
	return advice
}
