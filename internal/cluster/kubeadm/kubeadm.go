// Package kubeadm compiles a cluster for Cluster API's kubeadm providers, cabpk.
package kubeadm

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

// Provider implements cluster.Bootstrap.
type Provider struct{}

// Flavor implements cluster.Bootstrap.
func (Provider) Flavor() string { return "kubeadm" }

// ControlPlane returns a KubeadmControlPlane.
func (Provider) ControlPlane(b *cluster.Build, p *cluster.Pool, machines *unstructured.Unstructured) *unstructured.Unstructured {
	checkCluster(b, p)
	policy := b.AuditPolicy(p)
	p.Node.OwnFiles = append(p.Node.OwnFiles, policy...)
	holdVirtualIP(b, p)
	config := configSpec(b, p)
	if config.JoinConfiguration.NodeRegistration.Taints == nil {
		// As in Sylva, pods may run on the control plane: a cluster need have no workers.
		config.JoinConfiguration.NodeRegistration.Taints = &[]corev1.Taint{}
	}
	// With equal settings for the first machine and the others, an edit replaces all or none.
	config.InitConfiguration.NodeRegistration = config.JoinConfiguration.NodeRegistration
	config.ClusterConfiguration.APIServer.CertSANs = p.Node.CertificateNames()
	config.ClusterConfiguration.Etcd.Local.ExtraArgs = arguments(b.Spec.Etcd)
	if policy != nil {
		config.ClusterConfiguration.APIServer.ExtraArgs = arguments(cluster.AuditArguments())
		config.ClusterConfiguration.APIServer.ExtraVolumes = []bootstrapv1.HostPathMount{
			{Name: "audit-policy", HostPath: cluster.AuditPolicyPath, MountPath: cluster.AuditPolicyPath, PathType: corev1.HostPathFile, ReadOnly: new(true)},
			{Name: "audit-log", HostPath: cluster.AuditLogDir, MountPath: cluster.AuditLogDir, PathType: corev1.HostPathDirectoryOrCreate},
		}
	}
	if p.Node.ExternalCloud {
		config.ClusterConfiguration.ControllerManager.ExtraArgs = arguments(map[string]string{"cloud-provider": "external"})
	}

	spec := &controlplanev1.KubeadmControlPlaneSpec{Replicas: &p.Replicas, Version: b.Spec.KubernetesVersion, KubeadmConfigSpec: config}
	spec.MachineTemplate.ObjectMeta = clusterv1.ObjectMeta{Labels: p.Spec.Metadata.Labels, Annotations: p.Spec.Metadata.Annotations}
	spec.MachineTemplate.Spec.InfrastructureRef = cluster.Reference(machines)
	spec.MachineTemplate.Spec.Deletion = controlplanev1.KubeadmControlPlaneMachineTemplateDeletionSpec(p.Spec.Deletion())
	spec.Rollout.Strategy.Type = controlplanev1.KubeadmControlPlaneRolloutStrategyType(p.Strategy.Type)
	spec.Rollout.Strategy.RollingUpdate.MaxSurge = p.Strategy.MaxSurge
	return b.PoolObject(p, controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"), spec)
}

// ConfigTemplate returns a KubeadmConfigTemplate.
func (Provider) ConfigTemplate(b *cluster.Build, p *cluster.Pool) *unstructured.Unstructured {
	return b.Template(p, bootstrapv1.GroupVersion.WithKind("KubeadmConfigTemplate"), new(configSpec(b, p)))
}

// holdVirtualIP runs kube-vip. Since Kubernetes 1.29, admin.conf has no rights until
// kubeadm grants them through the virtual address, so the first node starts with
// super-admin.conf. Only that node has the file, and the configuration for init.
func holdVirtualIP(b *cluster.Build, p *cluster.Pool) {
	const manifest, admin, superAdmin = "/etc/kubernetes/manifests/kube-vip.yaml", "/etc/kubernetes/admin.conf", "/etc/kubernetes/super-admin.conf"
	pod := b.KubeVIP(p, manifest, admin)
	p.Node.OwnFiles = append(p.Node.OwnFiles, pod...)
	if v, err := version.ParseSemantic(b.Spec.KubernetesVersion); pod == nil || err == nil && v.LessThan(version.MajorMinor(1, 29)) {
		return
	}
	swap := func(from, to string) string {
		return "if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i 's# path: " + from + "# path: " + to + "#' " + manifest + "; fi"
	}
	p.Node.Setup = append(p.Node.Setup, swap(admin, superAdmin))
	// This restarts kube-vip, so it comes after the commands that need the API.
	p.Node.PostCommands = append(p.Node.PostCommands, swap(superAdmin, admin))
}

// About how many bytes the provider adds to user data: kubeadm's configuration, and for a control plane four pairs of keys.
const workerAdds, controlPlaneAdds = 1 << 10, 13 << 10

const mirrorDir = "/etc/containerd/registry.d"

// useMirrorDir points containerd at mirrorDir. Each version of its configuration
// has the setting in another table, and a file that names no version is version 1.
const useMirrorDir = `(f=/etc/containerd/config.toml; mkdir -p /etc/containerd; echo >> $f; ` +
	`grep -Eq '^\s*(version\s*=|\[plugins)' $f || sed -i '1i version = 2' $f; t=cri; ` +
	`grep -Eq '^\s*version\s*=\s*2' $f && t=io.containerd.grpc.v1.cri; ` +
	`grep -Eq '^\s*version\s*=\s*[3-9]' $f && t=io.containerd.cri.v1.images; ` +
	`h="\s*\[plugins\..?$t.?\.registry\]"; grep -Eq "^$h" $f || printf '[plugins."%s".registry]\n' $t >> $f; ` +
	// containerd refuses to start with both config_path and the older mirrors tables.
	`sed -E -i -e '/^\s*\[/h' -e 'G;/\n\s*\[plugins\..*\.registry\.mirrors/d' -e "/^\s*config_path\s*=.*\n$h/d" ` +
	`-e 's/\n.*//' -e "/^$h/a config_path = \"` + mirrorDir + `\"" $f)`

func configSpec(b *cluster.Build, p *cluster.Pool) bootstrapv1.KubeadmConfigSpec {
	proxy := cluster.ProxyDropIns(b.Spec.Proxies.Environment(), "containerd")
	mirrors := b.MirrorFiles(mirrorDir)
	setup := p.Node.Setup
	if len(mirrors) > 0 {
		setup = append(setup, useMirrorDir)
	}
	if len(proxy)+len(mirrors) > 0 || b.Spec.CA.Value != "" {
		setup = append(setup, "systemctl daemon-reload", "systemctl restart containerd")
	}

	spec := bootstrapv1.KubeadmConfigSpec{
		PreKubeadmCommands:  slices.Concat(setup, cluster.SafeCommands(p.Node.PreCommands)),
		PostKubeadmCommands: p.Node.Finish("kubectl --kubeconfig /etc/kubernetes/kubelet.conf"),
		Users:               users(b, p),
	}
	for _, f := range b.Files(p, slices.Concat(proxy, mirrors)...) {
		file := bootstrapv1.File{Path: f.Path, Owner: f.Owner, Permissions: f.Permissions, Encoding: bootstrapv1.Encoding(f.Encoding), Content: f.Content.Value}
		if f.FromSecret != nil {
			file.ContentFrom.Secret = bootstrapv1.SecretFileSource{Name: f.FromSecret.Name, Key: f.FromSecret.Key}
		}
		spec.Files = append(spec.Files, file)
	}
	if b.UsesNTP(p) {
		spec.NTP.Enabled = new(true)
		for _, server := range b.Spec.NTP.Servers {
			spec.NTP.Servers = append(spec.NTP.Servers, scalar(server))
		}
	}
	if len(p.Node.Labels) > 0 {
		p.Node.KubeletArgs["node-labels"] = strings.Join(cluster.Pairs(p.Node.Labels), ",")
	}
	spec.JoinConfiguration.NodeRegistration = bootstrapv1.NodeRegistrationOptions{Name: p.Node.Name, KubeletExtraArgs: arguments(p.Node.KubeletArgs), Taints: taints(p)}
	checkLimits(p, &spec)
	b.CheckKubelet(p)
	b.CheckSize(p, &spec, workerAdds, controlPlaneAdds)
	return spec
}

func arguments(byName map[string]string) []bootstrapv1.Arg {
	var args []bootstrapv1.Arg
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		args = append(args, bootstrapv1.Arg{Name: name, Value: new(byName[name])})
	}
	return args
}

func taints(p *cluster.Pool) *[]corev1.Taint {
	for i, t := range p.Spec.Kubeadm.NodeRegistration.Taints {
		t.Check(p.Place.At("kubeadm", "nodeRegistration", "taints").Item(i))
		p.Node.Taint(t)
	}
	var list []corev1.Taint
	for _, t := range p.Node.Taints {
		list = append(list, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	if list == nil {
		return nil
	}
	return &list
}
