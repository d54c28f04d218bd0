// Command coppice-dist builds the release archives. `make dist` runs it at the root of a clone.
//
// The same commit, version and Go give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	r := release{build: build, log: os.Stdout}
	flag.StringVar(&r.version, "version", "", "the `VERSION` to stamp, and to name the archives by")
	flag.StringVar(&r.out, "out", "dist", "the `DIR` for the archives and SHA256SUMS")
	flag.Parse()
	if err := r.write(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// platform is one of Go's targets.
type platform struct{ os, arch string }

type release struct {
	version, out string
	// build returns the files that depend on the platform.
	build func(version string, p platform) ([]file, error)
	log   io.Writer
}

var (
	versionPattern  = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)
	platformPattern = regexp.MustCompile(`^(linux|darwin)/([a-z0-9]+)$`)
)

func (r release) check(names []string) (platforms []platform, _ error) {
	var mistakes []error
	if !versionPattern.MatchString(r.version) {
		mistakes = append(mistakes, fmt.Errorf("the version cannot be %q: give one such as VERSION=v1.2.3", r.version))
	}
	if len(names) == 0 {
		mistakes = append(mistakes, errors.New("no platform: give some such as PLATFORMS='linux/amd64 darwin/arm64'"))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if parts := platformPattern.FindStringSubmatch(name); parts != nil {
			platforms = append(platforms, platform{parts[1], parts[2]})
		} else {
			mistakes = append(mistakes, fmt.Errorf("a platform cannot be %q: write linux/ARCH or darwin/ARCH", name))
		}
	}
	return platforms, errors.Join(mistakes...)
}

// write makes an archive for each platform. SHA256SUMS comes last, so it is only there when all of them are whole.
func (r release) write(names []string) error {
	platforms, err := r.check(names)
	if err != nil {
		return err
	}
	date, err := sourceDate()
	if err != nil {
		return err
	}
	common, err := commonFiles()
	if err != nil {
		return err
	}
	sumsFile := filepath.Join(r.out, "SHA256SUMS")
	if err := errors.Join(os.MkdirAll(r.out, 0o755), os.RemoveAll(sumsFile)); err != nil {
		return err
	}
	var sums strings.Builder
	for _, p := range platforms {
		built, err := r.build(r.version, p)
		if err != nil {
			return fmt.Errorf("building for %s/%s: %w", p.os, p.arch, err)
		}
		name := strings.Join([]string{"coppice", r.version, p.os, p.arch}, "_")
		content, err := archive(name, slices.Concat(built, common), date)
		if err != nil {
			return err
		}
		path := filepath.Join(r.out, name+".tar.gz")
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
		fmt.Fprintln(r.log, path)
	}
	return os.WriteFile(sumsFile, []byte(sums.String()), 0o644)
}
