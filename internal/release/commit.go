package release

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Git is a repository that holds releases.
type Git struct {
	URL                string
	CA                 string
	Username, Password string
}

// Commit is a release as Git objects. It has no parent and no date, so its
// hash depends on the release alone, and is known without asking a repository.
type Commit struct {
	// Tree is the hash of its root folder.
	Tree string
	// Objects are by hash, each with Git's header and not compressed.
	Objects map[string][]byte
}

// commit makes an artifact of files for a branch.
func commit(files []File, branch string) *Artifact {
	c := &Commit{Objects: map[string][]byte{}}
	c.Tree = hex.EncodeToString(c.addTree(files))
	const identity = "coppice <coppice@coppice.invalid> 0 +0000"
	id := c.add("commit", fmt.Appendf(nil, "tree %s\nauthor %s\ncommitter %[2]s\n\nA release of coppice\n", c.Tree, identity))
	return &Artifact{Commit: c, Digest: Revision{Hash: v1.Hash{Algorithm: "sha1", Hex: hex.EncodeToString(id)}, Branch: branch}}
}

func (c *Commit) add(kind string, content []byte) (id []byte) {
	object := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)
	sum := sha1.Sum(object)
	c.Objects[hex.EncodeToString(sum[:])] = object
	return sum[:]
}

func (c *Commit) addTree(files []File) (id []byte) {
	// A folder's key ends in a slash, which is also how Git sorts it.
	entries := map[string][]File{}
	for _, f := range files {
		name, rest, isFolder := strings.Cut(f.Path, "/")
		if isFolder {
			name += "/"
		}
		entries[name] = append(entries[name], File{rest, f.Content})
	}
	var tree bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if name, isFolder := strings.CutSuffix(key, "/"); isFolder {
			fmt.Fprintf(&tree, "40000 %s\x00%s", name, c.addTree(entries[key]))
		} else {
			fmt.Fprintf(&tree, "100644 %s\x00%s", name, c.add("blob", entries[key][0].Content))
		}
	}
	return c.add("tree", tree.Bytes())
}
