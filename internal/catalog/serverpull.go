package catalog

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// checkPull refuses a container image that the management cluster's nodes could not pull from the site's
// registry. That would only show once every host is provisioned, and its remedy replaces them all.
func (p serverPod) checkPull(image string) {
	r := p.in.Registry
	host, _, _ := strings.Cut(r.Pull, "/")
	// The registry container is the default of a Docker site, also in the sandbox, so only the preflight judges it.
	if !strings.HasPrefix(image, host+"/") || r.Local || p.Values.Server.NodesTrustRegistry || isLoopback(host) || p.mirrored(host) {
		return
	}
	const otherwise = " If the OS image or additional_files sees to that, set os_image_server.nodes_trust_registry to true."
	at := p.in.Values.Where("os_image_server", "image")
	if at.BuiltIn() {
		at = p.in.Home
	}
	refuse := func(hint, cause string) {
		p.in.Problems.Add(&values.Problem{
			Pos: at, Code: values.Unworkable, Hint: hint, Message: "the nodes could not pull the image of the unit " + imageServerUnit + ": " + cause,
		})
	}
	switch {
	case r.PlainHTTP:
		refuse(`Under registry_mirrors.hosts_config, add "`+host+`": [{mirror_url: "http://`+host+`"}].`+otherwise,
			"registry.plain_http is set, and containerd would use HTTPS for "+host)
	case r.CA != "" && !trusts(p.Cluster.Spec.CA.Value, r.CA):
		refuse("Add that certificate to cluster.additional_ca."+otherwise,
			"they do not trust the authority of "+host+", which coppice.yaml names")
	}
}

// isLoopback tells a registry for which containerd needs no TLS.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.IsLoopback()
}

// mirrored reports whether the nodes have another way to a registry than HTTPS with the system's authorities.
func (p serverPod) mirrored(host string) bool {
	mirrors := p.Cluster.Spec.Mirrors
	list, own := mirrors.Hosts[host]
	if !own {
		list = mirrors.Hosts["_default"]
	}
	return slices.ContainsFunc(list, func(m cluster.Mirror) bool {
		address, err := url.Parse(m.URL.Value)
		if err != nil || address.Host == "" {
			return false
		}
		if address.Host != host {
			return true
		}
		settings := values.Merge(mirrors.Defaults, m.Settings)
		if p.in.Registry.PlainHTTP {
			return address.Scheme == "http"
		}
		return settings.At("skip_verify").AsText() == "true" || !settings.At("ca").Absent()
	})
}

// trusts reports whether the nodes' authorities hold one of a registry's, or have signed it.
func trusts(nodes, registry string) bool {
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(nodes), "")); err == nil {
		nodes = string(decoded)
	}
	trusted := certificates(nodes)
	return slices.ContainsFunc(certificates(registry), func(wanted *x509.Certificate) bool {
		return slices.ContainsFunc(trusted, func(have *x509.Certificate) bool { return have.Equal(wanted) || wanted.CheckSignatureFrom(have) == nil })
	})
}

func certificates(text string) (found []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			found = append(found, certificate)
		}
	}
	return found
}
