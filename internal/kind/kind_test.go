package kind

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/settings"
)

const kubeconfig = `
clusters: [{name: c, cluster: {server: "https://172.18.0.3:6443"}}]
users: [{name: u, user: {token: t}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x`

// fakeDocker makes a script the only program on PATH. cases are branches of a
// shell case on its arguments; any other call succeeds in silence. It returns
// a function that gives the calls so far.
func fakeDocker(t *testing.T, cases string) (calls func() string) {
	t.Helper()
	dir := t.TempDir()
	log := filepath.Join(dir, "calls")
	script := "#!/bin/sh\necho \"$*\" >>'" + log + "'\ncase \"$*\" in\n" + cases + `
	"info --format {{json .}}") echo '{"OperatingSystem": "Debian"}';;
esac
`
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	return func() string {
		content, _ := os.ReadFile(log)
		return string(content)
	}
}

func dockerSite() Options {
	opts := Options{Settings: settings.Default(), DockerSocket: "/run/example/docker.sock"}
	opts.Settings.Registry = settings.Registry{Push: settings.LocalRegistryPush, Pull: settings.LocalRegistryPull, PlainHTTP: true, Local: true}
	return opts
}

func connect(t *testing.T, opts Options) *Host {
	t.Helper()
	host, err := Connect(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func TestConfig(t *testing.T) {
	got, err := yaml.Marshal(dockerSite().config())
	want, readErr := os.ReadFile("testdata/config.yaml")
	if err := errors.Join(err, readErr); err != nil || string(got) != string(want) {
		t.Errorf("got %v:\n%s", err, got)
	}
}

func TestNoEngine(t *testing.T) {
	for name, setUp := range map[string]func(){
		"no command": func() { t.Setenv("PATH", t.TempDir()) },
		"no daemon":  func() { fakeDocker(t, `info*) echo "Cannot connect" >&2; exit 1;;`) },
		"old client": func() { fakeDocker(t, `info*) echo '{"ServerErrors": ["Cannot connect"]}';;`) },
	} {
		setUp()
		if _, err := Connect(t.Context(), dockerSite()); err == nil || !strings.Contains(err.Error(), "--sandbox") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

const hasNode = `"ps -a --filter label=io.x-k8s.kind.cluster=coppice"*) echo coppice-control-plane;;` + "\n"

func TestFindRemovesAHalfCreatedCluster(t *testing.T) {
	calls := fakeDocker(t, hasNode+`"volume ls"*) echo coppice-unfinished-coppice;;`)
	if config, err := connect(t, dockerSite()).FindBootstrap(t.Context()); config != nil || err != nil {
		t.Fatalf("got %v, %v", config, err)
	}
	expect(t, calls(), "rm -f -v coppice-control-plane\nvolume rm coppice-unfinished-coppice")
}

func TestFindKeepsAnyOtherCluster(t *testing.T) {
	for cases, want := range map[string]string{
		`exec*) echo "not running" >&2; exit 1;;`: "docker start coppice-control-plane",
		`exec*) echo "kind: InitConfiguration";;`: "coppice did not make it",
	} {
		calls := fakeDocker(t, hasNode+cases)
		if _, err := connect(t, dockerSite()).FindBootstrap(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if strings.Contains(calls(), "rm ") {
			t.Errorf("something was removed:\n%s", calls())
		}
	}
}

func TestFindStartsAndAttachesTheRegistry(t *testing.T) {
	calls := fakeDocker(t, hasNode+`
	*/kind/kubeadm.conf) echo "node-labels: coppice.dev/bootstrap=true";;
	*admin.conf) echo '`+kubeconfig+`';;
	*io.x-k8s.kind.role*) echo control-plane;;
	*desktop.docker.io*) echo 127.0.0.1:40000;;`)
	config, err := connect(t, dockerSite()).FindBootstrap(t.Context())
	if err != nil || config.Host != "https://127.0.0.1:40000" {
		t.Fatalf("got %v, %v", config, err)
	}
	expect(t, calls(),
		"run --detach --name coppice-registry --restart always --publish 127.0.0.1:5001:5000 --volume coppice-registry:/var/lib/registry",
		"network connect kind coppice-registry")
}

func TestCreatePassesTheProxyAndHidesItsPassword(t *testing.T) {
	calls := fakeDocker(t, `
	"network ls"*) echo 0123;;
	"network inspect -f"*) echo 172.18.0.0/16;;
	"run --name"*) echo "no space left"; exit 1;;`)
	t.Setenv("https_proxy", "http://own.example.net")
	opts := dockerSite()
	opts.Proxy = Proxy{HTTPS: "http://ann:marker@proxy.example.net:3128", NoProxy: ".example.net"}
	_, err := connect(t, opts).CreateBootstrap(t.Context())
	if err == nil || strings.Contains(err.Error(), "marker") || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("got %v, want Docker's complaint and no password", err)
	}
	expect(t, calls(), "volume create coppice-unfinished-coppice", "HTTPS_PROXY="+opts.Proxy.HTTPS,
		".example.net,100.96.0.0/16,100.100.0.0/16", "/run/example/docker.sock:/var/run/docker.sock")
	if got := os.Getenv("https_proxy"); got != "http://own.example.net" {
		t.Errorf("https_proxy was left as %q", got)
	}
}

func TestCreateNeverCondemnsAnotherCluster(t *testing.T) {
	calls := fakeDocker(t, hasNode)
	if _, err := connect(t, dockerSite()).CreateBootstrap(t.Context()); err == nil || strings.Contains(calls(), "volume create") {
		t.Errorf("beside a cluster of that name, got %v after:\n%s", err, calls())
	}
	calls = fakeDocker(t, `"network ls"*) exit 1;;`)
	if _, err := connect(t, dockerSite()).CreateBootstrap(t.Context()); err == nil || !strings.HasSuffix(calls(), "volume rm coppice-unfinished-coppice\n") {
		t.Errorf("after a failure that left nothing, got %v after:\n%s", err, calls())
	}
}

func TestAnOperationThatHangsIsLeftUnderItsMark(t *testing.T) {
	calls := fakeDocker(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := connect(t, dockerSite()).whileUnfinished(ctx, func(string) error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	if !errors.Is(err, context.Canceled) || strings.Contains(calls(), "volume rm") {
		t.Errorf("got %v after:\n%s", err, calls())
	}
}

func TestTheNodeIsToldOfAPrivateRegistry(t *testing.T) {
	opts := Options{Settings: settings.Default(), Address: "192.0.2.5", Ports: []int32{443}}
	for want, registry := range map[string]settings.Registry{
		`[host."http://registry.example.net:5000"]`:                       {PlainHTTP: true},
		`ca = "/etc/containerd/certs.d/registry.example.net:5000/ca.crt"`: {CA: "authority"},
	} {
		calls := fakeDocker(t, hasNode+`*/dev/stdin*) while read -r line || [ -n "$line" ]; do echo "$line" >>"$HOME/calls"; done;;`)
		registry.Pull = "registry.example.net:5000/site"
		opts.Settings.Registry = registry
		if err := connect(t, opts).trustRegistry(); err != nil {
			t.Fatal(err)
		}
		expect(t, calls(), "cp /dev/stdin /etc/containerd/certs.d/registry.example.net:5000/hosts.toml", want, registry.CA)
		expect(t, strings.Join(opts.config().ContainerdConfigPatches, ""), `config_path = "/etc/containerd/certs.d"`)
	}
}

func TestRouteThroughThePublishedPort(t *testing.T) {
	fakeDocker(t, `
	info*) echo '{"OperatingSystem": "Docker Desktop"}';;
	"port c-lb 6443/tcp") echo 0.0.0.0:55001; echo "[::]:55001";;`)
	routed, err := connect(t, dockerSite()).Route(t.Context(), "c", []byte(kubeconfig))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, string(routed), "server: https://127.0.0.1:55001", "tls-server-name: 172.18.0.3")
}
