// Package lock brings a site's image lock up to date with its registries.
package lock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
	"coppice.dev/coppice/internal/textfile"
)

// Action is what becomes of one entry of the lock.
type Action string

// The actions.
const (
	Added     Action = "added"
	Unchanged Action = "unchanged"
	// Moved is a tag that names another manifest now. Its entry is kept.
	Moved   Action = "moved"
	Updated Action = "updated"
	// Removed is an image that the site no longer names.
	Removed Action = "removed"
)

// Change is what became of one URI. From and To are its manifest's digests.
type Change struct {
	URI      string
	Action   Action
	From, To string
	// Signed is set when a signature was verified.
	Signed bool
}

// Options describes a run.
type Options struct {
	// Images are the oci:// images of every cluster, as the values have them.
	Images []osimage.Image
	Old    osimage.Lock
	// Follow takes the new manifest of a tag that has moved.
	Follow bool
}

// Compute asks the registries. Its error names every image that failed.
func Compute(ctx context.Context, client *fetch.Client, opts Options) (osimage.Lock, []Change, error) {
	byURI := map[string][]osimage.Image{}
	for _, image := range opts.Images {
		byURI[image[osimage.URI]] = append(byURI[image[osimage.URI]], image)
	}
	uris := slices.Sorted(maps.Keys(byURI))
	entries, changes, errs := make([]osimage.Locked, len(uris)), make([]Change, len(uris)), make([]error, len(uris))
	var group errgroup.Group
	group.SetLimit(4)
	for i, uri := range uris {
		group.Go(func() (err error) {
			if entries[i], changes[i], err = opts.entry(ctx, client, uri, byURI[uri]); err != nil {
				errs[i] = fmt.Errorf("cannot lock %s: %w", uri, err)
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), errors.Join(errs...)); err != nil {
		return nil, nil, err
	}
	lock := osimage.Lock{}
	for i, uri := range uris {
		lock[uri] = entries[i]
	}
	for _, uri := range slices.Sorted(maps.Keys(opts.Old)) {
		if byURI[uri] == nil {
			changes = append(changes, Change{URI: uri, Action: Removed, From: opts.Old[uri].Digest})
		}
	}
	return lock, changes, nil
}

// entry locks one URI, which several clusters may name.
func (o Options) entry(ctx context.Context, client *fetch.Client, uri string, images []osimage.Image) (osimage.Locked, Change, error) {
	var keys []string
	for _, image := range images {
		if key := image[osimage.PublicKey]; key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	found, err := client.Describe(ctx, uri, keys)
	if err != nil {
		return found, Change{}, err
	}
	old := o.Old[uri]
	change := Change{URI: uri, From: old.Digest, To: found.Digest, Signed: len(keys) > 0}
	switch {
	case old.Digest == "":
		change.Action = Added
	case old.Digest == found.Digest:
		change.Action = Unchanged
	case o.Follow:
		change.Action = Updated
	default:
		change.Action, change.Signed = Moved, false
		return old, change, nil
	}
	for _, image := range images {
		written := image[osimage.SHA256]
		if found.Attributes[osimage.SHA256] == "" {
			found.Attributes[osimage.SHA256] = written
		} else if written != "" && written != found.Attributes[osimage.SHA256] {
			return found, change, errors.New("its sha256 in the values is not the one in its manifest: remove the former")
		}
	}
	if !found.Attributes.HasChecksum() {
		return found, change, errors.New("its manifest has no annotation sylvaproject.org/diskimage/sha256: give the image its sha256 in os_images")
	}
	return found, change, nil
}

// Write replaces a site's lock in one step, unless it is the same. An empty lock is not created.
func Write(dir string, lock osimage.Lock) error {
	path, content := filepath.Join(dir, osimage.LockFile), lock.Marshal()
	// Git may have checked it out with other line ends.
	old, err := textfile.ReadRegular(path, textfile.MaxSize)
	if bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), content) || len(lock) == 0 && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Sites may share a lock by a link, which stays one.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+osimage.LockFile+"-*")
	if err != nil {
		return fmt.Errorf("cannot write the lock: %w", err)
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot write the lock, which is as it was: %w", err), os.Remove(file.Name()))
	}
	return nil
}
