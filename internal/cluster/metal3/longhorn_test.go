package metal3

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The node's script runs with the real blkid and mkfs.ext4. A file stands in for the disk, and mount does nothing.
func TestANodeFormatsOnlyABlankDisk(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	for _, program := range []string{"blkid", "mkfs.ext4"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	const size = 4 << 20
	dir := t.TempDir()
	disk := filepath.Join(dir, "disk")
	script := "mount() { :; }\n" + strings.NewReplacer("[ -b ", "[ -f ", "/etc/fstab", "fstab").Replace(diskScriptText)
	boot := func(content []byte) []byte {
		t.Helper()
		if err := os.WriteFile(disk, content, 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", "mount", "./disk=mounted")
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		after, err := os.ReadFile(disk)
		if err != nil {
			t.Fatal(err)
		}
		return after
	}

	formatted := boot(make([]byte, size))
	if bytes.Equal(formatted, make([]byte, size)) {
		t.Fatal("a blank disk was not formatted")
	}
	partitioned := make([]byte, size)
	copy(partitioned[446:], []byte{0, 0, 0, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0})
	copy(partitioned[510:], []byte{0x55, 0xaa})
	for name, content := range map[string][]byte{"an earlier machine's file system": formatted, "a partition table": partitioned} {
		if !bytes.Equal(boot(content), content) {
			t.Errorf("a disk with %s was written to", name)
		}
	}
}
