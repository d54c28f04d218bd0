package values

import (
	"encoding/base64"
	"regexp"
	"strings"
)

var (
	// credentialKey matches the name of a password, a private key or a token. Not secretKey or passwordSecret: they refer to one.
	credentialKey = regexp.MustCompile(`(?i)^[\w.-]*(passw(or)?d([_-]?hash)?|passphrase|private[_-]?key|secret_key|secret[_-]?access[_-]?key|(client|credential)[_-]?secret|api[_-]?key|token)$`)
	// reference matches a variable that Flux or Kubernetes replaces with the credential, as the value or in it.
	reference = regexp.MustCompile(`^\$(\{\w+\}|\(\w+\))$|\$\{[A-Z][A-Z0-9_]+\}`)
	// passwordSetting matches a line of a file that gives a password, and not a switch or a variable.
	passwordSetting = regexp.MustCompile(`(?im)^[^#\n]*(?:password|passphrase)["']?[ \t]*[:=][ \t]*["']?([^\s"'${]+)`)
	// peerPassword matches a peer of kube-vip that has one: ADDRESS:AS:PASSWORD:MULTIHOP.
	peerPassword = regexp.MustCompile(`(^|,)\s*(\[[^\]]*\]|[^:,\[]+):\d+:[^:,]`)
)

// markCredentials makes secrets of the credentials in a map that is still being built, whichever file it is from.
func (n *Node) markCredentials() *Node {
	for key, f := range n.Fields {
		switch {
		case f.Pos.BuiltIn():
		case key == "data" || key == "stringData":
			if n.At("kind").AsText() == "Secret" {
				for _, entry := range f.Fields {
					entry.markSecret()
				}
			}
		case key == "secret_salt" && f.At(RawKey) != nil:
			f.At(RawKey).markSecret()
		case f.Kind != Scalar:
		// A template is no secret in itself: what it reads decides.
		case key == "secret_salt" && f.Literal():
			f.markSecret()
		case namesCredential(key, f), key == "value" && namesCredential(n.At("name").AsText(), f):
			f.markSecret()
			f.credential = f.Secret
		case key == "content" && setsPassword(f.Text, n.At("encoding").AsText()), key == "bgp_peers" && peerPassword.MatchString(f.Text):
			f.markSecret()
		}
	}
	return n
}

func (n *Node) markSecret() {
	if n.Kind != Scalar || n.Text == "" || n.Secret {
		return
	}
	n.Secret = true
	if n.Pos.Source != nil {
		private := *n.Pos.Source
		private.Private = true
		n.Pos.Source = &private
	}
}

// namesCredential reports whether a key's name says that its value is a credential.
func namesCredential(key string, value *Node) bool {
	lower := strings.ToLower(key)
	// The pattern is slow, and every key passes here.
	likely := strings.Contains(lower, "pass") || strings.HasSuffix(lower, "key") || strings.HasSuffix(lower, "secret") || strings.HasSuffix(lower, "token")
	if !likely || !credentialKey.MatchString(key) || reference.MatchString(value.Text) {
		return false
	}
	if _, isSwitch := value.Value.(bool); isSwitch {
		// Such as usePassword: yes. Only under the bare word is no a password.
		return lower == "password" && value.respelled()
	}
	// A template gives text, also for cloud-init's switch.
	return strings.ReplaceAll(lower, "-", "_") != "lock_passwd" && !isSwitchWord(value.Text)
}

func isSwitchWord(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// setsPassword reports whether the content of a file gives a password.
func setsPassword(content, encoding string) bool {
	if encoding == "base64" {
		decoded, _ := base64.StdEncoding.DecodeString(content) // what is not base64 is refused where it is used
		content = string(decoded)
	}
	for _, m := range passwordSetting.FindAllStringSubmatch(content, -1) {
		if _, isSwitch := yamlSwitch(m[1]); !isSwitch && !isSwitchWord(m[1]) {
			return true
		}
	}
	return false
}
