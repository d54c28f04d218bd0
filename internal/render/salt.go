package render

import (
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

const saltKey = "secret_salt"

// madeSalt is where a salt that coppice made comes from. It counts as a default, so it is no edit of the user's.
var madeSalt = values.Position{Source: &values.Source{Name: "made by coppice, and kept in the cluster", BuiltIn: true}}

// OwnSalt returns the salt that the user's files give among some values, or "".
func OwnSalt(tree *values.Node) string {
	if salt := tree.At(saltKey); salt != nil && !salt.Pos.BuiltIn() {
		return salt.Text
	}
	return ""
}

// Unsalted returns the cluster as the site gives it, without a salt that coppice made.
func (c *Cluster) Unsalted() *Cluster {
	if c.unsalted != nil {
		return c.unsalted
	}
	return c
}

// WithSalt returns the cluster with a salt that coppice made, unless the site gives it one.
func (c *Cluster) WithSalt(key string) (*Cluster, error) {
	if c.Release.Salt.Own || c.Release.Salt.Key == key {
		return c, nil
	}
	unsalted := c.Unsalted()
	salted := *unsalted
	salted.unsalted = unsalted
	salted.Values = unsalted.Values.With(values.Path{saltKey}, values.From(key, madeSalt, true))
	if salted.HasStandIns() {
		salted.Release = nil
		return salted.Rendered()
	}
	// No name depends on the salt, which spares most of a fleet a second rendering.
	salted.Release, salted.Bootstrap = withKey(salted.Release, key), withKey(salted.Bootstrap, key)
	return &salted, nil
}

func withKey(r *release.Release, key string) *release.Release {
	if r == nil {
		return nil
	}
	keyed := *r
	keyed.Salt.Key = key
	return &keyed
}

// HasStandIns reports whether one of the cluster's Secrets still lacks its real name.
func (c *Cluster) HasStandIns() bool { return c.Release.HasStandIns() || c.Bootstrap.HasStandIns() }

// WithClusters returns the site with other renderings of its clusters.
func (s *Site) WithClusters(clusters []*Cluster) *Site {
	copied := *s
	copied.Clusters = clusters
	return &copied
}

// ComparableTo returns the site with the stand-ins of another, so that two Secrets have one name only if they have one content.
func (s *Site) ComparableTo(other *Site) (*Site, error) {
	standIns := map[string]*release.StandIns{}
	for _, c := range other.Clusters {
		standIns[c.Namespace] = c.standIns
	}
	clusters := slices.Clone(s.Clusters)
	for i, c := range clusters {
		if standIns[c.Namespace] == nil || c.Release != nil && !c.HasStandIns() {
			continue
		}
		renamed := *c
		renamed.standIns, renamed.Release = standIns[c.Namespace], nil
		clusters[i] = &renamed
		if c.Release == nil {
			continue
		}
		var err error
		if clusters[i], err = renamed.Rendered(); err != nil {
			return nil, err
		}
	}
	return s.WithClusters(clusters), nil
}
