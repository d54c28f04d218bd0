package play

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/watch"
)

// lab is where a job's clusters are.
type lab interface {
	// run runs one of coppice's commands on them.
	run(ctx context.Context, log io.Writer, args ...string) error
	plan(ctx context.Context, site *render.Site) (*plan.Plan, error)
	census(ctx context.Context, site *render.Site) (census, error)
	// clear removes all that can be removed without a step: a sandbox.
	clear(ctx context.Context) error
}

// commandLab runs the commands that a user would, each in a process of its own.
type commandLab struct {
	executable string
	// home is the job's own COPPICE_HOME, so that it has a sandbox to itself.
	home    string
	sandbox bool
}

func kubeconfigIn(work string) string { return filepath.Join(work, "management.kubeconfig") }

func (l commandLab) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.executable, args...)
	cmd.Env = append(os.Environ(), "COPPICE_HOME="+l.home)
	// An interrupted command says what it has left, and saves its timeline.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, time.Minute
	return cmd
}

func (l commandLab) run(ctx context.Context, log io.Writer, args ...string) error {
	if args = append(args, "--kubeconfig", kubeconfigIn(l.home)); l.sandbox {
		args = append(args, "--sandbox")
	}
	cmd := l.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`coppice %s` failed: %w", args[0], err)
	}
	return nil
}

// read tries again while the API is away, as it may be just after a control plane has rolled.
func (l commandLab) read(ctx context.Context, read func(context.Context, client.Client) error) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfigIn(l.home))
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig %s", kubeconfigIn(l.home))
	}
	api, err := kube.Connect(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	return watch.Retry(ctx, nil, func(ctx context.Context) error { return read(ctx, api) })
}

func (l commandLab) plan(ctx context.Context, site *render.Site) (p *plan.Plan, err error) {
	err = l.read(ctx, func(ctx context.Context, api client.Client) error {
		result, err := fleet.Live(ctx, api, fleet.Options{Site: site})
		if err == nil {
			p = &result.Plan
		}
		return err
	})
	return p, err
}

func (l commandLab) census(ctx context.Context, site *render.Site) (census, error) {
	found := census{}
	return found, l.read(ctx, func(ctx context.Context, api client.Client) (err error) {
		for _, c := range site.Clusters {
			if found[c.Namespace], err = live.Machines(ctx, api, client.ObjectKey{Namespace: c.Namespace, Name: c.Name}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l commandLab) clear(ctx context.Context) error {
	if !l.sandbox {
		return nil
	}
	if out, err := l.command(context.WithoutCancel(ctx), "sandbox", "down").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot stop the sandbox: %w: %s", err, out)
	}
	return os.RemoveAll(kubeconfigIn(l.home))
}
