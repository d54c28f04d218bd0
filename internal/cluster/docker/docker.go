// Package docker compiles a cluster for Cluster API's Docker provider, capd.
package docker

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/cluster"
)

// Provider implements cluster.Infrastructure with the Dev kinds, since Cluster API 1.15 drops the Docker ones.
type Provider struct{}

func kind(name string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: name}
}

type spec struct {
	Backend struct {
		Docker backend `json:"docker"`
	} `json:"backend"`
}

type backend struct {
	CustomImage      string  `json:"customImage,omitempty"`
	ExtraMounts      []mount `json:"extraMounts,omitempty"`
	BootstrapTimeout string  `json:"bootstrapTimeout,omitempty"`
}

type mount struct {
	HostPath      string `json:"hostPath"`
	ContainerPath string `json:"containerPath"`
}

// Cluster returns a DevCluster. The provider puts its own load balancer before the API.
func (Provider) Cluster(b *cluster.Build) *unstructured.Unstructured {
	if socket := b.Spec.Docker.HostSocket; socket != "" && !path.IsAbs(socket) {
		b.Root().At("capd", "docker_host_socket").Rejectf("Write a path such as /var/run/docker.sock, without unix://.", "is no absolute path")
	}
	return b.Object(kind("DevCluster"), b.Spec.Name, &spec{})
}

// MachineTemplate returns a DevMachineTemplate.
func (Provider) MachineTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	// Where Docker runs in a virtual machine, the API is reached through a published port.
	p.Node.SANs = append(p.Node.SANs, "localhost", "127.0.0.1", "0.0.0.0", "host.docker.internal")
	p.Node.Balanced, p.Node.FilesAndCommandsOnly = true, true
	for key, f := range p.Spec.Files {
		if strings.HasSuffix(f.Encoding, "zip+base64") {
			p.Origin("additional_files", key, "encoding").Warnf("Use base64.", "is only half undone: the Docker provider writes the file still compressed")
		}
	}
	if _, set := p.Node.KubeletArgs["eviction-hard"]; !set {
		// The disk that the kubelet sees is the host's, and evicting pods cannot free it.
		p.Node.KubeletArgs["eviction-hard"] = "imagefs.available<0%,nodefs.available<0%,nodefs.inodesFree<0%"
	}

	var s spec
	s.Backend.Docker.CustomImage = p.Spec.Docker.Image
	if image := p.Spec.Docker.Image; image != "" && !cluster.IsImage(image) {
		p.Origin("capd", "image_name").Rejectf("Write it as kindest/node:v1.34.3.", "names no container image")
	}
	if b.Spec.Providers.Bootstrap == "cabpr" {
		// A node downloads RKE2 and all its images meanwhile. After the default of 5 minutes, the machine has failed for good.
		s.Backend.Docker.BootstrapTimeout = "15m0s"
	}
	if version, _, hasBuild := strings.Cut(b.Spec.KubernetesVersion, "+"); hasBuild && p.Spec.Docker.Image == "" {
		// The provider would look for a tag with RKE2's suffix.
		s.Backend.Docker.CustomImage = "kindest/node:" + version
	}
	if socket := b.Spec.Docker.HostSocket; socket != "" {
		// The provider's pod expects it here, on whichever node it runs after the pivot.
		s.Backend.Docker.ExtraMounts = []mount{{HostPath: socket, ContainerPath: "/var/run/docker.sock"}}
	}
	return b.Template(p, kind("DevMachineTemplate"), &s)
}
