package kubeadm

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
)

func TestContainerdIsPointedAtTheMirrors(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the command is for a node's GNU sed")
	}
	const (
		v2, v3  = `[plugins."io.containerd.grpc.v1.cri"`, `[plugins.'io.containerd.cri.v1.images'`
		setting = ".registry]\nconfig_path = '" + mirrorDir + "'\n"
		other   = "[plugins.'io.containerd.transfer.v1.local']\n  config_path = 'kept'\n"
		runc    = v2 + ".containerd.runtimes.runc]\n  runtime_type = 'io.containerd.runc.v2'\n"
	)
	for name, c := range map[string]struct{ before, after string }{
		"no file":           {"", "version = 2\n" + v2 + setting},
		"only a comment":    {"# See the manual.", "version = 2\n" + v2 + setting},
		"version 1":         {"[plugins.cri]\n  sandbox_image = 'pause'\n", "[plugins.cri]\nsandbox_image = 'pause'\n[plugins.cri" + setting},
		"version 2":         {"version = 2\n" + strings.TrimSpace(runc), "version = 2\n" + runc + v2 + setting},
		"version 2, set":    {"version=2\n\t" + v2 + ".registry]\n\t\tconfig_path = \"/old\"\n" + other, "version = 2\n" + v2 + setting + other},
		"version 3":         {"version = 3\n" + other, "version = 3\n" + other + v3 + setting},
		"version 3, set":    {"version = 3\n  " + v3 + ".registry]\n    config_path = ''\n\n" + other, "version = 3\n" + v3 + setting + other},
		"older mirror list": {"version = 2\n" + v2 + ".registry]\n" + v2 + ".registry.mirrors.\"docker.io\"]\n  endpoint = [\n'https://a']\n" + runc, "version = 2\n" + v2 + setting + runc},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "containerd")
			path := filepath.Join(dir, "config.toml")
			if c.before != "" {
				if err := os.CopyFS(dir, os.DirFS(t.TempDir())); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(c.before), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			command := strings.NewReplacer(mirrorDir, mirrorDir, "/etc/containerd", dir).Replace(useMirrorDir)
			for range 2 {
				if output, err := exec.CommandContext(t.Context(), "sh", "-c", command).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
			}
			var got, want map[string]any
			if _, err := toml.DecodeFile(path, &got); err != nil {
				t.Fatal(err)
			}
			if _, err := toml.Decode(c.after, &want); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
