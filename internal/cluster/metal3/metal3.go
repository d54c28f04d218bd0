// Package metal3 compiles a cluster for Cluster API's bare-metal provider, capm3.
//
// Nothing about a single host enters a template, or adding a server would
// replace machines. What differs by host travels in that host's annotations.
package metal3

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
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
	b.Root().At("cluster_virtual_ip").ClaimAddress(b.Spec.VirtualIP)
	addPools(b)
	addHosts(b)
	o := b.Object(kind("Metal3Cluster"), b.Spec.Name, &clusterSpec{Endpoint: clusterv1.APIEndpoint{Host: b.Spec.VirtualIP, Port: cluster.APIPort}})
	if prefixes := b.Spec.Metal3.LabelSync; prefixes != "" {
		for prefix := range strings.SplitSeq(prefixes, ",") {
			b.Root().At("capm3", "label_sync_prefixes").CheckName(strings.TrimSpace(prefix), "prefix of labels")
		}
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

// MachineTemplate returns a Metal3MachineTemplate, and adds its data template.
func (Provider) MachineTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	// The provider finds a machine's Node by this label.
	p.Node.Name, p.Node.Labels["metal3.io/uuid"] = "{{ ds.meta_data.name }}", "{{ ds.meta_data.uuid }}"
	b.UseVirtualIP(p, p.Spec.Metal3.Networks[primary].Interface)
	monitorBonds(p)
	prepareDisks(&p.Node)

	var spec machineSpec
	var hosts *hostGroup
	spec.HostSelector, hosts = selectHosts(b, p)
	checkSpare(b, p, hosts)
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
	// The provider labels a machine's claims with this name, a dash and the machine's number. Three digits are allowed for.
	if over := len(data.GetName()+"-999") - validation.LabelValueMaxLength; over > 0 {
		at := p.Place
		if p.IsControlPlane() {
			at = b.Root().At("name")
		}
		at.Rejectf(fmt.Sprintf("Take %d of its characters away.", over), "makes too long a name for Metal3, whose machines would get no address")
	}
	// It only says what becomes of a host afterwards, so it is no part of the name.
	_ = unstructured.SetNestedField(template.Object, p.Spec.Metal3.NodeReuse, "spec", "nodeReuse") // Template has made spec
	return template
}
