package mends

import (
	"strings"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// file is one that a machine is made with.
type file struct {
	path string
	// secret names the Secret with its content, unless that is in the template.
	secret string
}

func filesOf(fields rollout.Fields) map[string]file {
	files := map[string]file{}
	for path, value := range fields {
		if !strings.HasSuffix(path, ".files") {
			continue
		}
		list, _ := value.([]any)
		for _, item := range list {
			entry, _ := item.(map[string]any)
			f := file{path: release.Text(entry, "path"), secret: release.Text(entry, "contentFrom", "secret", "name")}
			files[f.path] = f
		}
	}
	return files
}

// anyFile reports whether a file that both sides have passes a test.
func anyFile(made, now rollout.Fields, test func(was, is file) bool) bool {
	old := filesOf(made)
	for path, is := range filesOf(now) {
		if was, both := old[path]; both && test(was, is) {
			return true
		}
	}
	return false
}
