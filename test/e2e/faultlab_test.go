package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/test/faultproxy"
)

// faultLab is a lab whose commands reach the sandbox through a proxy.
type faultLab struct {
	*lab
	proxy faultproxy.Proxy
	// background decides on the requests that a ratchet lets through. It may be nil.
	background faultproxy.Policy
}

func newFaultLab(t *testing.T, site string) *faultLab {
	t.Helper()
	f := &faultLab{lab: newLab(t, site)}
	t.Cleanup(f.proxy.Close)
	if out, err := f.command(t.Context(), "sandbox", "up").CombinedOutput(); err != nil {
		t.Fatalf("coppice sandbox up: %v\n%s", err, out)
	}
	return f
}

func (f *faultLab) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(os.Environ(), "COPPICE_HOME="+f.home)
	return cmd
}

// attempt runs a command until it ends or ctx does, and returns its output.
type attempt func(ctx context.Context) (string, error)

// once runs a command under a policy. It returns the write that it was cut at, or nil if it succeeded.
func (f *faultLab) once(t *testing.T, policy faultproxy.Policy, run attempt) (at *faultproxy.Request, output string) {
	t.Helper()
	if f.background != nil {
		policy = faultproxy.First(policy, f.background)
	}
	ctx, kill := context.WithTimeout(t.Context(), patience)
	defer kill()
	cut, ended := f.proxy.Begin(policy), make(chan struct{})
	defer f.proxy.Begin(nil)
	var err error
	go func() {
		defer close(ended)
		output, err = run(ctx)
	}()
	select {
	case at = <-cut:
		kill()
		<-ended
	case <-ended:
		// Requests run side by side, so the cut one may be answered after another has been dropped.
		if f.proxy.IsCut() {
			at = <-cut
		} else if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return at, output
}

// cutAt runs a command up to its first write whose path holds a text.
func (f *faultLab) cutAt(t *testing.T, text string, run attempt) {
	t.Helper()
	if at, output := f.once(t, func(r *faultproxy.Request) faultproxy.Fault {
		return faultproxy.Fault{Cut: r.Writes() && strings.Contains(r.Path, text)}
	}, run); at == nil {
		t.Fatalf("nothing was written to %s:\n%s", text, output)
	}
}

// ratchet reruns a command until it finishes, and calls afterCut in between.
func (f *faultLab) ratchet(t *testing.T, name string, ratchet *faultproxy.Ratchet, run attempt, afterCut func()) {
	t.Helper()
	cuts := map[string]int{}
	for {
		at, output := f.once(t, ratchet.Judge, run)
		if at == nil {
			break
		}
		t.Logf("%s, cut %d, at %s", name, ratchet.Cuts, at)
		if cuts[at.String()]++; cuts[at.String()] > 10 {
			t.Fatalf("each rerun writes something else there, so %s would never finish:\n%s", name, output)
		}
		if afterCut(); t.Failed() {
			t.Fatalf("the last run said:\n%s", output)
		}
	}
	t.Logf("%s finished: cut at %d of %d writes", name, ratchet.Cuts, ratchet.Writes)
	if ratchet.Cuts == 0 {
		t.Errorf("%s was never cut", name)
	}
}

// bootstrap calls what the command does, with the proxy as its host. The binary
// learns both clusters' addresses from its host, so a proxy cannot be given to it.
func (f *faultLab) bootstrap(t *testing.T, files ...string) attempt {
	t.Helper()
	site, _, err := render.Load(t.Context(), f.site, render.Options{Files: files})
	check(t, err)
	return func(ctx context.Context) (string, error) {
		var output transcript
		err := deploy.Bootstrap(ctx, deploy.BootstrapOptions{
			Host: proxiedHost{f}, Site: f.site, KubeconfigPath: f.box.ManagementKubeconfigPath(),
			Bootstrap: site.Management().Bootstrap, Management: site.Management().Release, Progress: progress.New(&output),
			Salted: fleet.BootstrapSalt(site),
			// With nobody to ask, a rerun that would replace a machine fails.
			Gate: fleet.BootstrapGate(site, fleet.Gate{Show: func(*fleet.Result) error { return nil }}),
		})
		if errors.Is(err, deploy.ErrBootstrapped) {
			err = nil
		}
		return output.String(), err
	}
}

// binary runs coppice as on a real site, whose kubeconfig and registry lead through the proxy. It ends by SIGKILL.
func (f *faultLab) binary(t *testing.T, command string, args ...string) attempt {
	t.Helper()
	direct, err := f.box.Kubeconfig(t.Context(), clusterName)
	check(t, err)
	routed, err := proxiedHost{f}.Route(t.Context(), clusterName, direct)
	check(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	writeFile(t, kubeconfig, string(routed))
	own, err := f.box.Registry(t.Context())
	check(t, err)
	writeFile(t, filepath.Join(f.site, "coppice.yaml"), fmt.Sprintf("registry: {push: %q, pull: %q, username: %q, password: %q, plain_http: true}\n",
		f.proxy.Registry(own.Push), own.Push, own.Username, own.Password))
	return func(ctx context.Context) (string, error) {
		output, err := f.command(ctx, append([]string{command, f.site, "--kubeconfig", kubeconfig}, args...)...).CombinedOutput()
		return string(output), err
	}
}

// dropLease does what docs/recovery.md offers to those who will not wait for a dead command's Lease to lapse.
func (a api) dropLease() {
	a.t.Helper()
	check(a.t, client.IgnoreNotFound(a.Delete(a.t.Context(), kind("Lease.v1.coordination.k8s.io").named("coppice-apply"))))
}

// clusterDir is where the sandbox runs a cluster's control plane.
func (l *lab) clusterDir(cluster string) string {
	if cluster != "bootstrap" {
		cluster = filepath.Join(namespace, cluster)
	}
	return filepath.Join(l.home, "sandbox", "clusters", cluster)
}

// apiServer returns the process id of this lab's management API server, which the sandbox restarts if it dies.
func (l *lab) apiServer(t *testing.T) int {
	t.Helper()
	dir, err := filepath.EvalSymlinks(l.clusterDir(clusterName))
	check(t, err)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	if len(processes) == 0 {
		t.Skip("needs /proc, to find the API server's process")
	}
	for _, process := range processes {
		if cwd, _ := os.Readlink(process + "/cwd"); cwd != dir {
			continue
		}
		if args, _ := os.ReadFile(process + "/cmdline"); strings.Contains(string(args), "--etcd-servers=") {
			pid, err := strconv.Atoi(filepath.Base(process))
			check(t, err)
			return pid
		}
	}
	t.Fatalf("no API server runs in %s", dir)
	return 0
}

// awaitAPIServer waits until the management cluster's API server is ready again.
func (l *lab) awaitAPIServer(t *testing.T) {
	t.Helper()
	server, err := discovery.NewDiscoveryClientForConfig(l.api(t, clusterName).config)
	check(t, err)
	eventually(t, "the API server is ready", func() bool { return server.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error() == nil })
}

// killAt is the policy that kills a process at the first write to a path.
func killAt(pid int, path string, killed *bool) faultproxy.Policy {
	return func(r *faultproxy.Request) faultproxy.Fault {
		if !*killed && r.Writes() && strings.HasSuffix(r.Path, path) {
			*killed = syscall.Kill(pid, syscall.SIGKILL) == nil
		}
		return faultproxy.Fault{}
	}
}

// proxiedHost is the sandbox as a deploy.Host, with every address leading through the proxy.
type proxiedHost struct{ *faultLab }

func (h proxiedHost) FindBootstrap(ctx context.Context) (*rest.Config, error) {
	kubeconfig, found, err := h.box.FindBootstrap(ctx)
	if err != nil || !found {
		return nil, err
	}
	if kubeconfig, err = h.Route(ctx, "bootstrap", kubeconfig); err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

func (h proxiedHost) CreateBootstrap(ctx context.Context) (*rest.Config, error) {
	if err := h.proxy.Do("create the bootstrap cluster", func() error {
		_, err := h.box.CreateBootstrap(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	return h.FindBootstrap(ctx)
}

func (h proxiedHost) DeleteBootstrap(ctx context.Context) error {
	return h.proxy.Do("delete the bootstrap cluster", func() error { return h.box.DeleteBootstrap(ctx) })
}

func (h proxiedHost) Registry(ctx context.Context) (*registry.Registry, error) {
	own, err := h.box.Registry(ctx)
	if err != nil {
		return nil, err
	}
	own.Pull, own.Push = own.Push, h.proxy.Registry(own.Push)
	return registry.New(own)
}

func (h proxiedHost) Mirror(ctx context.Context, source registry.Source) (registry.Source, error) {
	own, err := h.box.Registry(ctx)
	if err != nil {
		return source, err
	}
	tag := cmp.Or(source.Tag, "latest")
	url, err := h.box.Mirror(ctx, source.URL, tag)
	return registry.Source{URL: strings.Replace(url, own.Push, h.proxy.Registry(own.Push), 1), Tag: tag, PlainHTTP: true}, err
}

// Route has the proxy show the API server's own certificate.
func (h proxiedHost) Route(_ context.Context, cluster string, kubeconfig []byte) ([]byte, error) {
	serving, err := tls.LoadX509KeyPair(filepath.Join(h.clusterDir(cluster), "tls.crt"), filepath.Join(h.clusterDir(cluster), "tls.key"))
	if err != nil {
		return nil, err
	}
	return h.proxy.API(cluster, kubeconfig, serving)
}
