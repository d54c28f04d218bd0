// Package rke2 compiles a cluster for Cluster API's RKE2 providers, cabpr.
package rke2

import (
	"cmp"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// Provider implements cluster.Bootstrap.
type Provider struct{}

const (
	settingsDir = "/etc/rancher/rke2/config.yaml.d"
	agentDir    = "/var/lib/rancher/rke2/agent"
	kubectl     = "/var/lib/rancher/rke2/bin/kubectl --kubeconfig " + agentDir + "/kubelet.kubeconfig"
)

// About how many bytes the provider adds to user data: RKE2's configuration and the
// script for the CIS profile, and for a control plane four pairs of keys.
const workerAdds, controlPlaneAdds = 2 << 10, 15 << 10

// logArguments are klog's. RKE2 takes them out of the kubelet's, and writes the log itself.
var logArguments = []string{
	"add-dir-header", "alsologtostderr", "log-backtrace-at", "log-dir", "log-file", "log-file-max-size",
	"logtostderr", "one-output", "skip-headers", "skip-log-headers", "stderrthreshold",
}

var release = regexp.MustCompile(`\+rke2r[0-9]+$`)

// Flavor implements cluster.Bootstrap.
func (Provider) Flavor() string { return "rke2" }

// ControlPlane returns an RKE2ControlPlane.
func (Provider) ControlPlane(b *cluster.Build, p *cluster.Pool, machines *unstructured.Unstructured) *unstructured.Unstructured {
	if !release.MatchString(b.Spec.KubernetesVersion) {
		b.Root().At("k8s_version").Rejectf("Add RKE2's release, as in v1.34.3+rke2r1.", "is no RKE2 version")
	}
	if b.Spec.CISProfile != "" {
		// The numbered profiles ended with RKE2 1.29.
		b.Root().At("cis_profile").Choose(b.Spec.CISProfile, "cis")
	}
	own := b.KubeVIP(p, agentDir+"/pod-manifests/kube-vip.yaml", "/etc/rancher/rke2/rke2.yaml")
	if policy := b.AuditPolicy(p); policy != nil {
		// Given this setting, RKE2 mounts the file and writes the log by itself.
		setting := values.Text{Value: "audit-policy-file: " + cluster.AuditPolicyPath + "\n"}
		own = append(own, policy[0], cluster.File{Path: settingsDir + "/audit.yaml", Content: setting})
	}
	if v, err := version.ParseSemantic(b.Spec.KubernetesVersion); err == nil && v.AtLeast(version.MajorMinor(1, 36)) {
		// From here on RKE2 brings Traefik, which the provider's list of components cannot name. It would take ports 80 and 443 of every node.
		own = append(own, cluster.File{Path: settingsDir + "/ingress.yaml", Content: values.Text{Value: "ingress-controller: none\n"}})
	}
	spec := &controlPlaneSpec{Config: config(b, p, "rke2-server", own), Replicas: p.Replicas, Version: b.Spec.KubernetesVersion}

	spec.Server.CNI = "none"
	spec.Server.SANs = p.Node.CertificateNames()
	spec.Server.Etcd.Custom.Args = cluster.Pairs(b.Spec.Etcd)
	// RKE2's own cloud controller would give Nodes a provider ID that Cluster API does not know.
	spec.Server.Disable.Kubernetes = []string{"cloudController"}
	spec.Server.Disable.Plugins = []string{"rke2-ingress-nginx"}
	if p.Node.ExternalCloud {
		spec.Server.CloudProvider = "external"
	}
	spec.RegistrationMethod, spec.RegistrationAddress = "address", p.Node.VirtualIP
	if p.Node.Balanced {
		// The load balancer probes the API without credentials, and lacks the port on which nodes join.
		spec.Server.APIServer.Args = []string{"anonymous-auth=true"}
		spec.RegistrationMethod = "internal-first"
	}

	spec.MachineTemplate.Metadata = clusterv1.ObjectMeta{Labels: p.Spec.Metadata.Labels, Annotations: p.Spec.Metadata.Annotations}
	spec.MachineTemplate.Spec.Infrastructure = cluster.Reference(machines)
	spec.MachineTemplate.Spec.Deletion = p.Spec.Deletion()
	// The provider defaults neither, and without a type it never starts a rollout.
	spec.Strategy.Type = p.Strategy.Type
	spec.Strategy.RollingUpdate.MaxSurge = cmp.Or(p.Strategy.MaxSurge, new(intstr.FromInt32(1)))
	return b.PoolObject(p, schema.GroupVersionKind{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2", Kind: "RKE2ControlPlane"}, spec)
}

// ConfigTemplate returns an RKE2ConfigTemplate.
func (Provider) ConfigTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	kind := schema.GroupVersionKind{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta2", Kind: "RKE2ConfigTemplate"}
	return b.Template(p, kind, new(config(b, p, "rke2-agent", nil)))
}

func config(b *cluster.Build, p *cluster.Pool, service string, own []cluster.File) Config {
	n := &p.Node
	n.Mark(p.Place.At("rke2"), p.Spec.RKE2.NodeMarks)

	var c Config
	c.Agent = agent{
		Format: "cloud-config", NodeName: n.Name, Labels: cluster.Pairs(n.Labels), Taints: n.TaintList(),
		CISProfile: b.Spec.CISProfile, AirGapped: b.Spec.AirGapped,
	}
	c.Agent.Kubelet.Args = cluster.Pairs(n.KubeletArgs)
	c.Agent.UserData.Config, c.Agent.UserData.Strict = userData(p), p.Spec.RKE2.UserData.Strict
	if b.UsesNTP(p) {
		c.Agent.NTP.Enabled, c.Agent.NTP.Servers = true, b.Spec.NTP.Servers
	}
	if p.IsControlPlane() {
		// The provider annotates the control plane's Nodes itself, but not workers.
		c.Agent.Annotations, n.Annotations = n.Annotations, nil
	}

	if n.Name != "" && n.AddressesItself() {
		// The provider never reads agentConfig.nodeName, so RKE2 would take the host's name, which the OS image decides.
		// This is a command because files are hidden from Jinja. Where no command names the Node, any name will do.
		n.Setup = append(n.Setup, "mkdir -p "+settingsDir+" && echo 'node-name: "+n.Name+"' > "+settingsDir+"/node-name.yaml")
	}

	proxy := cluster.EnvironmentFile("/etc/default/"+service, b.Spec.Proxies.Environment())
	if proxy != nil {
		// The installer that follows downloads RKE2.
		n.Setup = append(n.Setup, "set -a; . "+proxy[0].Path+"; set +a")
	}
	// RKE2 points containerd at this directory, and leaves alone the files that it did not write.
	mirrors := b.MirrorFiles(agentDir + "/etc/containerd/certs.d")
	c.Files = b.FileFields(p, slices.Concat(own, proxy, mirrors)...)
	c.Pre = slices.Concat(n.Setup, cluster.SafeCommands(n.PreCommands))
	c.Post = n.Finish(kubectl)
	b.CheckKubelet(p, logArguments...)
	b.CheckSize(p, &c, workerAdds, controlPlaneAdds)
	return c
}

func userData(p *cluster.Pool) string {
	at := p.Origin("rke2", "additionalUserData", "config")
	if at.Node.Absent() {
		return ""
	}
	if at.Node.Kind != values.Map {
		at.Rejectf("Write its keys on the lines below it, indented.", "must be a map")
		return ""
	}
	for key, instead := range map[string]string{"runcmd": "additional_commands", "write_files": "additional_files", "ntp": "the top-level ntp"} {
		if !at.At(key).Node.Absent() {
			at.At(key).Rejectf("Use "+instead+".", "is dropped by the RKE2 provider")
		}
	}
	at.Node = at.Node.With(values.Path{"users"}, p.Node.Users(at.At("users")))
	if len(at.Node.Keys()) == 0 {
		return ""
	}
	p.Node.NeedsCloudInit(p.Origin("rke2", "additionalUserData", "config"), "Remove it.")
	return cluster.UserData(at)
}
