package fetch

import (
	"bytes"
	"errors"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/cosign"
	"coppice.dev/coppice/internal/osimage/imagetest"
)

// The image server and `images sync` download this way, whatever the lock says.
func TestADownloadVerifiesTheSignature(t *testing.T) {
	registry, key := imagetest.NewRegistry(t), imagetest.NewKey(t)
	disk, sha256 := imagetest.Disk(100)
	artifact := registry.Push("disk:1", disk, sha256)
	image := osimage.Image{osimage.URI: artifact.URI, osimage.SHA256: sha256, osimage.Digest: artifact.Digest(), osimage.PublicKey: key.Public}
	if _, err := read(t, osimage.Access{}, image); !errors.Is(err, cosign.ErrUnsigned) {
		t.Errorf("unsigned: got %v", err)
	}
	registry.Sign(artifact, imagetest.NewKey(t), artifact.Digest())
	if _, err := read(t, osimage.Access{}, image); !errors.Is(err, cosign.ErrWrong) {
		t.Errorf("signed with another key: got %v", err)
	}
	registry.Sign(artifact, key, artifact.Digest())
	if got, err := read(t, osimage.Access{}, image); err != nil || !bytes.Equal(got, disk) {
		t.Errorf("signed: got %v", err)
	}
}
