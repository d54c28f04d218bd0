// Package metal3 compiles a cluster for Cluster API's bare-metal provider, capm3.
//
// Nothing about a single host enters a template, or adding a server would
// replace machines. What differs by host travels in that host's annotations.
package metal3

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/osimage"
)

// Provider implements cluster.Infrastructure.
type Provider struct{}

func kind(name string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: name}
}

type clusterSpec struct {
	Endpoint      clusterv1.APIEndpoint `json:"controlPlaneEndpoint"`
	CloudProvider bool                  `json:"cloudProviderEnabled"`
}

// Cluster returns a Metal3Cluster, and adds the hosts and the pools of addresses.
func (Provider) Cluster(b *cluster.Build) *unstructured.Unstructured {
	b.RequireVirtualIP()
	addPools(b)
	addHosts(b)
	o := b.Object(kind("Metal3Cluster"), b.Spec.Name, &clusterSpec{Endpoint: clusterv1.APIEndpoint{Host: b.Spec.VirtualIP, Port: cluster.APIPort}})
	if prefixes := b.Spec.Metal3.LabelSync; prefixes != "" {
		cluster.Describe(o, nil, map[string]string{"metal3.io/metal3-label-sync-prefixes": prefixes})
	}
	return o
}

type machineSpec struct {
	Image        image `json:"image"`
	DataTemplate struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"dataTemplate"`
	HostSelector hostSelector `json:"hostSelector,omitzero"`
}

type image struct {
	Checksum     string `json:"checksum"`
	ChecksumType string `json:"checksumType"`
	Format       string `json:"diskFormat"`
}

// MachineTemplate returns a Metal3MachineTemplate, and adds its data template.
func (Provider) MachineTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	// The provider finds a machine's Node by this label.
	p.Node.Name, p.Node.Labels["metal3.io/uuid"] = "{{ ds.meta_data.name }}", "{{ ds.meta_data.uuid }}"
	b.UseVirtualIP(p, p.Spec.Metal3.Networks[primary].Interface)
	prepareDisks(&p.Node)

	var spec machineSpec
	var hosts []string
	spec.HostSelector, hosts = selectHosts(b, p)
	data := dataTemplate(b, p, nil)
	spec.DataTemplate.Name, spec.DataTemplate.Namespace = data.GetName(), data.GetNamespace()

	var template *unstructured.Unstructured
	if chosen, isDirect := b.Image(p, "capm3", "machine_image_url", p.Spec.Metal3.ImageChoice); isDirect {
		template = withOwnImage(b, p, spec)
	} else {
		template = withServedImage(b, p, spec, chosen)
	}
	// How a card is found describes hosts and not machines, so it comes after the name, and replaces none.
	if macs := findMACs(b, p, hosts); len(macs) > 0 {
		data = dataTemplate(b, p, macs)
		_ = unstructured.SetNestedField(template.Object, data.GetName(), "spec", "template", "spec", "dataTemplate", "name") // Template has made the maps above it
	}
	b.Add(data)
	// It only says what becomes of a host afterwards, so it is no part of the name.
	_ = unstructured.SetNestedField(template.Object, p.Spec.Metal3.NodeReuse, "spec", "nodeReuse") // Template has made spec
	return template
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
	} else if m.ImageHost != "" && (err != nil || !cluster.IsHost(u.Hostname()) || strings.ContainsAny(m.ImageHost, "/@?#")) {
		p.Origin("capm3", "image_provisioning_host").Rejectf("Write HOST or HOST:PORT.", "is no host")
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

// withOwnImage is for an image on the user's server, which may move too.
func withOwnImage(b *cluster.Build, p *cluster.Pool, spec machineSpec) *unstructured.Unstructured {
	m := p.Spec.Metal3
	spec.Image = image{Checksum: m.ImageChecksum, ChecksumType: cmp.Or(m.ImageChecksumType, "sha256"), Format: m.ImageFormat}
	p.Origin("capm3", "machine_image_format").Choose(spec.Image.Format, formats...)
	p.Origin("capm3", "machine_image_checksum_type").Choose(spec.Image.ChecksumType, "md5", "sha256", "sha512")
	if !cluster.IsURL(m.ImageURL, "http", "https") {
		p.Origin("capm3", "machine_image_url").Rejectf("Write it as https://host/path.", "is no URL")
	}
	if u, err := url.Parse(m.ImageChecksum); m.ImageChecksum == "" {
		p.Origin("capm3", "machine_image_checksum").Rejectf("Give the image's checksum.", "is missing")
	} else if own, ownErr := url.Parse(m.ImageURL); err == nil && ownErr == nil && u.Host != "" {
		// A checksum's URL says nothing of the content, so the paths stand for it in the name.
		spec.Image.Checksum = u.Path + " " + own.Path
	}
	template := b.Template(p, kind("Metal3MachineTemplate"), &spec)
	// Template has made the maps above both.
	_ = unstructured.SetNestedField(template.Object, m.ImageURL, imageField("url")...)
	_ = unstructured.SetNestedField(template.Object, m.ImageChecksum, imageField("checksum")...)
	return template
}
