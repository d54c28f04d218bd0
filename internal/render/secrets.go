package render

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Secrets returns the texts that a controller or a server might quote, and that must not be passed on.
func (s *Site) Secrets() []string {
	secrets := []string{s.Settings.Registry.Password, s.Settings.Registry.Git.Password}
	for _, c := range s.Clusters {
		c.Values.Convert(func(n *values.Node) any {
			// A password may be written as a number, and a file is quoted a line at a time.
			if _, isSwitch := n.Value.(bool); n.Secret && !isSwitch {
				secrets = append(append(secrets, n.Text), longLines(n.Text)...)
			}
			return nil
		})
		for _, r := range []*release.Release{c.Release, c.Bootstrap} {
			secrets = append(secrets, contents(r)...)
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// longLines leaves out the lines of a file that any other may have too.
func longLines(text string) []string {
	const long = 12
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return len(strings.TrimSpace(line)) < long })
}

// contents returns the one-line entries of a release's Secrets, among which are those that templates computed.
func contents(r *release.Release) (texts []string) {
	if r == nil {
		return nil
	}
	for _, u := range r.Units {
		for _, secret := range u.Secrets {
			data, _, _ := unstructured.NestedStringMap(secret.Object.Object, "data")
			for _, encoded := range data {
				if text, err := base64.StdEncoding.DecodeString(encoded); err == nil && !slices.Contains(text, '\n') {
					texts = append(texts, longLines(string(text))...)
				}
			}
		}
	}
	return texts
}
