package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/sandbox"
	"coppice.dev/coppice/internal/settings"
)

// defaultKubeconfig is where bootstrap saves the management cluster's kubeconfig, as Sylva's scripts do.
const defaultKubeconfig = "management-cluster-kubeconfig"

// targetFlags say how to reach the management cluster.
type targetFlags struct {
	kubeconfig string
	sandbox    bool
}

func (f *targetFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the management cluster's kubeconfig `FILE` (default ./"+defaultKubeconfig+", else $KUBECONFIG)")
	cmd.Flags().BoolVar(&f.sandbox, "sandbox", false, "use the sandbox's management cluster and registry")
}

// connect returns the management cluster, and the registry that it pulls releases from.
func (f *targetFlags) connect(ctx context.Context, s settings.Settings) (*rest.Config, *registry.Registry, error) {
	config, err := f.config(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !f.sandbox {
		reg, err := registry.New(s.Registry)
		return config, reg, err
	}
	box, err := runningSandbox()
	if err != nil {
		return nil, nil, err
	}
	reg, err := box.Host().Registry(ctx)
	return config, reg, err
}

// config returns the management cluster alone, for commands that deliver nothing.
func (f *targetFlags) config(ctx context.Context) (*rest.Config, error) {
	if f.sandbox && f.kubeconfig == "" {
		box, err := runningSandbox()
		if err != nil {
			return nil, err
		}
		kubeconfig, err := box.Kubeconfig(ctx, "")
		if err != nil {
			return nil, err
		}
		return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig}
	if f.kubeconfig == "" {
		// ~/.kube/config is never read: its current context could be any cluster.
		switch _, err := os.Stat(defaultKubeconfig); {
		case !errors.Is(err, fs.ErrNotExist):
			rules.ExplicitPath = defaultKubeconfig
		case os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "":
			rules.Precedence = filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
		default:
			return nil, fmt.Errorf("no management cluster: there is no ./%s and $KUBECONFIG is not set\nGive --kubeconfig or --sandbox, or create one with `coppice bootstrap`", defaultKubeconfig)
		}
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig %s: %w", strings.Join(rules.GetLoadingPrecedence(), ", "), err)
	}
	return config, nil
}

func runningSandbox() (*sandbox.Sandbox, error) {
	home, err := sandbox.Home()
	if err != nil {
		return nil, err
	}
	box := sandbox.Open(home)
	if !box.Running() {
		return nil, errors.New("the sandbox is not running: start it with `coppice bootstrap SITE --sandbox`")
	}
	return box, nil
}
