package programs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	clusterAPIModule = "sigs.k8s.io/cluster-api"
	sourceModule     = "github.com/fluxcd/source-controller"
	kustomizeModule  = "github.com/fluxcd/kustomize-controller"
)

func controllers() recipe {
	return recipe{
		name:     "controllers",
		revision: 1,
		extra:    []string{"clusterapi"},
		summary:  "Flux and Cluster API for the sandbox. This happens once, and takes up to 10 minutes",
		build:    buildControllers,
	}
}

func buildControllers(ctx context.Context, w *workspace) error {
	w.report.Waiting("downloading their sources")
	for _, origin := range []struct {
		component   Component
		module, dir string
	}{
		{Core, clusterAPIModule, "core"},
		{KubeadmBootstrap, clusterAPIModule, "bootstrap/kubeadm"},
		{KubeadmControlPlane, clusterAPIModule, "controlplane/kubeadm"},
		{Source, sourceModule, "."},
		{Kustomize, kustomizeModule, "."},
	} {
		dir, err := w.download(ctx, origin.module)
		if err != nil {
			return err
		}
		if err := saveManifests(filepath.Join(dir, origin.dir, "config"), w.out, origin.component); err != nil {
			return err
		}
	}
	files, err := filepath.Glob(filepath.Join(w.module, "clusterapi", "*.go"))
	if err != nil {
		return err
	}
	if err := w.compile(ctx, "cluster-api", "", files...); err != nil {
		return err
	}
	if err := w.compile(ctx, "source-controller", "", sourceModule); err != nil {
		return err
	}
	if err := shortenHealthPoll(ctx, w); err != nil {
		return err
	}
	return w.compile(ctx, "kustomize-controller", "", kustomizeModule)
}

// shortenHealthPoll changes one constant in a copy of kustomize-controller. It
// has no flag, and would add 5 s to every link of a chain of units.
func shortenHealthPoll(ctx context.Context, w *workspace) error {
	const before, after = "Interval:    5 * time.Second,", "Interval:    500 * time.Millisecond,"
	original, err := w.download(ctx, kustomizeModule)
	if err != nil {
		return err
	}
	dir := filepath.Join(w.module, "kustomize-controller")
	if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
		return err
	}
	file := filepath.Join(dir, "internal", "controller", "kustomization_controller.go")
	code, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if bytes.Count(code, []byte(before)) != 1 {
		return fmt.Errorf("the pinned kustomize-controller no longer sets its health poll with %q", before)
	}
	if err := os.WriteFile(file, bytes.Replace(code, []byte(before), []byte(after), 1), 0o600); err != nil {
		return err
	}
	_, err = w.run(ctx, "mod", "edit", "-replace", kustomizeModule+"=./kustomize-controller")
	return err
}

func kubernetes() recipe {
	return recipe{
		name:     "kubernetes",
		revision: 1,
		summary:  "etcd and Kubernetes for the sandbox, as they are not on PATH. This happens once, and takes about 15 minutes. To skip it, put etcd, kube-apiserver and kube-controller-manager on PATH",
		build:    buildKubernetes,
	}
}

func buildKubernetes(ctx context.Context, w *workspace) error {
	version, err := w.run(ctx, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return err
	}
	minor, _, _ := strings.Cut(strings.TrimPrefix(version, "v1."), ".")
	ldflags := fmt.Sprintf("-X %[1]s.gitVersion=%s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", "k8s.io/component-base/version", version, minor)
	for _, name := range []string{"kube-apiserver", "kube-controller-manager"} {
		if err := w.compile(ctx, name, ldflags, "k8s.io/kubernetes/cmd/"+name); err != nil {
			return err
		}
	}
	return w.compile(ctx, "etcd", "", "go.etcd.io/etcd/server/v3")
}
