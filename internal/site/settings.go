package site

import (
	"crypto/x509"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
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
		if leaf.Secret && (!strings.Contains(leaf.Text, "://") || isPlainURL(leaf.Text)) {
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
	if s.Registry != (settings.Registry{Git: s.Registry.Git}) && n.At("registry", "push").Absent() {
		reject("registry", "Set registry.push.", "has no address")
	}
	if (s.Registry.Username == "") != (s.Registry.Password == "") {
		reject("registry", "Set both, or neither.", "has only one of username and password")
	}
	if s.Registry.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.Registry.CA)) {
		reject("registry.ca", "Paste the PEM text itself, after `ca: |`.", "holds no certificate")
	}
	checkGit(s.Registry.Git, reject)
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
	checkOwnership(s, reject)
	return s
}

func checkOwnership(s settings.Settings, reject func(key, hint, message string)) {
	if len(validation.IsValidLabelValue(s.ID)) > 0 {
		reject("id", "Use at most 63 letters, digits, dots and dashes.", "cannot name a site")
	}
	for _, lock := range s.Unlocked {
		if slices.Contains(s.Locked, lock) {
			reject("unlocked", "Keep it in one of the two lists.", "has "+lock+", which is in locked too")
		}
	}
	for _, file := range s.RetiredSecrets {
		if filepath.Base(file) != secretsFile || filepath.IsAbs(file) || filepath.ToSlash(filepath.Clean(file)) != file {
			reject("retired_secrets", "Write a path from the site, such as workload-clusters/edge-a/secrets.yaml.", "has "+file+", which is not the path of a secrets file")
		}
	}
	listed := map[string]string{}
	for _, network := range slices.Sorted(maps.Keys(s.SeparateNetworks)) {
		for _, cluster := range s.SeparateNetworks[network] {
			if other, twice := listed[cluster]; twice && other != network {
				reject("separate_networks", "Networks that share a cluster meet: make them one.", "has "+cluster+" in both "+other+" and "+network)
			}
			listed[cluster] = network
		}
	}
}

// isPlainURL reports whether text is an HTTP address, with nothing in it that could be a credential.
func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && !strings.ContainsAny(text, "?# ")
}

var branchPrefix = regexp.MustCompile(`^\w[\w-]*(/\w[\w-]*)*$`)

func checkGit(git settings.Git, reject func(key, hint, message string)) {
	switch {
	case git == settings.Git{}:
		return
	case git.URL == "":
		reject("registry.git", "Set registry.git.url.", "has no address")
	case !isPlainURL(git.URL):
		reject("registry.git.url", "Write https://HOST/PATH, and give credentials as username and password. SSH is not supported.", "is no address of a repository")
	case strings.HasPrefix(git.URL, "http:") && !git.PlainHTTP:
		reject("registry.git.url", "Use https://, or set registry.git.plain_http.", "has no TLS")
	}
	if git.Prefix != "" && !branchPrefix.MatchString(git.Prefix) {
		reject("registry.git.branch_prefix", "Use letters, digits and dashes, with slashes between parts.", "cannot start the name of a branch")
	}
	if (git.Username == "") != (git.Password == "") {
		reject("registry.git", "Set both, or neither. A token is the password.", "has only one of username and password")
	} else if strings.ContainsAny(git.Username+git.Password, "\r\n") {
		reject("registry.git", "Write each on one line, in quotes.", "has a line break in its username or password")
	}
	if git.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(git.CA)) {
		reject("registry.git.ca", "Paste the PEM text itself, after `ca: |`.", "holds no certificate")
	}
}
