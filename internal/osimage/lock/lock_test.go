package lock

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/imagetest"
)

func TestWriteKeepsALinkAndLeavesTheSameLockAlone(t *testing.T) {
	site, shared := t.TempDir(), filepath.Join(t.TempDir(), "shared.yaml")
	lock := osimage.Lock{"oci://registry.example.net/a:1": {Digest: "sha256:" + imagetest.Sum(nil)}}
	checkedOut := bytes.ReplaceAll(lock.Marshal(), []byte("\n"), []byte("\r\n"))
	imagetest.Check(t, os.WriteFile(shared, checkedOut, 0o600))
	imagetest.Check(t, os.Symlink(shared, filepath.Join(site, osimage.LockFile)))
	expect := func(lock osimage.Lock, want []byte) {
		t.Helper()
		imagetest.Check(t, Write(site, lock))
		if got, err := os.ReadFile(shared); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	expect(lock, checkedOut)
	expect(osimage.Lock{}, osimage.Lock{}.Marshal())
}
