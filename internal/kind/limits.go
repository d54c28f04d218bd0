package kind

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// inotifyLimits are what Cluster API recommends for its Docker provider.
var inotifyLimits = []struct {
	name  string
	least int
}{{"max_user_instances", 8192}, {"max_user_watches", 1048576}}

// LowLimits returns advice if the kernel's limits may keep machines that are containers from starting, or "".
// root is this machine's file system. Where it has no such settings, the engine runs on another kernel.
func LowLimits(root fs.FS) string {
	var settings []string
	for _, limit := range inotifyLimits {
		content, _ := fs.ReadFile(root, "proc/sys/fs/inotify/"+limit.name) // without it, there is no number
		value, err := strconv.Atoi(strings.TrimSpace(string(content)))
		if err == nil && value < limit.least {
			settings = append(settings, fmt.Sprintf("fs.inotify.%s=%d", limit.name, limit.least))
		}
	}
	if len(settings) == 0 {
		return ""
	}
	return "with this machine's inotify limits, new containers may fail with \"too many open files\": run `sudo sysctl " + strings.Join(settings, " ") + "`"
}
