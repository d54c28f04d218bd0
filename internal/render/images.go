package render

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/values"
)

// Images is what locking a site's images needs.
type Images struct {
	// Named are the oci:// images of every cluster.
	Named  []osimage.Image
	Access osimage.Access
	// Lock holds the entries of the site's lock that are sound, and Damaged says that it has others.
	Lock    osimage.Lock
	Damaged bool
}

// LoadImages reads a site as far as it names images. It works while they are
// not locked, and while the lock is damaged.
func LoadImages(ctx context.Context, dir string, opts Options) (*Images, error) {
	var found, problems values.Problems
	input, err := read(ctx, dir, opts, &found)
	if err != nil {
		return nil, err
	}
	base, err := catalog.LoadBase()
	if err != nil {
		return nil, err
	}
	images, s := &Images{Lock: osimage.Lock{}}, &Site{Settings: input.Settings, base: base, engine: &gotpl.Engine{}}
	for i, in := range append([]*site.Cluster{input.Management}, input.Workloads...) {
		c := s.newCluster(in, i > 0)
		named := catalog.NewForImages(c.catalogInput(c.Values, &found))
		images.Named = append(images.Named, named.RegistryImages()...)
		if i == 0 {
			images.Access = s.access(named)
			values.Decoder{Problems: &values.Problems{}}.Decode(nil, c.Values.At(osimage.LockKey), &images.Lock)
		}
	}
	for _, p := range found.All() {
		if p.Pos.Source != nil && p.Pos.Source.Name == osimage.LockFile {
			images.Damaged = true
		} else {
			problems.Add(p)
		}
	}
	for uri, locked := range images.Lock {
		if !locked.Attributes.HasChecksum() {
			delete(images.Lock, uri)
		}
	}
	return images, problems.Err()
}

// ImageAccess says how the site reaches the sources of its images.
func (s *Site) ImageAccess() osimage.Access {
	c := s.Management()
	return s.access(catalog.NewForImages(c.catalogInput(c.Values, &values.Problems{})))
}

func (s *Site) access(management *catalog.Catalog) osimage.Access {
	v := management.Values
	opts := osimage.Access{CA: v.ExtraCA.Value + "\n" + s.Settings.Registry.CA, Insecure: v.Insecure, Logins: map[string]authn.AuthConfig{}}
	for host, login := range management.Logins() {
		opts.Logins[host] = authn.AuthConfig{Username: login.Username.Value, Password: login.Password.Value}
	}
	return opts
}

// Releases returns the release of each cluster. A nil site has none.
func (s *Site) Releases() []*release.Release {
	if s == nil {
		return nil
	}
	releases := make([]*release.Release, 0, len(s.Clusters))
	for _, c := range s.Clusters {
		releases = append(releases, c.Release)
	}
	return releases
}
