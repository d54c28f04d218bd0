package deployment

import (
	"maps"
	"regexp"
	"slices"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/values"
)

// hexWord matches what may be a hash. The chart cuts some to seven digits.
var hexWord = regexp.MustCompile(`\b[0-9a-f]{7,64}\b`)

// MayHoldHash reports whether a text is worth the rendering that SecretHashes takes.
func MayHoldHash(text string) bool { return hexWord.MatchString(text) }

// SecretHashes returns the hashes in some releases of the cluster against which a guess of a secret could
// be tested. The chart knows no salt, so they are found by rendering with other secrets: they are the ones that go.
func (c *Cluster) SecretHashes(bootstrap bool, releases ...*Release) Secrets {
	releases = slices.DeleteFunc(slices.Clone(releases), func(r *Release) bool { return r == nil })
	management := c.site.Management()
	if !c.Values.HasSecret() && !management.Values.HasSecret() && !slices.ContainsFunc(releases, func(r *Release) bool { return r.Given.HasSecret() }) {
		return nil
	}
	hashes := map[string]bool{}
	for _, r := range releases {
		for _, word := range r.hexWords() {
			hashes[word] = true
		}
	}
	var public []string
	for _, r := range releases {
		public = append(public, hexWord.FindAllString(codec.ToJSON(r.Given.Masked()), -1)...)
	}
	// If the chart refuses the other secrets, no hash is known to be public.
	if other, err := c.withOtherSecrets(bootstrap); err == nil {
		public = append(public, other.hexWords()...)
	}
	for _, word := range public {
		delete(hashes, word)
	}
	return Secrets(slices.Collect(maps.Keys(hashes))).With(nil)
}

func (c *Cluster) withOtherSecrets(bootstrap bool) (_ *Release, err error) {
	v := Variation{Values: otherSecrets(c.Values), Bootstrap: bootstrap}
	if c.IsWorkload() {
		if v.Management, err = c.site.Management().withOtherSecrets(false); err != nil {
			return nil, err
		}
	}
	return c.Render(v)
}

func (r *Release) hexWords() []string {
	words := hexWord.FindAllString(codec.ToJSON(r.Values), -1)
	for _, o := range r.Objects {
		words = append(words, hexWord.FindAllString(codec.ToJSON(o.Object), -1)...)
	}
	return words
}

// otherSecrets returns a tree in which each secret differs, but for switches and templates.
func otherSecrets(n *values.Node) *values.Node {
	if !n.HasSecret() {
		return n
	}
	other := &values.Node{Kind: n.Kind, Value: n.Value, Text: n.Text, Pos: n.Pos, Secret: n.Secret}
	switch v := n.Value.(type) {
	case string:
		if n.Literal() {
			other.Value, other.Text = v+"x", v+"x"
		}
	case int64:
		other.Value = v + 1
	case float64:
		other.Value = v * 2
	}
	if n.Kind == values.Map {
		other.Fields = make(map[string]*values.Node, len(n.Fields))
	}
	for key, f := range n.Fields {
		other.Fields[key] = otherSecrets(f)
	}
	for _, item := range n.Items {
		other.Items = append(other.Items, otherSecrets(item))
	}
	return other
}
