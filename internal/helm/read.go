package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/ignore"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/textfile"
)

// Limits on a chart with all of its subcharts, unpacked. The sizes are those that Helm has for one archive.
const (
	maxChartSize  = 100 << 20
	maxFileSize   = 5 << 20
	maxChartFiles = 20_000
	maxNesting    = 10
	maxActions    = 1_000_000
)

// chartReader counts what it has read of one chart.
type chartReader struct {
	rules                *ignore.Rules
	size, count, actions int
}

func readChart(name string) (files []*loader.BufferedFile, err error) {
	var r chartReader
	if info, err := os.Stat(name); err != nil {
		return nil, errors.Unwrap(err)
	} else if !info.IsDir() {
		archive, err := textfile.ReadBytes(name, maxChartSize)
		if err != nil {
			return nil, err
		}
		return r.unpack(archive, 0)
	}
	if _, err := os.Stat(filepath.Join(name, chartutil.ChartfileName)); err != nil {
		return nil, errors.New("it has no Chart.yaml")
	}
	rules, err := textfile.ReadRegularBytes(filepath.Join(name, ignore.HelmIgnore), maxFileSize)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		r.rules, err = ignore.Parse(bytes.NewReader(rules))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	r.rules.AddDefaults()
	root, err := realPath(name)
	if err != nil {
		return nil, err
	}
	return r.dir(root, root, "")
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// dir reads a directory, which has the name prefix in the chart. Its links must stay inside root.
func (r *chartReader) dir(root, dir, prefix string) (files []*loader.BufferedFile, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name, target, root := path.Join(prefix, entry.Name()), filepath.Join(dir, entry.Name()), root
		info, err := os.Stat(target)
		if err != nil {
			return nil, err
		} else if r.rules.Ignore(name, info) {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			if root, target, err = follow(root, name, target); err != nil {
				return nil, err
			}
		}
		f := &loader.BufferedFile{Name: name}
		if !info.IsDir() {
			if f.Data, err = textfile.ReadRegularBytes(target, maxFileSize); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			f.Data = bytes.TrimPrefix(f.Data, []byte("\ufeff"))
			files = append(files, f)
		}
		if err := r.add(f, 0); err != nil {
			return nil, err
		} else if info.IsDir() {
			inside, err := r.dir(root, target, name)
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		}
	}
	return files, nil
}

// follow returns where a link leads, and the root for what is there. Helm follows
// any link, which lets a chart's templates read any file. Here only a subchart may be elsewhere.
func follow(root, name, link string) (newRoot, target string, err error) {
	if target, err = realPath(link); err != nil {
		return "", "", err
	}
	_, notChart := os.Stat(filepath.Join(target, chartutil.ChartfileName))
	switch {
	case within(target, link):
		return "", "", fmt.Errorf("%s is a link to a directory that it is in", name)
	case within(root, target):
		return root, target, nil
	case path.Base(path.Dir(name)) == chartutil.ChartsDir && (notChart == nil || isArchive(name)):
		return target, target, nil
	}
	return "", "", fmt.Errorf("%s is a link that leads out of the chart. Copy the file in, or list the link in %s", name, ignore.HelmIgnore)
}

func within(dir, name string) bool {
	relative, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(relative)
}

func isArchive(name string) bool {
	return path.Base(path.Dir(name)) == chartutil.ChartsDir && path.Ext(name) == ".tgz" && strings.IndexAny(path.Base(name), "_.") != 0
}

func (r *chartReader) unpack(archive []byte, depth int) ([]*loader.BufferedFile, error) {
	if depth > maxNesting {
		return nil, limit.Errorf("its archives nest deeper than %d", maxNesting)
	} else if err := checkEntries(archive); err != nil {
		return nil, err
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	for i := 0; i < len(files) && err == nil; i++ {
		err = r.add(files[i], depth)
	}
	return files, err
}

// checkEntries counts what Helm does not: the entries that hold nothing.
func checkEntries(archive []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil // Helm says what is wrong
	}
	bounded := &io.LimitedReader{R: unzipped, N: maxChartSize}
	for entries, count := tar.NewReader(bounded), 0; count <= maxChartFiles; count++ {
		if _, err := entries.Next(); err != nil && bounded.N > 0 {
			return nil
		} else if err != nil {
			break
		}
	}
	return errChartSize
}

var errChartSize = limit.Errorf("the chart holds more than %d MiB or %d files", maxChartSize>>20, maxChartFiles)

// add counts a file, and checks what Helm's loader will unpack or parse.
func (r *chartReader) add(f *loader.BufferedFile, depth int) (err error) {
	r.size, r.count = r.size+len(f.Data), r.count+1
	switch base := path.Base(f.Name); {
	case r.size > maxChartSize || r.count > maxChartFiles:
		return errChartSize
	case strings.Contains("/"+f.Name, "/templates/"):
		if r.actions += bytes.Count(f.Data, []byte("{{")); r.actions > maxActions {
			err = limit.Errorf("with it, the chart's templates have more than %d actions", maxActions)
		}
	case isArchive(f.Name) && f.Data != nil:
		_, err = r.unpack(f.Data, depth+1)
	case f.Name == chartutil.ValuesfileName && depth == 0:
		// Load reads it, within the same limits.
	case base == chartutil.ValuesfileName || strings.HasPrefix(base, "Chart.") || strings.HasPrefix(base, "requirements."):
		err = limit.YAML(string(f.Data))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}
