package cluster

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// Node is what a pool's machines get, whichever provider bootstraps them.
type Node struct {
	// Files, PreCommands and PostCommands are the user's.
	Files                     []File
	PreCommands, PostCommands []string

	// OwnFiles, Setup and WithKubectl are the providers'. Their commands run before
	// the user's, and may hold Jinja. WithKubectl run once the node has joined, and have $kubectl.
	OwnFiles           []File
	Setup, WithKubectl []string

	// Name is Jinja for the Node's name. Without it, that is the host's name.
	Name                string
	KubeletArgs         map[string]string
	Labels, Annotations map[string]string
	Taints              []Taint
	// ExternalCloud is set when a cloud controller initialises the Node.
	ExternalCloud bool

	// SANs are names for the API server's certificate.
	SANs []string
	// VirtualIP is the API's address, if the node is to hold it, on Interface or on that of its default route.
	VirtualIP, Interface string
	// Balanced is set when a load balancer of the provider's is before the API instead.
	Balanced bool
	// MaxUserData is how many bytes the machine can be given, if that is less than a Secret holds.
	MaxUserData int
	// FilesAndCommandsOnly is set when the machine fails on any other part of cloud-init's configuration.
	FilesAndCommandsOnly bool

	// uncounted is the size of the user data that the bootstrap provider's spec does not show.
	uncounted int
}

// CertificateNames returns SANs in an order that no cosmetic edit changes.
func (n *Node) CertificateNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(n.SANs)))
}

func (b *Build) sharedNode() Node {
	checkCommands(b.Root(), b.Spec.Commands)
	n := Node{PreCommands: b.Spec.Commands.Pre, PostCommands: b.Spec.Commands.Post, SANs: b.Spec.ExtraSANs}
	if b.Spec.PublicIP != "" {
		n.SANs = append(slices.Clip(n.SANs), b.Spec.PublicIP)
	}
	b.trust(&n)
	return n
}

func (b *Build) node(p *Pool, shared Node) Node {
	checkCommands(p.Place, p.Spec.Commands)
	checkTimeouts(p)
	CheckArguments(p.Origin("kubelet_extra_args"), p.Spec.KubeletArgs)
	class, classPlace := b.class(p)
	n := Node{
		PreCommands:  slices.Concat(shared.PreCommands, class.Commands.Pre, p.Spec.Commands.Pre),
		PostCommands: slices.Concat(shared.PostCommands, class.Commands.Post, p.Spec.Commands.Post),
		OwnFiles:     slices.Clone(shared.OwnFiles), Setup: slices.Clone(shared.Setup), SANs: slices.Clone(shared.SANs),
		KubeletArgs: map[string]string{}, Labels: map[string]string{}, Annotations: map[string]string{},
	}
	maps.Copy(n.KubeletArgs, p.Spec.KubeletArgs)
	for name, value := range class.KubeletArgs {
		if poolSetsIt := p.highest([]string{"kubelet_extra_args", name}) > 0; !poolSetsIt {
			n.KubeletArgs[name] = value
		}
	}
	// As an argument, these would take the place of the labels that providers need.
	for label := range strings.FieldsFuncSeq(n.KubeletArgs["node-labels"], func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(label, "=")
		n.label(p.Origin("kubelet_extra_args", "node-labels"), key, value)
	}
	delete(n.KubeletArgs, "node-labels")
	n.Mark(classPlace, class.NodeMarks)
	n.Files = userFiles(p)
	return n
}

func checkCommands(at Place, c Commands) {
	for key, commands := range map[string][]string{"pre_bootstrap_commands": c.Pre, "post_bootstrap_commands": c.Post} {
		for i, command := range commands {
			switch at := at.At("additional_commands", key).Item(i); {
			case strings.TrimSpace(command) == "" || len(Command(command)) > maxInline:
				at.Rejectf("Put a long script in additional_files, and run that.", "is empty, or longer than Cluster API allows")
			case strings.Contains(command, "\x00"):
				at.Rejectf("Remove it.", "holds a null character, which no shell takes")
			}
		}
	}
}

// hasJinja reports whether cloud-init would evaluate some of text on the node.
func hasJinja(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// Command returns a shell command that cloud-init's Jinja pass leaves as it is.
// Even ${#list} would start a Jinja comment.
func Command(command string) string {
	if !hasJinja(command) {
		return command
	}
	return `eval "$(echo ` + base64.StdEncoding.EncodeToString([]byte(command)) + ` | base64 -d)"`
}

// SafeCommands applies Command to each of a list.
func SafeCommands(commands []string) []string {
	var safe []string
	for _, command := range commands {
		safe = append(safe, Command(command))
	}
	return safe
}
