package kind

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestAnEngineThatCannotServeIsRefusedAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		info, endpoint, network string
		change                  func(*Options)
		want                    string
	}{
		"the usual":           {info: `"ServerVersion": "28.1.1", "CgroupVersion": "2"`, endpoint: "unix:///run/example/docker.sock"},
		"a distribution's":    {info: `"ServerVersion": "20.10.24+dfsg1"`},
		"too old":             {info: `"ServerVersion": "19.03.15-ce"`, want: "Docker 20.10 or later"},
		"cgroup v1":           {info: `"CgroupVersion": "1"`, want: "set kind.image"},
		"with an older image": {info: `"CgroupVersion": "1"`, change: func(o *Options) { o.Settings.Kind.Image = "kindest/node:v1.34.3" }},
		"another machine's":   {endpoint: "ssh://ann@203.0.113.9", want: "the engine is on 203.0.113.9"},
		"a sidecar":           {endpoint: "tcp://127.0.0.1:2376"},
		"another network":     {network: "mine", want: networkVariable},
		"a long name":         {change: func(o *Options) { o.Settings.Kind.Name = strings.Repeat("a", 50) }, want: "49 characters"},
		"rootless": {
			info: `"SecurityOptions": ["name=rootless"]`, endpoint: "unix:///run/example/docker.sock", change: func(o *Options) { o.DockerSocket = systemSocket },
			want: map[string]string{"linux": "docker_host_socket to /run/example/docker.sock"}[runtime.GOOS],
		},
	} {
		fakeDocker(t, fmt.Sprintf("info*) echo '{%s}';;\ncontext*) echo '%s';;", c.info, c.endpoint))
		t.Setenv(networkVariable, c.network)
		opts := dockerSite()
		if c.change != nil {
			c.change(&opts)
		}
		if _, err := Connect(t.Context(), opts); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
