package site

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/values"
)

// Settings that are accepted can be used, and a message names the file.
func FuzzSettings(f *testing.F) {
	f.Add("format: 1\nregistry: {push: r.example.net/c, username: a, password: b, git: {url: 'https://g.example.net/r', branch_prefix: a/b}}")
	f.Add("kind: {name: k, pod_subnet: 10.0.0.0/16, service_subnet: 10.1.0.0/16}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "sops") {
			return // it would run the user's
		}
		if err := os.WriteFile(filepath.Join(dir, settingsFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var problems values.Problems
		s := (&reader{ctx: t.Context(), root: dir, problems: &problems}).settings()
		for _, p := range problems.All() {
			if !strings.HasPrefix(p.Error(), settingsFile) || p.Hint == "" {
				t.Errorf("%q gives %v", text, p)
			}
		}
		pods, podsErr := netip.ParsePrefix(s.Kind.PodSubnet)
		services, servicesErr := netip.ParsePrefix(s.Kind.ServiceSubnet)
		usable := podsErr == nil && servicesErr == nil && !pods.Overlaps(services) && s.Kind.Name != "" &&
			(s.Registry.Push == "") == (s.Registry.Pull == "") && !strings.ContainsAny(s.Registry.Push+s.Registry.Pull, "@ \n")
		if !problems.Failed() && !usable {
			t.Errorf("%q is accepted as %+v", text, s)
		}
	})
}
