package site

import (
	"crypto/x509"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/values"
)

// settings reads coppice.yaml, if there is one.
func (r *reader) settings() settings.Settings {
	s := settings.Default()
	path := filepath.Join(r.root, settingsFile)
	if r.misnamed(path) || !exists(path) {
		return s
	}
	n := r.file(path, values.Source{Name: r.name(path), Private: true})
	if n == nil {
		return s
	}
	// Nothing of this file is rendered but the credentials, which go to a Secret.
	n.Leaves(func(path values.Path, leaf *values.Node) {
		if leaf.Secret && !strings.Contains(leaf.Text, "://") {
			public := *leaf
			public.Secret = false
			n = n.With(path, &public)
		}
	})
	values.Decoder{Problems: r.problems}.Decode(nil, n, &s)
	reject := func(key, hint, message string) {
		if at := n.At(strings.Split(key, ".")...); !at.Absent() {
			r.problems.Reject(at, hint, "%s %s", key, message)
		}
	}
	if s.Format != settings.Default().Format {
		reject("format", "Use a coppice that knows it, or write format: 1.", "is not one that this coppice knows")
	}
	for key, address := range map[string]string{"registry.push": s.Registry.Push, "registry.pull": s.Registry.Pull} {
		if _, err := name.NewRepository(address+"/release", name.StrictValidation); err != nil || strings.Contains(address+"/", "//") {
			reject(key, "Write a host and a path without a scheme, such as registry.example.net/coppice.", "is no registry address")
		}
	}
	if s.Registry != (settings.Registry{}) && n.At("registry", "push").Absent() {
		reject("registry", "Set registry.push.", "has no address")
	}
	if (s.Registry.Username == "") != (s.Registry.Password == "") {
		reject("registry", "Set both, or neither.", "has only one of username and password")
	}
	if s.Registry.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.Registry.CA)) {
		reject("registry.ca", "Paste the PEM text itself, after `ca: |`.", "holds no certificate")
	}
	if s.Registry.Pull == "" {
		s.Registry.Pull = s.Registry.Push
	}
	for key, subnet := range map[string]string{"kind.pod_subnet": s.Kind.PodSubnet, "kind.service_subnet": s.Kind.ServiceSubnet} {
		if _, err := netip.ParsePrefix(subnet); err != nil {
			reject(key, "Write a range such as 100.100.0.0/16.", "is no address range")
		}
	}
	pods, _ := netip.ParsePrefix(s.Kind.PodSubnet) // one that is no range overlaps nothing
	if services, err := netip.ParsePrefix(s.Kind.ServiceSubnet); err == nil && pods.Overlaps(services) {
		reject("kind", "Give them ranges of their own.", "has a pod_subnet and a service_subnet that overlap")
	}
	if len(validation.IsDNS1123Label(s.Kind.Name)) > 0 {
		reject("kind.name", "Use lower-case letters, digits and dashes.", "cannot name a kind cluster")
	}
	return s
}
