package deployment

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/release"
)

// Folder is what a checkout holds for a unit.
type Folder struct {
	// Digest is empty if the checkout lacks the folder.
	Digest string
	// Text is all of its files, one after another.
	Text string
	// Remote is set when it takes resources from a URL too, which may use any variable.
	Remote bool
	// open is set when it has a link, a path upwards or the name of a README, by which kustomize may read other files.
	open bool
}

// borrows matches the files that may name others outside their folder: a kustomization, and a chart's dependencies.
var borrows = regexp.MustCompile(`^([Kk]ustomization(\.|$)|(Chart|requirements)\.yaml$)`)

// readme is no part of a folder, unless a kustomization reads it.
const readme = "README.md"

// upwards matches a path by which a kustomization leaves its directory, or else a comment, which has no submatch.
var upwards = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|\s)#.*|(\.\./[\w./-]+)`) })

// remoteResource matches an item of a kustomization's list that is a URL.
var remoteResource = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*- ["']?https?://`) })

// folderOf returns all that a unit takes from the checkout: its path, its components, and a chart that is there too.
func (c *Catalog) folderOf(spec, helmRelease map[string]any) Folder {
	own := release.Text(spec, "path")
	var others []string
	components, _ := spec["components"].([]any)
	for _, component := range components {
		others = append(others, path.Join(own, fmt.Sprint(component)))
	}
	if chart := release.Map(helmRelease, "chart", "spec"); release.Text(chart, "sourceRef", "name") == coreSource {
		others = append(others, release.Text(chart, "chart"))
	}
	all := c.Folder(own)
	seen := []string{"", all.Digest}
	for _, other := range others {
		if more := c.Folder(other); !slices.Contains(seen, more.Digest) {
			seen = append(seen, more.Digest)
			all = Folder{all.Digest + more.Digest, all.Text + more.Text, all.Remote || more.Remote, all.open || more.open}
		}
	}
	if !all.open && path.Clean(own) != "." {
		return all
	}
	return cached(c, fmt.Sprint("with what is read ", all.Digest, own, components), func() Folder {
		content := c.content(spec)
		return Folder{Digest: all.Digest + digestOf(content.read), Text: all.Text + content.read, Remote: all.Remote || content.Foreign}
	})
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// Folder returns the folder below kustomize-units that a path is in, since a
// unit may use all of that, with what its kustomizations take from elsewhere.
func (c *Catalog) Folder(unitPath string) Folder {
	parts := strings.Split(path.Clean(unitPath), "/")
	return c.tree(path.Join(parts[:min(2, len(parts))]...))
}

// tree is Folder, for exactly one directory or file.
func (c *Catalog) tree(dir string) Folder {
	if dir == "." || !fs.ValidPath(dir) {
		return Folder{}
	}
	return cached(c, "folder "+dir, func() Folder {
		var text strings.Builder
		var remote, namesReadme bool
		_, notLink := fs.ReadLink(os.DirFS(c.root), dir)
		linked := notLink == nil
		files, roots := os.DirFS(c.root), []string{dir}
		read := func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == readme {
				return err
			}
			if target, ok := linkedFolder(files, name); ok {
				linked = true
				if !slices.Contains(roots, target) {
					roots = append(roots, target)
				}
				fmt.Fprintf(&text, "%s\n%s\n", name, target)
				return nil
			}
			// A link that leads nowhere has only its name to count.
			content, _ := fs.ReadFile(files, name)
			if fmt.Fprintf(&text, "%s\n%s\n", name, content); !borrows.MatchString(entry.Name()) {
				return nil
			}
			remote, namesReadme = remote || remoteResource().Match(content), namesReadme || strings.Contains(string(content), readme)
			for _, m := range upwards().FindAllSubmatch(content, -1) {
				other := path.Join(path.Dir(name), string(m[1]))
				known := slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(other+"/", root+"/") })
				if _, err := fs.Stat(files, other); err == nil && len(m[1]) > 0 && !known {
					roots = append(roots, other)
				}
			}
			return nil
		}
		for i := 0; i < len(roots); i++ {
			if err := fs.WalkDir(files, roots[i], read); err != nil {
				return Folder{}
			}
		}
		return Folder{digestOf(text.String()), text.String(), remote, linked || strings.Contains(text.String(), "../") || namesReadme}
	})
}

// linkedFolder returns the folder of the checkout that a link leads to.
func linkedFolder(files fs.FS, name string) (string, bool) {
	target, err := fs.ReadLink(files, name)
	if err != nil {
		return "", false
	}
	target = path.Join(path.Dir(name), target)
	info, err := fs.Stat(files, target)
	return target, err == nil && info.IsDir()
}
