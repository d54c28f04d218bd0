package values

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type decoded struct {
	Version  string           `json:"version,omitempty"`
	Replicas int32            `json:"replicas,omitempty"`
	On       bool             `json:"on,omitempty"`
	Servers  []string         `json:"servers,omitempty"`
	Timeout  *metav1.Duration `json:"timeout,omitempty"`
	Password Text             `json:"password,omitzero"`
}

func TestDecode(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"v", "version: 1.30", `{"version":"1.30"}`},
		{"v", "version: no", `{"version":"no"}`},
		{"v", "{replicas: '3', on: 'true', timeout: 90s}", `{"replicas":3,"on":true,"timeout":"1m30s"}`},
		{"secrets.yaml", "password: 0123", `{"password":{"Value":"0123","Secret":true}}`},
		{"secrets.yaml", "version: ''", `{}`},
		{"secrets.yaml", "version: x", "secrets.yaml:1:1: version is a secret"},
		{"v", "\nreplica: 3", "v:2:1: unknown key replica\n  2 | replica: 3\n    | ^\n  Did you mean replicas?"},
		{"v", "replicas: 1.5", "v:1:1: replicas must be a whole number, not 1.5"},
		{"v", "replicas: 9999999999", "v:1:1: replicas must be a whole number"},
		{"v", "on: 1", "v:1:1: on must be true or false, not 1"},
		{"v", "servers: a", `v:1:1: servers must be a list, not "a"`},
		{"v", "servers:\n- a\n-", "v:3:2: servers[1] is blank"},
		{"v", "timeout: 1d", `v:1:1: timeout cannot be "1d"`},
	} {
		var problems Problems
		var target decoded
		Decoder{Problems: &problems}.Decode(nil, mustParse(t, c.file, c.text), &target)
		got := asJSON(target)
		if err := problems.Err(); err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) || len(problems.All()) > 1 {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"no_proxy", "http_proxy", "serviceSubnet"}
	for name, want := range map[string]string{
		"no_proxyy":      "Did you mean no_proxy?",
		"noProxy":        "Did you mean no_proxy?",
		"servicesSubnet": "Did you mean serviceSubnet?",
		"htpt_proxy":     "Did you mean http_proxy?",
		"x":              "Choose from http_proxy, no_proxy, serviceSubnet.",
	} {
		if got := Suggest(name, known); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
