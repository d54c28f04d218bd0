package osimage

import (
	"strings"

	"coppice.dev/coppice/internal/values"
)

const (
	// LockFile is the lock's name in a site.
	LockFile = "os-images.lock.yaml"
	// LockKey is the top-level value that holds the lock's images, since they reach machines as any value does.
	LockKey = "_os_images_lock"

	lockFormat = 1
)

// Lock is what registries said of a site's oci:// images, by URI.
type Lock map[string]Locked

// Locked is one image of a Lock.
type Locked struct {
	// Digest is the manifest's.
	Digest     string `json:"digest" yaml:"digest"`
	Attributes Image  `json:"attributes" yaml:"attributes"`
}

type lockFile struct {
	Format int  `json:"format" yaml:"format"`
	Images Lock `json:"images" yaml:"images"`
}

// ReadLock reads a parsed lock file, and records its mistakes.
func ReadLock(n *values.Node, problems *values.Problems) Lock {
	const again = "Run `coppice images lock` again."
	if format := n.At("format"); format.Absent() {
		problems.Errorf(n.Where(), "Restore it from version control, or run `coppice images lock` again.", "the lock is empty, or does not say its format")
		return nil
	} else if format.AsText() != "1" {
		problems.Errorf(n.Where("format"), "Use a coppice that knows it, or run `coppice images lock` again.", "the lock's format is %s, and this coppice knows %d", format.Describe(), lockFormat)
		return nil
	}
	var file lockFile
	values.Decoder{Problems: problems}.Decode(nil, n, &file)
	for uri, locked := range file.Images {
		switch at := n.At("images", uri); {
		case !strings.HasPrefix(uri, "oci://"):
			problems.Reject(at, again, "only oci:// images are locked")
		case !strings.HasPrefix(locked.Digest, "sha256:"):
			problems.Reject(at, again, "this image has no digest")
		case !locked.Attributes.HasChecksum():
			problems.Reject(at, again, "this image has no sha256 of 64 hexadecimal digits")
		case !IsChecksum(strings.TrimPrefix(locked.Digest, "sha256:")):
			problems.Warnf(at.Where("digest"), "Restore it from version control, or run `coppice images lock --update`.", "this digest does not have 64 hexadecimal digits, so the image cannot be downloaded")
		}
	}
	return file.Images
}

// Marshal returns the content of the lock file. Equal locks give equal bytes.
func (l Lock) Marshal() []byte {
	return append([]byte("# Written by `coppice images lock`.\n"), marshal(lockFile{Format: lockFormat, Images: l})...)
}
