// Package ck8s compiles a cluster for Cluster API's Canonical Kubernetes providers, cabpck.
package ck8s

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

// Provider implements cluster.Bootstrap.
type Provider struct{}

const (
	manifestDir = "/etc/kubernetes/manifests"
	kubectl     = "/snap/k8s/current/bin/kubectl --kubeconfig /etc/kubernetes/kubelet.conf"
)

// About how many bytes the provider adds to user data: its scripts, and for a control plane the keys and a manifest.
const workerAdds, controlPlaneAdds = 11 << 10, 24 << 10

// Flavor implements cluster.Bootstrap.
func (Provider) Flavor() string { return "ck8s" }

// ControlPlane returns a CK8sControlPlane.
func (Provider) ControlPlane(b *cluster.Build, p *cluster.Pool, machines *unstructured.Unstructured) *unstructured.Unstructured {
	check(b, p)
	own, policy := b.KubeVIP(p, manifestDir+"/kube-vip.yaml", "/etc/kubernetes/admin.conf"), b.AuditPolicy(p)
	if own != nil {
		p.SetKubeletArg("pod-manifest-path", manifestDir)
	}
	apiServer := map[string]string{}
	if policy != nil {
		apiServer = cluster.AuditArguments()
	}
	if p.Node.Balanced {
		// The load balancer probes the API without credentials.
		apiServer["anonymous-auth"] = "true"
	}

	spec := &controlPlaneSpec{Replicas: p.Replicas, Version: b.Spec.KubernetesVersion, Config: config(b, p, slices.Concat(own, policy))}
	spec.Config.Features = &features{}
	spec.Config.ControlPlane.SANs = p.Node.CertificateNames()
	spec.Config.ControlPlane.Taints = p.Node.TaintList()
	spec.Config.ControlPlane.APIServerArgs = dashed(apiServer)
	if p.Node.ExternalCloud {
		spec.Config.ControlPlane.CloudProvider = "external"
	}
	spec.MachineTemplate.Metadata = clusterv1.ObjectMeta{Labels: p.Spec.Metadata.Labels, Annotations: p.Spec.Metadata.Annotations}
	spec.MachineTemplate.Infrastructure = corev1.ObjectReference{
		APIVersion: machines.GetAPIVersion(), Kind: machines.GetKind(), Namespace: machines.GetNamespace(), Name: machines.GetName(),
	}
	spec.MachineTemplate.Timeouts = p.Spec.Timeouts
	spec.Strategy.RollingUpdate.MaxSurge = cmp.Or(p.Strategy.MaxSurge, new(intstr.FromInt32(1)))
	return b.PoolObject(p, schema.GroupVersionKind{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2", Kind: "CK8sControlPlane"}, spec)
}

func check(b *cluster.Build, p *cluster.Pool) {
	if strings.Contains(b.Spec.KubernetesVersion, "rke2") {
		b.Root().At("k8s_version").Rejectf("Remove the +rke2 suffix.", "is an RKE2 version, and the cluster uses Canonical Kubernetes")
	}
	if len(b.Spec.Etcd) > 0 {
		b.Root().At("etcd").Rejectf("Remove it.", "cannot be set: the Canonical Kubernetes provider takes no arguments for etcd")
	}
	for _, t := range p.Node.Taints {
		tolerated := t.Effect == "NoSchedule" && (t.Key == "node-role.kubernetes.io/control-plane" || t.Key == "node-role.kubernetes.io/master")
		if !tolerated && t.Effect != "PreferNoSchedule" {
			p.Place.Rejectf("Taint it with node-role.kubernetes.io/control-plane: NoSchedule, or not at all.",
				"cannot have the taint %s: the provider's proxy would not run there, so no other node could join", t.Key)
		}
	}
	if p.Strategy.Type != "RollingUpdate" {
		p.Place.At("rolloutStrategy", "type").Warnf("Remove it.", "is ignored: a Canonical Kubernetes control plane only has rolling updates")
	}
	if b.Spec.Providers.Infrastructure == "capm3" && p.Spec.Metal3.NodeReuse {
		p.Origin("capm3", "nodeReuse").Warnf("", "has no effect on the control plane: Metal3 cannot find a Canonical Kubernetes control plane's template")
	}
}

// ConfigTemplate returns a CK8sConfigTemplate.
func (Provider) ConfigTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	kind := schema.GroupVersionKind{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta2", Kind: "CK8sConfigTemplate"}
	return b.Template(p, kind, new(config(b, p, nil)))
}

func config(b *cluster.Build, p *cluster.Pool, own []cluster.File) configSpec {
	n := &p.Node
	spec := configSpec{AirGapped: b.Spec.AirGapped, NodeName: n.Name, KubeletArgs: kubeletArgs(p), UserData: map[string]string{}}
	users := p.Origin("ck8s", "users")
	if users.Node = n.Users(users); users.Node != nil {
		spec.UserData["users"] = cluster.UserData(users)
		n.NeedsCloudInit(users, "Remove it, and enter a node with docker exec.")
	}
	if b.UsesNTP(p) {
		spec.UserData["ntp"] = `{enabled: true, servers: ["` + strings.Join(b.Spec.NTP.Servers, `", "`) + `"]}`
	}
	proxy := spec.useProxy(b, n)
	spec.Files = b.FileFields(p, slices.Concat(own, proxy, b.MirrorFiles("/etc/containerd/hosts.d"))...)
	spec.Pre = slices.Concat(n.Setup, cluster.SafeCommands(n.PreCommands))
	spec.Post = n.Finish(kubectl)
	b.CheckKubelet(p)
	b.CheckSize(p, &spec, workerAdds, controlPlaneAdds)
	return spec
}

// useProxy sets the provider's own fields. It appends those to /etc/environment
// as they are, so what needs quotes gets there through a file. Any account can read
// that, so what is secret goes only to the services that download.
func (spec *configSpec) useProxy(b *cluster.Build, n *cluster.Node) []cluster.File {
	variables := b.Spec.Proxies.Environment()
	fields := map[string]*string{"HTTP_PROXY": &spec.HTTPProxy, "HTTPS_PROXY": &spec.HTTPSProxy, "NO_PROXY": &spec.NoProxy}
	var rest, secret []cluster.Variable
	for _, v := range variables {
		switch lower := (cluster.Variable{Name: strings.ToLower(v.Name), Text: v.Text}); {
		case v.Secret:
			secret = append(secret, v, lower)
		case strings.ContainsAny(v.Value, "{\\\"'`$# "):
			rest = append(rest, v, lower)
		default:
			*fields[v.Name] = v.Value
		}
	}
	files := cluster.EnvironmentFile(cluster.StateDir+"/proxy.env", rest)
	if files != nil {
		n.Setup = append(n.Setup, "cat "+files[0].Path+" >> /etc/environment")
	}
	if secret != nil {
		files = append(files, cluster.ProxyDropIns(secret, "snapd", "snap.k8s.containerd", "snap.k8s.k8sd")...)
		n.Setup = append(n.Setup, "systemctl daemon-reload")
	}
	if variables != nil {
		// snapd has started before the proxy was set, and is about to download the snap.
		n.Setup = append(n.Setup, "systemctl try-restart snapd || true")
	}
	return files
}

func kubeletArgs(p *cluster.Pool) map[string]string {
	if len(p.Node.Labels) > 0 {
		// The argument takes the place of the snap's, whose labels the provider finds its nodes by.
		labels := map[string]string{"node-role.kubernetes.io/worker": "", "k8sd.io/role": "worker"}
		if p.IsControlPlane() {
			labels["node-role.kubernetes.io/control-plane"], labels["k8sd.io/role"] = "", "control-plane"
		}
		maps.Copy(labels, p.Node.Labels)
		p.SetKubeletArg("node-labels", strings.Join(cluster.Pairs(labels), ","))
	}
	if taints := p.Node.TaintList(); taints != nil {
		// The provider's own field for taints reaches the first node only.
		p.SetKubeletArg("register-with-taints", strings.Join(taints, ","))
	}
	return dashed(p.Node.KubeletArgs)
}

func dashed(args map[string]string) map[string]string {
	if len(args) == 0 {
		return nil
	}
	flags := map[string]string{}
	for name, value := range args {
		flags["--"+name] = value
	}
	return flags
}
