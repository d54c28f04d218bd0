// Package watch runs coppice against a real API server and Flux's real source
// and kustomize controllers. Machines, hosts, pods and Helm releases are
// simulated: the tests write their status, Cluster API's as v1beta1.
package watch

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/sandbox/controlplane"
	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/process"
	"coppice.dev/coppice/internal/sandbox/programs"
	"coppice.dev/coppice/internal/sandbox/simulator"
)

const (
	// patience only ends a test that would hang.
	patience = 4 * time.Minute
	// asCoppice makes the test binary be the program, which saves linking it a second time.
	asCoppice = "COPPICE_TEST_AS_PROGRAM"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCoppice) != "" {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		status := cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
		stop()
		os.Exit(status)
	}
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// cluster is a control plane with Flux's CRDs.
type cluster struct {
	*controlplane.Access
	api      client.Client
	dir      string
	group    *process.Group
	ports    process.Ports
	programs *programs.Set
	registry string
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	set, err := programs.Prepare(t.Context(), nil)
	check(t, err)
	c := &cluster{dir: t.TempDir(), programs: set}
	c.group, err = process.NewGroup()
	check(t, err)
	t.Cleanup(c.group.Close)
	set.APIServer = c.withPID(t, "kube-apiserver", set.APIServer)
	host, err := controlplane.NewHost(t.Context(), c.group, &c.ports, set, filepath.Join(c.dir, "etcd"))
	check(t, err)
	authority, err := pki.NewAuthority("kubernetes")
	check(t, err)
	address, err := c.ports.Next()
	check(t, err)
	c.Access, err = host.Start(t.Context(), controlplane.Spec{Name: "test", Address: address, Authority: authority, Dir: c.dir, AuditLog: filepath.Join(c.dir, "audit.log")})
	check(t, err)
	c.api, err = kube.Connect(c.Config)
	check(t, err)

	crds := slices.Concat(
		simulator.CRDs(schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta1"}, "Cluster", "MachineDeployment", "MachineSet", "Machine"),
		simulator.CRDs(schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1"}, "Metal3Machine"),
		simulator.CRDs(schema.GroupVersion{Group: "metal3.io", Version: "v1alpha1"}, "BareMetalHost"),
		simulator.CRDs(schema.GroupVersion{Group: "helm.toolkit.fluxcd.io", Version: "v2"}, "HelmRelease"),
	)
	for _, component := range []programs.Component{programs.Source, programs.Kustomize} {
		manifests, err := set.Manifests(component)
		check(t, err)
		crds = append(crds, manifests.CRDs...)
	}
	check(t, simulator.InstallCRDs(t.Context(), c.api, crds))
	return c
}

func (c *cluster) startFlux(t *testing.T) {
	t.Helper()
	registry := httptest.NewServer(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(registry.Close)
	c.registry = registry.Listener.Addr().String()
	storage, err := c.ports.Next()
	check(t, err)
	for name, program := range map[string][]string{
		"source-controller":    {c.programs.SourceController, "--storage-path=" + t.TempDir(), "--storage-addr=" + storage.String(), "--storage-adv-addr=" + storage.String()},
		"kustomize-controller": {c.programs.KustomizeController, "--concurrent=32", "--no-remote-bases"},
	} {
		health, err := c.ports.Next()
		check(t, err)
		check(t, c.group.Start(t.Context(), process.Spec{
			Name: name, Program: c.withPID(t, name, program[0]), Dir: c.dir,
			Args: append(program[1:], "--health-addr="+health.String(), "--metrics-addr=0", "--enable-leader-election=false",
				"--requeue-dependency=500ms", "--min-retry-delay=200ms", "--max-retry-delay=2s"),
			Env:   []string{"KUBECONFIG=" + c.KubeconfigFile, "RUNTIME_NAMESPACE=flux-system"},
			Ready: process.Probe(http.DefaultClient, "http://"+health.String()+"/readyz"),
		}))
	}
}

// withPID returns a script that notes its process ID, for signal, and becomes the program.
func (c *cluster) withPID(t testing.TB, name, program string) string {
	script := filepath.Join(c.dir, name+".sh")
	check(t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\necho $$ > %q\nexec %q \"$@\"\n", filepath.Join(c.dir, name+".pid"), program), 0o700))
	return script
}

func (c *cluster) signal(t testing.TB, name string, s syscall.Signal) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(c.dir, name+".pid"))
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	check(t, syscall.Kill(pid, s))
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte(text), &o.Object))
	return o
}

// run is coppice in the background. Its output goes to a file, which a test can read meanwhile.
type run struct {
	t     *testing.T
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func start(t *testing.T, args ...string) *run {
	t.Helper()
	program, err := os.Executable()
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	r := &run{t: t, cmd: exec.CommandContext(ctx, program, args...), log: filepath.Join(t.TempDir(), "output"), ended: make(chan struct{})}
	out, err := os.Create(r.log)
	check(t, err)
	defer out.Close()
	r.cmd.Env, r.cmd.Stdout, r.cmd.Stderr = append(os.Environ(), asCoppice+"=1"), out, out
	check(t, r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // the result is read from ProcessState
		close(r.ended)
	}()
	t.Cleanup(func() {
		cancel()
		<-r.ended
		t.Logf("coppice %s\n%s", strings.Join(args, " "), r.output())
	})
	return r
}

func (r *run) output() string {
	r.t.Helper()
	content, err := os.ReadFile(r.log)
	check(r.t, err)
	return string(content)
}

func (r *run) running() bool {
	select {
	case <-r.ended:
		return false
	default:
		return true
	}
}

// says waits for some words, after which coppice must still be at it.
func (r *run) says(text string) {
	r.t.Helper()
	eventually(r.t, "coppice says "+text, func() bool { return !r.running() || strings.Contains(r.output(), text) })
	if !r.running() {
		r.t.Fatalf("coppice has ended, and should be saying %q", text)
	}
}

// exits requires an exit status and some words, and returns the output.
func (r *run) exits(status int, parts ...string) string {
	r.t.Helper()
	<-r.ended
	if got := r.cmd.ProcessState.ExitCode(); got != status {
		r.t.Fatalf("coppice exited with %d, want %d", got, status)
	}
	output := r.output()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			r.t.Errorf("the output lacks %q", part)
		}
	}
	return output
}
