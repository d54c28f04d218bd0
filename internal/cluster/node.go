package cluster

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"coppice.dev/coppice/internal/values"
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
}

// CertificateNames returns SANs in an order that no cosmetic edit changes.
func (n *Node) CertificateNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(n.SANs)))
}

// File is a file for cloud-init to write.
type File struct {
	Path, Owner, Permissions, Encoding string
	Content                            values.Text
	FromSecret                         *SecretKey
}

var (
	filePath        = regexp.MustCompile(`^(/[A-Za-z0-9_.@+=,-]+)+$`)
	fileOwner       = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_.-]*(:[A-Za-z_][A-Za-z0-9_.-]*)?)?$`)
	filePermissions = regexp.MustCompile(`^(0?[0-7]{3,4})?$`)
)

const (
	// maxInline is the most that Cluster API takes as a file's content or a command.
	maxInline = 10240
	// maxFile leaves room for base64 in the Secret that holds a machine's user data.
	maxFile = 512 << 10
	maxPath = 512
)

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
	for _, key := range slices.Sorted(maps.Keys(p.Spec.Files)) {
		at := p.Place.At("additional_files", key)
		f := file(at, key, p.Spec.Files[key])
		if slices.ContainsFunc(n.Files, func(other File) bool { return other.Path == f.Path }) {
			at.Rejectf("Keep one of them.", "has the same path as another file")
		}
		n.Files = append(n.Files, f)
	}
	return n
}

func checkCommands(at Place, c Commands) {
	for key, commands := range map[string][]string{"pre_bootstrap_commands": c.Pre, "post_bootstrap_commands": c.Post} {
		for i, command := range commands {
			if strings.TrimSpace(command) == "" || len(Command(command)) > maxInline {
				at.At("additional_commands", key).Item(i).Rejectf("Put a long script in additional_files, and run that.", "is empty, or longer than Cluster API allows")
			}
		}
	}
}

func file(at Place, key string, spec FileSpec) File {
	f := File{
		Path: cmp.Or(spec.Path, key), Owner: spec.Owner, Permissions: spec.Permissions,
		Encoding: spec.Encoding, Content: spec.Content, FromSecret: spec.FromSecret,
	}
	if len(f.Permissions) == 3 {
		f.Permissions = "0" + f.Permissions
	}
	if f.Encoding == "zip+base64" {
		// Sylva's schema has this spelling, which no provider accepts.
		f.Encoding = "gzip+base64"
	}
	switch {
	case !filePath.MatchString(f.Path) || path.Clean(f.Path) != f.Path || len(f.Path) > maxPath:
		at.At("path").Rejectf("Give an absolute path of letters, digits and _.@+=,- as the key or as path.", "is no path that cloud-init can write")
	case !fileOwner.MatchString(f.Owner):
		at.At("owner").Rejectf("Write user:group, by name.", "is no owner")
	case !filePermissions.MatchString(f.Permissions):
		at.At("permissions").Rejectf("Write octal digits, such as 0644.", "is no file mode")
	case !slices.Contains([]string{"", "base64", "gzip", "gzip+base64"}, f.Encoding):
		at.At("encoding").Rejectf("Choose from base64 and gzip+base64.", "is no encoding")
	case at.At("content").Node.Absent() == (f.FromSecret == nil):
		if !at.build.Problems.Rejected(at.At("content").Node) && at.At("content_file").Node == nil {
			at.Rejectf("Set one of them.", "needs either content or content_k8s_secret")
		}
	case f.FromSecret != nil && (f.FromSecret.Name == "" || f.FromSecret.Key == ""):
		at.At("content_k8s_secret").Rejectf("Set both.", "needs a name and a key")
	case f.Encoding == "gzip":
		at.At("encoding").Rejectf("Use gzip+base64.", "cannot work: the providers paste the content into YAML, which holds no raw bytes")
	case len(f.Content.Value) > maxFile:
		at.At("content").Rejectf("Put it in the OS image, or download it with a command.", "is too large for a machine's user data")
	case strings.HasSuffix(f.Encoding, "base64") && f.FromSecret == nil:
		f.Content.Value = strings.Join(strings.Fields(f.Content.Value), "")
		if _, err := base64.StdEncoding.DecodeString(f.Content.Value); err != nil {
			at.At("content").Rejectf("Encode it, or remove the encoding.", "is not base64")
		}
	}
	return f
}

// Files returns a pool's files with the provider's own, ready for cloud-init
// and sorted by path, since their order counts in a comparison. What is secret
// or too long is put in a Secret.
func (b *Build) Files(p *Pool, own ...File) []File {
	files := slices.Clone(p.Node.Files)
	for _, f := range slices.Concat(p.Node.OwnFiles, own) {
		// A user's file takes the place of a generated one.
		if !slices.ContainsFunc(files, func(user File) bool { return user.Path == f.Path }) {
			files = append(files, f)
		}
	}
	for i := range files {
		f := &files[i]
		if f.FromSecret != nil {
			continue
		}
		if f.Encoding == "" && !survivesAsBlock(f.Content.Value) {
			f.Encoding, f.Content.Value = "base64", base64.StdEncoding.EncodeToString([]byte(f.Content.Value))
		}
		if f.Content.Secret && f.Permissions == "" {
			f.Permissions = "0600"
		}
		if f.Content.Secret || len(f.Content.Value) > maxInline {
			f.FromSecret, f.Content = new(b.Secret(f.Content.Value)), values.Text{}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

// survivesAsBlock reports whether text is unchanged by being pasted in a YAML
// block, but for a final line break, and then run through Jinja.
func survivesAsBlock(text string) bool {
	odd := func(r rune) bool { return r != '\n' && r != '\t' && isOdd(r) }
	return !hasJinja(text) && utf8.ValidString(text) && !strings.ContainsFunc(text, odd) &&
		strings.TrimLeft(text, " \t\n") == text && !strings.HasSuffix(text, "\n\n")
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
