package metal3

import (
	"cmp"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/osimage"
)

// maxURL is the most that the provider's schema takes as an image's URL or checksum.
const maxURL = 512

type image struct {
	Checksum     string `json:"checksum"`
	ChecksumType string `json:"checksumType"`
	Format       string `json:"diskFormat"`
}

var formats = []string{"raw", "qcow2", "vdi", "vmdk"}

func imageField(name string) []string { return []string{"spec", "template", "spec", "image", name} }

func withServedImage(b *cluster.Build, p *cluster.Pool, spec machineSpec, chosen osimage.Image) *unstructured.Unstructured {
	m := p.Spec.Metal3
	spec.Image = image{Checksum: chosen[osimage.SHA256], ChecksumType: "sha256", Format: chosen[osimage.Format]}
	if chosen != nil && !slices.Contains(formats, spec.Image.Format) {
		b.Root().At("capm3").Rejectf("Give the image an image-format: "+strings.Join(formats, ", ")+".", "cannot use %s, whose format is %q", chosen[osimage.URI], spec.Image.Format)
	} else if chosen.HasChecksum() && !chosen.Servable() {
		b.Root().At("capm3").Rejectf("Give the image a filename such as disk.raw, without a slash.", "cannot use the image %s, whose filename the server cannot serve", osimage.Short(spec.Image.Checksum))
	}
	for _, key := range []string{"machine_image_checksum", "machine_image_checksum_type", "machine_image_format"} {
		if at := p.Origin("capm3", key); at.Node.AsText() != "" && !at.Node.Pos.BuiltIn() && m.ImageURL == "" {
			at.Warnf("Remove it.", "is ignored without machine_image_url")
		}
	}

	server := cluster.ImageServer{Scheme: cmp.Or(m.ImageScheme, b.ImageServer.Scheme, "https"), Host: cmp.Or(m.ImageHost, b.ImageServer.Host)}
	p.Origin("capm3", "image_provisioning_scheme").Choose(server.Scheme, "http", "https")
	if u, err := url.Parse(server.URL("")); server.Host == "" && b.Workload {
		b.Root().At("capm3", "image_provisioning_host").Rejectf("Set it, or the management cluster's cluster_virtual_ip.", "is missing")
	} else if m.ImageHost != "" && (err != nil || !cluster.IsHost(u.Hostname()) || !cluster.IsURL("http://"+u.Host, "http") || strings.ContainsAny(m.ImageHost, "/@?#")) {
		p.Origin("capm3", "image_provisioning_host").Rejectf("Write HOST or HOST:PORT.", "is no host")
	} else if len(server.URL(chosen.Path())) > maxURL {
		b.Root().At("capm3").Rejectf("Give the image a shorter filename.", "cannot use the image %s, whose URL would be longer than Metal3 takes", osimage.Short(spec.Image.Checksum))
	}
	checkScheme(b, p, server)
	template := b.Template(p, kind("Metal3MachineTemplate"), &spec)
	b.Serve(template, server, chosen.Path(), imageField("url")...)
	return template
}

// checkScheme warns of a pool that asks the management cluster's server for a scheme that it does not speak.
func checkScheme(b *cluster.Build, p *cluster.Pool, server cluster.ImageServer) {
	spoken := b.ImageServer.Scheme
	if !b.Workload {
		spoken = b.Spec.Metal3.ImageScheme
	}
	if spoken = cmp.Or(spoken, "https"); server.Host == b.ImageServer.Host && server.Scheme != spoken {
		p.Origin("capm3", "image_provisioning_scheme").Warnf("Set it under the management cluster's cluster.capm3, and only there.",
			"is %s, and the image server speaks %s, so new hosts would not get their image", server.Scheme, spoken)
	}
}

// withOwnImage is for an image on the user's server, which may move too if its digest is given.
func withOwnImage(b *cluster.Build, p *cluster.Pool, spec machineSpec) *unstructured.Unstructured {
	m := p.Spec.Metal3
	spec.Image = image{Checksum: m.ImageChecksum, ChecksumType: cmp.Or(m.ImageChecksumType, "sha256"), Format: m.ImageFormat}
	p.Origin("capm3", "machine_image_format").Choose(spec.Image.Format, formats...)
	p.Origin("capm3", "machine_image_checksum_type").Choose(spec.Image.ChecksumType, "md5", "sha256", "sha512")
	if !cluster.IsURL(m.ImageURL, "http", "https") {
		p.Origin("capm3", "machine_image_url").Rejectf("Write it as https://host/path.", "is no URL")
	} else if len(m.ImageURL) > maxURL {
		p.Origin("capm3", "machine_image_url").Rejectf("Serve the image at a shorter one.", "is longer than the %d characters that Metal3 takes", maxURL)
	}
	checkChecksum(p.Origin("capm3", "machine_image_checksum"), m.ImageChecksum, spec.Image.ChecksumType)
	if cluster.IsURL(m.ImageChecksum, "http", "https") {
		// A checksum's URL says nothing of the content, so the two locations stand for it in the name.
		spec.Image.Checksum = location(m.ImageChecksum) + " " + location(m.ImageURL)
	}
	template := b.Template(p, kind("Metal3MachineTemplate"), &spec)
	// Template has made the maps above both.
	_ = unstructured.SetNestedField(template.Object, m.ImageURL, imageField("url")...)
	_ = unstructured.SetNestedField(template.Object, m.ImageChecksum, imageField("checksum")...)
	return template
}

// location returns all of a URL that can choose a file. A server may have a build for each host name, port or query.
func location(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return link
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return host + u.RequestURI()
}

// checkChecksum judges what Ironic would only refuse on a host, once its old machine is gone.
func checkChecksum(at cluster.Place, checksum, algorithm string) {
	size, known := map[string]int{"md5": 16, "sha256": 32, "sha512": 64}[algorithm]
	switch digest, err := hex.DecodeString(checksum); {
	case checksum == "":
		at.Rejectf("Give the image's checksum.", "is missing")
	case cluster.IsURL(checksum, "http", "https") && len(checksum) <= maxURL:
	case err != nil || known && len(digest) != size:
		at.Rejectf("Give the digest in hexadecimal, or the URL of a file with it. machine_image_checksum_type says which kind it is.", "is no %s checksum", algorithm)
	}
}
