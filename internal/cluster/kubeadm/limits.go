package kubeadm

import (
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

// The most that the provider's schema takes.
const (
	maxItems    = 100
	maxFiles    = 200
	maxCommands = 1000
	maxField    = 256
	maxArgument = 1024
	maxSSHKey   = 2048
	maxCommand  = 10240
)

func atMost(at cluster.Place, size, most int, what string) {
	if size > most {
		at.Rejectf("Make it shorter.", "comes to %d %s, and the kubeadm provider takes %d", size, what, most)
	}
}

// checkCluster judges what the provider would refuse of the whole cluster.
func checkCluster(b *cluster.Build, p *cluster.Pool) {
	root := b.Root()
	if strings.Contains(b.Spec.KubernetesVersion, "rke2") {
		root.At("k8s_version").Rejectf("Remove the +rke2 suffix.", "is an RKE2 version, and the cluster uses kubeadm")
	}
	atMost(root.At("cluster_api_cert_extra_SANs"), len(p.Node.CertificateNames()), maxItems, "names")
	atMost(root.At("ntp", "servers"), len(b.Spec.NTP.Servers), maxItems, "servers")
	checkArguments(root.At("etcd"), arguments(b.Spec.Etcd))
}

// checkLimits judges a pool's configuration, with what coppice has added to it.
func checkLimits(p *cluster.Pool, spec *bootstrapv1.KubeadmConfigSpec) {
	checkArguments(p.Origin("kubelet_extra_args"), spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs)
	atMost(p.Origin("additional_files"), len(spec.Files), maxFiles, "files")
	atMost(p.Place, len(p.Node.Taints), maxItems, "taints")
	for _, commands := range [][]string{spec.PreKubeadmCommands, spec.PostKubeadmCommands} {
		atMost(p.Origin("additional_commands"), len(commands), maxCommands, "commands")
	}
	// The user's commands have been judged, so only the one that annotates the Node can be too long.
	for _, command := range spec.PostKubeadmCommands[:len(spec.PostKubeadmCommands)-len(p.Node.PostCommands)] {
		atMost(p.Place, len(command), maxCommand, "characters of nodeAnnotations")
	}
	users := p.Origin("kubeadm", "users")
	atMost(users, len(spec.Users), maxItems, "users")
	for i, u := range spec.Users {
		at := users.Item(i)
		for key, text := range map[string]string{
			"gecos": u.Gecos, "groups": u.Groups, "homeDir": u.HomeDir, "shell": u.Shell, "passwd": u.Passwd, "primaryGroup": u.PrimaryGroup, "sudo": u.Sudo,
		} {
			atMost(at.At(key), len(text), maxField, "characters")
		}
		atMost(at.At("sshAuthorizedKeys"), len(u.SSHAuthorizedKeys), maxItems, "keys")
		for _, key := range u.SSHAuthorizedKeys {
			atMost(at.At("sshAuthorizedKeys"), len(key), maxSSHKey, "characters in one key")
		}
	}
}

func checkArguments(at cluster.Place, args []bootstrapv1.Arg) {
	atMost(at, len(args), maxItems, "arguments")
	for _, arg := range args {
		atMost(at.At(arg.Name), len(arg.Name), maxField, "characters in its name")
		atMost(at.At(arg.Name), len(*arg.Value), maxArgument, "characters")
	}
}
