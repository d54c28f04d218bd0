package revision

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// Limits on a revision. The files are the whole repository's, and the bytes those that are laid out.
const (
	maxFiles = 500_000
	maxBytes = 1 << 30
)

// checkSize lists a tree as a stream, since a small repository can name a vast
// one. It only asks for sizes if weigh is set: a partial clone has to fetch a file to tell.
func checkSize(ctx context.Context, top, tree string, scope []string, weigh bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	args := []string{"ls-tree", "-r"}
	if weigh {
		args = append(args, "--long")
	}
	cmd := exec.CommandContext(ctx, "git", append(append(args, tree, "--"), scope...)...)
	cmd.Dir = top
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("git ls-tree: %w", err)
	}
	var files, total int64
	for lines := bufio.NewScanner(out); err == nil && lines.Scan(); {
		about, name, _ := strings.Cut(lines.Text(), "\t")
		size, _ := strconv.ParseInt(about[strings.LastIndexByte(about, ' ')+1:], 10, 64) // a submodule has none
		if files++; files > maxFiles {
			err = fmt.Errorf("it has more than %d files. Check the old side out, and give --from DIR", maxFiles)
		} else if total += size; weigh && total > maxBytes {
			err = fmt.Errorf("with %s it is larger than %d GiB. Check the old side out, and give --from DIR", name, maxBytes>>30)
		}
	}
	cancel()
	_ = cmd.Wait() // the commands that follow report a tree that git cannot read
	return err
}
