package metal3

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const diskSize = 24<<20 + 4096

// simulatedNode runs the node's script with the real blkid and mkfs.ext4. A file stands in for the disk,
// and mount only checks that it holds a file system.
type simulatedNode struct {
	*testing.T
	dir string
}

// newNode takes the content of the disk, and shell functions that simulate its faults.
func newNode(t *testing.T, content []byte, faults string) simulatedNode {
	t.Helper()
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	for _, program := range []string{"blkid", "mkfs.ext4"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	const mount = `mount() { blkid -p "$1" | grep -q ext4; }; `
	script := mount + faults + "\n" + strings.NewReplacer("[ -b ", "[ -f ", "/etc/fstab", "fstab").Replace(diskScriptText)
	n := simulatedNode{t, t.TempDir()}
	for name, text := range map[string][]byte{"script": []byte(script), "disk": content} {
		if err := os.WriteFile(filepath.Join(n.dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return n
}

// boot goes on after a failure, as cloud-init does. It returns the disk, and whether Longhorn was told of it.
func (n simulatedNode) boot() (disk []byte, announced bool) {
	n.Helper()
	cmd := exec.CommandContext(n.Context(), "sh", "-c", "sh script mount ./disk=mounted; sh script announce echo node W10=; true")
	cmd.Dir = n.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		n.Fatalf("%v: %s", err, out)
	}
	n.Logf("%s", out)
	return n.read("disk"), bytes.Contains(out, []byte("create-default-disk"))
}

func (n simulatedNode) read(name string) []byte {
	n.Helper()
	content, err := os.ReadFile(filepath.Join(n.dir, name))
	if err != nil {
		n.Fatal(err)
	}
	return content
}

func diskWith(offset int, text string) []byte {
	disk := make([]byte, diskSize)
	copy(disk[offset:], text)
	return disk
}

func TestANodeFormatsABlankDiskAndMountsItByItsID(t *testing.T) {
	for name, content := range map[string][]byte{
		"new": diskWith(0, ""), "small": make([]byte, 4<<20), "cleaned, with remains": diskWith(1<<20, "remains"),
	} {
		node := newNode(t, content, "")
		disk, announced := node.boot()
		if fstab := strings.Fields(string(node.read("fstab"))); bytes.Equal(disk, content) || !announced || len(fstab[0]) != len("UUID=")+36 || fstab[1] != "mounted" {
			t.Errorf("%s: announced: %t, fstab: %s", name, announced, fstab)
		}
	}
}

func TestANodeFormatsNoDiskThatMayHoldData(t *testing.T) {
	used, _ := newNode(t, diskWith(0, ""), "").boot()
	partitioned := diskWith(446, "\x00\x00\x00\x00\x83\x00\x00\x00\x00\x08\x00\x00\x00\x08\x00\x00")
	copy(partitioned[510:], "\x55\xaa")
	// blkid says of a device that it cannot read what it says of a blank one.
	const blind = `blkid() { case "$*" in *./disk) return 2;; esac; command blkid "$@"; }; `
	for _, c := range []struct {
		name      string
		content   []byte
		faults    string
		announced bool
	}{
		{"an earlier machine's file system", used, "", true},
		{"a partition table", partitioned, "", false},
		{"Longhorn's block disk", diskWith(0, "SPDKBLOB"), "", false},
		{"no read succeeds", used, blind + "head() { return 1; }; tail() { return 1; }", false},
		{"only blkid's read fails", used, blind, false},
		{"its start cannot be read", diskWith(0, "data"), blind + "head() { return 1; }", false},
		{"its end cannot be read", diskWith(0, "data"), blind + "tail() { return 1; }", false},
		{"the image lacks blkid", used, "blkid() { return 127; }", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if disk, announced := newNode(t, c.content, c.faults).boot(); !bytes.Equal(disk, c.content) || announced != c.announced {
				t.Errorf("the disk is unchanged: %t, and announced: %t", bytes.Equal(disk, c.content), announced)
			}
		})
	}
}
