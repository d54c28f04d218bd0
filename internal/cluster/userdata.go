package cluster

import (
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

// StateDir holds the files that only the providers' own commands read.
const StateDir = "/var/lib/coppice"

var userName = regexp.MustCompile(`^[a-z_][a-z0-9_.-]{0,31}$`)

// CheckUserName judges the name of an account.
func CheckUserName(at Place, name string) {
	if !userName.MatchString(name) {
		at.Rejectf("Use lower-case letters, digits and _.- and at most 32.", "is no user name")
	}
}

// userKeys are those of a user in cloud-init, which passes over any other.
var userKeys = strings.Fields(`name create_groups doas expiredate gecos groups hashed_passwd homedir inactive lock_passwd
	no_create_home no_log_init no_user_group passwd plain_text_passwd primary_group selinux_user shell snapuser
	ssh_authorized_keys ssh_import_id ssh_redirect_user sudo system uid`)

// Users checks a list of cloud-init's users, and returns it without the passwords
// and their hashes. These providers have no way to read those from a
// Secret, so the node gets a file of them and a command that sets them.
func (n *Node) Users(at Place) *values.Node {
	if at.Node.Absent() {
		return nil
	}
	if at.Node.Kind != values.List {
		at.Rejectf("Write one user after each dash.", "must be a list")
		return nil
	}
	public := &values.Node{Kind: values.List, Pos: at.Node.Pos}
	var hashes, passwords, locks string
	for i, user := range at.Node.Items {
		if user.Kind == values.Scalar {
			// Such as default, the image's own user.
			public.Items = append(public.Items, user)
			continue
		}
		CheckUserName(at.Item(i).At("name"), user.At("name").AsText())
		if slices.ContainsFunc(at.Node.Items[:i], func(other *values.Node) bool { return other.At("name").AsText() == user.At("name").AsText() }) {
			at.Item(i).At("name").Unworkablef("Keep one of them.", "names a user twice")
		}
		lock := true
		for _, key := range user.Keys() {
			value := user.Fields[key]
			switch name := strings.ReplaceAll(key, "-", "_"); {
			case !slices.Contains(userKeys, name):
				at.Item(i).At(key).Rejectf(values.Suggest(key, userKeys), "is no setting of a user in cloud-init")
			case name == "lock_passwd":
				// To cloud-init, the "false" that a template gives is true.
				lock, _ = values.AsBool(value.Value)
				user = user.With(values.Path{key}, values.From(lock, value.Pos, value.Secret))
			}
		}
		for _, key := range []string{"passwd", "hashed_passwd", "hashed-passwd"} {
			if hash := user.At(key); hash.HasSecret() {
				if strings.Contains(hash.Text, ":") || strings.ContainsFunc(hash.Text, isOdd) {
					at.Item(i).At(key).Rejectf("Make one with mkpasswd.", "is no password hash")
				}
				hashes += user.At("name").AsText() + map[bool]string{true: ":!", false: ":"}[lock] + hash.Text + "\n"
				user = user.With(values.Path{key}, nil)
			}
		}
		for _, key := range []string{"plain_text_passwd", "plain-text-passwd"} {
			if password := user.At(key); password.HasSecret() {
				if strings.ContainsFunc(password.Text, isOdd) {
					at.Item(i).At(key).Rejectf("Write it on one line.", "has a character that no password can have")
				}
				passwords += user.At("name").AsText() + ":" + password.Text + "\n"
				if lock {
					locks += " && passwd -l " + user.At("name").AsText()
				}
				user = user.With(values.Path{key}, nil)
			}
		}
		public.Items = append(public.Items, user)
	}
	if passwords != "" {
		const path = StateDir + "/plain-passwords"
		n.OwnFiles = append(n.OwnFiles, File{Path: path, Content: values.Text{Value: passwords, Secret: true}})
		n.Setup = append(n.Setup, "chpasswd < "+path+locks+" && rm "+path)
	}
	if hashes != "" {
		const path = StateDir + "/passwords"
		n.OwnFiles = append(n.OwnFiles, File{Path: path, Content: values.Text{Value: hashes, Secret: true}})
		n.Setup = append(n.Setup, "chpasswd -e < "+path+" && rm "+path)
	}
	return public
}

// UserData returns part of cloud-init's configuration as YAML, for a provider
// that parses it and writes it out again. That undoes any escape of YAML's, so
// a brace is kept from Jinja in Jinja's own way.
func UserData(at Place) string {
	if !(values.Decoder{Problems: at.build.Problems}).Public(at.path(), at.Node) {
		return ""
	}
	text, _ := yamltext.Marshal(withoutJinja(at.Node.Plain())) // plain values always marshal
	return string(text)
}

func withoutJinja(v any) any {
	switch v := v.(type) {
	case map[string]any:
		safe := map[string]any{}
		for key, item := range v {
			safe[rawBraces(key)] = withoutJinja(item)
		}
		return safe
	case []any:
		for i, item := range v {
			v[i] = withoutJinja(item)
		}
	case string:
		return rawBraces(v)
	}
	return v
}

func rawBraces(text string) string {
	var safe strings.Builder
	for i := range len(text) {
		if hasJinja(text[i:min(i+2, len(text))]) {
			safe.WriteString("{% raw %}{{% endraw %}")
		} else {
			safe.WriteByte(text[i])
		}
	}
	return safe.String()
}

// FileFields is a File as the RKE2 and Canonical providers take it.
type FileFields struct {
	Path        string `json:"path"`
	Owner       string `json:"owner,omitempty"`
	Permissions string `json:"permissions,omitempty"`
	Encoding    string `json:"encoding,omitempty"`
	Content     string `json:"content,omitempty"`
	ContentFrom struct {
		Secret *SecretKey `json:"secret"`
	} `json:"contentFrom,omitzero"`
}

// FileFields is Files, in that form.
func (b *Build) FileFields(p *Pool, own ...File) []FileFields {
	var list []FileFields
	for _, f := range b.Files(p, own...) {
		fields := FileFields{Path: f.Path, Owner: f.Owner, Permissions: f.Permissions, Encoding: f.Encoding, Content: f.Content.Value}
		fields.ContentFrom.Secret = f.FromSecret
		list = append(list, fields)
	}
	return list
}

// EnvironmentFile returns variables as both systemd and the shell read them.
func EnvironmentFile(path string, variables []Variable) []File {
	if len(variables) == 0 {
		return nil
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var content values.Text
	for _, v := range variables {
		content.Value += v.Name + `="` + escape.Replace(v.Value) + "\"\n"
		content.Secret = content.Secret || v.Secret
	}
	return []File{{Path: path, Content: content}}
}

// NeedsCloudInit notes that the value at a place becomes a part of cloud-init's configuration beside files and commands.
func (n *Node) NeedsCloudInit(at Place, hint string) {
	if n.FilesAndCommandsOnly {
		at.Unbootablef(hint+" Offline commands and the sandbox work as it is.", "keeps a real Docker machine from booting: the provider fails on all but files and commands")
	}
}

// UsesNTP reports whether a pool's machines get Spec.NTP.
func (b *Build) UsesNTP(p *Pool) bool {
	if b.Spec.NTP.Enabled {
		p.Node.NeedsCloudInit(b.Root().At("ntp", "enabled"), "Set ntp.enabled to false: a container has its host's clock.")
	}
	return b.Spec.NTP.Enabled
}
