// Package scaffold writes a new site for a pair of providers.
package scaffold

import (
	"bytes"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/values"
)

// kubernetesVersion is one that every provider supports, and that kind has a node image for.
const kubernetesVersion = "v1.34.3"

//go:embed templates/*.tmpl
var templates embed.FS

// Options chooses the providers, by their names in Sylva or their common ones.
type Options struct {
	// Infrastructure is capd, capo or capm3; or docker, openstack or metal3.
	Infrastructure string
	// Bootstrap is cabpk, cabpr or cabpck; or kubeadm, kadm, rke2 or ck8s.
	Bootstrap string
}

// File is one file of a site.
type File struct {
	Name    string
	Mode    fs.FileMode
	Content []byte
}

// site is what the templates see.
type site struct {
	Options
	// Flavor names the distribution, as an OS image does.
	Flavor, Version string
	// Salt is the site's own secret_salt.
	Salt string
	// Pins are the versions of the providers' units.
	Pins map[string]string
}

// Files returns a new site, which renders with no error or warning.
func Files(opts Options) ([]File, error) {
	s, err := describe(opts)
	if err != nil {
		return nil, err
	}
	parsed, err := template.ParseFS(templates, "templates/*.tmpl")
	if err != nil {
		return nil, err
	}
	files := []File{{Name: "values.yaml", Mode: 0o644}, {Name: "secrets.yaml", Mode: 0o600}, {Name: "coppice.yaml", Mode: 0o644}, {Name: ".gitignore", Mode: 0o644}}
	for i, f := range files {
		var content bytes.Buffer
		if err := parsed.ExecuteTemplate(&content, strings.TrimPrefix(f.Name, ".")+".tmpl", s); err != nil {
			return nil, err
		}
		files[i].Content = content.Bytes()
	}
	return files, nil
}

func describe(opts Options) (*site, error) {
	infrastructure, infraErr := provider("infrastructure", opts.Infrastructure, map[string]string{"docker": "capd", "openstack": "capo", "metal3": "capm3"})
	bootstrap, bootstrapErr := provider("bootstrap", opts.Bootstrap, map[string]string{"kubeadm": "cabpk", "kadm": "cabpk", "rke2": "cabpr", "ck8s": "cabpck"})
	base, err := catalog.LoadBase()
	if err := errors.Join(infraErr, bootstrapErr, err); err != nil {
		return nil, err
	}
	s := &site{
		Options: Options{Infrastructure: infrastructure, Bootstrap: bootstrap},
		Flavor:  map[string]string{"cabpk": "kubeadm", "cabpr": "rke2", "cabpck": "ck8s"}[bootstrap],
		Version: kubernetesVersion,
		Salt:    rand.Text(),
		Pins:    map[string]string{},
	}
	if bootstrap == "cabpr" {
		s.Version += "+rke2r1"
	}
	for _, unit := range []string{"capi", infrastructure, bootstrap} {
		// The others follow capi.
		if unit != "capd" && unit != "cabpk" {
			s.Pins[unit] = base.Defaults(false, false).At("units", unit, "version").AsText()
		}
	}
	return s, nil
}

func provider(kind, name string, aliases map[string]string) (string, error) {
	known := slices.Sorted(maps.Values(aliases))
	if lower := strings.ToLower(name); aliases[lower] != "" {
		return aliases[lower], nil
	} else if slices.Contains(known, lower) {
		return lower, nil
	}
	return "", fmt.Errorf("there is no %s provider %q. %s", kind, name, values.Suggest(name, slices.AppendSeq(known, maps.Keys(aliases))))
}

// Write creates a site in dir, and returns its files. It writes all of them or
// none, and never replaces one.
func Write(dir string, opts Options) ([]File, error) {
	files, err := Files(opts)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for i, f := range files {
		path := filepath.Join(dir, f.Name)
		if err = create(path, f); errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s is already there, so nothing was written. Name a new directory", path)
		}
		if err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(filepath.Join(dir, written.Name)))
			}
			return nil, err
		}
	}
	return files, nil
}

func create(path string, f File) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.Content)
	if err = errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
