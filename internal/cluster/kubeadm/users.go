package kubeadm

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/cluster"
)

func users(b *cluster.Build, p *cluster.Pool) []bootstrapv1.User {
	var list []bootstrapv1.User
	for i, u := range p.Spec.Kubeadm.Users {
		p.Node.NeedsCloudInit(p.Origin("kubeadm", "users"), "Remove it, and enter a node with docker exec.")
		cluster.CheckUserName(p.Origin("kubeadm", "users").Item(i).At("name"), u.Name)
		if slices.ContainsFunc(p.Spec.Kubeadm.Users[:i], func(other cluster.User) bool { return other.Name == u.Name }) {
			p.Place.At("kubeadm", "users").Item(i).At("name").Rejectf("Keep one of them.", "names a user twice")
		}
		user := bootstrapv1.User{
			Name: scalar(u.Name), Gecos: scalar(u.Gecos), Groups: scalar(u.Groups), HomeDir: scalar(u.HomeDir), Inactive: u.Inactive,
			Shell: scalar(u.Shell), PrimaryGroup: scalar(u.PrimaryGroup), LockPassword: u.LockPassword, Sudo: scalar(u.Sudo),
		}
		if password := scalar(u.Password.Value); u.Password.Secret {
			secret := b.Secret(password)
			user.PasswdFrom.Secret = bootstrapv1.SecretPasswdSource{Name: secret.Name, Key: secret.Key}
		} else {
			user.Passwd = password
		}
		for _, key := range u.SSHAuthorizedKeys {
			if key = strings.TrimSpace(key); key != "" {
				user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, scalar(key))
			}
		}
		list = append(list, user)
	}
	return list
}

// oldYAML matches what only cloud-init's YAML 1.1 takes for a number in base 60, a date or an operator.
var oldYAML = regexp.MustCompile(`^([-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?|[0-9]{4}-[0-9]+-[0-9].*|=|<<)$`)

// scalar quotes text that would not read back as itself: the provider pastes
// a user's fields into cloud-init's YAML as they are, and Jinja then reads that.
func scalar(text string) string {
	var read map[string]any
	if text == "" || !strings.ContainsAny(text, "{\n\t") && !oldYAML.MatchString(text) && yaml.Unmarshal([]byte("key: "+text), &read) == nil && read["key"] == text {
		return text
	}
	return strings.ReplaceAll(strconv.QuoteToASCII(text), "{", `\x7b`)
}
