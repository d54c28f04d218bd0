package baseline

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/textfile"
)

// maxDepth ends a loop of links.
const maxDepth = 16

// sameTree reports whether two files or directories have the same content. What cannot be read differs.
func sameTree(a, b string) bool { return same(a, b) || sameBelow(a, b, 0) }

// sameOrAbsent is sameTree, for paths that both sides may lack.
func sameOrAbsent(a, b string) bool { return !exists(a) && !exists(b) || sameTree(a, b) }

func sameBelow(a, b string, depth int) bool {
	first, errFirst := names(a)
	second, errSecond := names(b)
	if errFirst != nil || errSecond != nil {
		one, errOne := textfile.ReadRegularBytes(a, textfile.MaxSize)
		other, errOther := textfile.ReadRegularBytes(b, textfile.MaxSize)
		if errors.Is(errOne, fs.ErrNotExist) && errors.Is(errOther, fs.ErrNotExist) {
			return depth > 0 // both are links that lead nowhere
		}
		return errOne == nil && errOther == nil && bytes.Equal(one, other)
	}
	return depth < maxDepth && slices.Equal(first, second) && !slices.ContainsFunc(first, func(name string) bool {
		return !sameBelow(filepath.Join(a, name), filepath.Join(b, name), depth+1)
	})
}

func names(dir string) (list []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() != ".git" {
			list = append(list, e.Name())
		}
	}
	return list, err
}
