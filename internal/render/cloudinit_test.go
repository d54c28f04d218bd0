package render_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"
	kubeyaml "sigs.k8s.io/yaml"
)

// cloudConfig is what cloud-init makes of a machine's user data.
type cloudConfig struct {
	Files []struct {
		Path, Encoding, Content string
	} `yaml:"write_files"`
	Commands []string `yaml:"runcmd"`
	Users    []map[string]any
	NTP      struct{ Servers []string }
}

func (c cloudConfig) file(t *testing.T, path string) string {
	t.Helper()
	for _, f := range c.Files {
		if f.Path == path && f.Encoding == "base64" {
			return decode(t, f.Content)
		} else if f.Path == path {
			return f.Content
		}
	}
	t.Fatalf("no file %s is written", path)
	return ""
}

func (c cloudConfig) command(t *testing.T, part string) string {
	t.Helper()
	for _, command := range c.Commands {
		if strings.Contains(command, part) {
			return command
		}
	}
	t.Fatalf("no command holds %s", part)
	return ""
}

func decode(t *testing.T, text string) string {
	t.Helper()
	return string(must(base64.StdEncoding.DecodeString(strings.TrimSpace(text))))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// bootstrapConfig has the fields of all three providers.
type bootstrapConfig struct {
	bootstrapv1.KubeadmConfigSpec
	PreRKE2Commands, PostRKE2Commands, PreRunCommands, PostRunCommands []string
	AdditionalUserData                                                 map[string]string
	AgentConfig                                                        struct {
		AdditionalUserData struct{ Config string }
	}
}

// boot follows the workers' template to the machine. kubeadm's user data comes from
// Cluster API's own generator, which RKE2's equals for files and commands.
func boot(t *testing.T, objects []*unstructured.Unstructured, metadata map[string]string) cloudConfig {
	t.Helper()
	template := find(t, objects, "ConfigTemplate")
	var config bootstrapConfig
	if err := kubeyaml.Unmarshal(must(kubeyaml.Marshal(field(template, "spec", "template", "spec"))), &config); err != nil {
		t.Fatal(err)
	}
	secret := func(name, key string) string { return decode(t, field(named(t, objects, name), "data", key).(string)) }
	for i, f := range config.Files {
		if from := f.ContentFrom.Secret; from.Name != "" {
			config.Files[i].Content = secret(from.Name, from.Key)
		}
	}
	for i, u := range config.Users {
		if from := u.PasswdFrom.Secret; from.Name != "" {
			config.Users[i].Passwd = secret(from.Name, from.Key)
		}
	}
	reread := func(text string) (v any) {
		if err := yaml.Unmarshal([]byte(text), &v); err != nil {
			t.Fatal(err)
		}
		return v
	}

	input := cloudinit.BaseUserData{AdditionalFiles: config.Files}
	var userData []byte
	switch template.GetKind() {
	case "KubeadmConfigTemplate":
		input.PreKubeadmCommands, input.PostKubeadmCommands = config.PreKubeadmCommands, config.PostKubeadmCommands
		input.Users, input.NTP = config.Users, &config.NTP
		userData = must(cloudinit.NewNode(&cloudinit.NodeInput{BaseUserData: input}))
	case "RKE2ConfigTemplate":
		input.PreKubeadmCommands, input.PostKubeadmCommands = config.PreRKE2Commands, config.PostRKE2Commands
		userData = append(must(cloudinit.NewNode(&cloudinit.NodeInput{BaseUserData: input})), must(yaml.Marshal(reread(config.AgentConfig.AdditionalUserData.Config)))...)
	default:
		var files []map[string]string
		for _, f := range config.Files {
			files = append(files, map[string]string{"path": f.Path, "encoding": string(f.Encoding), "content": f.Content})
		}
		all := map[string]any{"write_files": files, "runcmd": append(config.PreRunCommands, config.PostRunCommands...)}
		for key, text := range config.AdditionalUserData {
			all[key] = reread(text)
		}
		userData = must(yaml.Marshal(all))
	}
	var result cloudConfig
	if err := yaml.Unmarshal([]byte(jinja(t, string(userData), metadata)), &result); err != nil {
		t.Fatalf("%v in\n%s", err, userData)
	}
	return result
}

var jinjaToken = regexp.MustCompile(`(?s)\{% raw %\}(.*?)\{% endraw %\}\n?|\{\{ ds\.meta_data\.(\w+) \}\}|\{[{%#]`)

// jinja knows raw blocks and metadata. Anything else that Jinja would read is a failure.
func jinja(t *testing.T, text string, metadata map[string]string) string {
	return jinjaToken.ReplaceAllStringFunc(text, func(token string) string {
		parts := jinjaToken.FindStringSubmatch(token)
		if len(token) == 2 {
			t.Errorf("Jinja would evaluate a %s in\n%s", token, text)
		}
		return fmt.Sprint(parts[1], metadata[parts[2]])
	})
}
