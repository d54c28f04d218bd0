package render

import (
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Secrets returns the texts that a controller or a server might quote, and that must not be passed on.
func (s *Site) Secrets() []string {
	secrets := []string{s.Settings.Registry.Password, s.Settings.Registry.Git.Password}
	for _, c := range s.Clusters {
		secrets = append(secrets, slices.Concat(c.Values.SecretTexts(), contents(c.Release), contents(c.Bootstrap))...)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// MissingSecrets returns the secrets files that gave earlier values of the cluster
// something that it would now lose, and that the site neither has nor has retired.
func (c *Cluster) MissingSecrets(earlier *values.Node) []string {
	return slices.DeleteFunc(c.input.MissingSecrets(earlier, c.Values, c.site.Management().input), func(file string) bool {
		return slices.Contains(c.site.Settings.RetiredSecrets, file)
	})
}

// contents returns the one-line entries of a release's Secrets, among which are those that templates computed.
func contents(r *release.Release) (texts []string) {
	// A shorter one is more likely a user's name or a setting, which messages need.
	const shortest = 12
	if r == nil {
		return nil
	}
	for _, u := range r.Units {
		for _, secret := range u.Secrets {
			data, _, _ := unstructured.NestedStringMap(secret.Object.Object, "data")
			for _, encoded := range data {
				if text, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(text) >= shortest && !slices.Contains(text, '\n') {
					texts = append(texts, string(text))
				}
			}
		}
	}
	return texts
}
