// Package conformance_test shows what coppice renders to a real API server
// that holds the providers' real CRDs.
package conformance_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

const shared = "../../../shared"

// program finds etcd or kube-apiserver where the Makefile puts it, or on PATH.
func program(t *testing.T, name string) string {
	if cache, err := os.UserCacheDir(); err == nil {
		if path, err := exec.LookPath(filepath.Join(cache, "coppice", "tools", "bin", name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is neither among coppice's tools nor on PATH", name)
	}
	return path
}

// moduleDir returns the source of a module, at the version that coppice has of its API.
func moduleDir(t *testing.T, module string) string {
	version, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Version}}", module+"/api").Output()
	if err != nil {
		t.Fatalf("find the version of %s: %v", module, err)
	}
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module+"@"+strings.TrimSpace(string(version)))
	// Outside the module, go.sum is left alone.
	download.Dir = t.TempDir()
	output, err := download.Output()
	var found struct{ Dir string }
	if err := cmp.Or(err, json.Unmarshal(output, &found)); err != nil {
		t.Fatalf("find %s: %v\n%s", module, err, output)
	}
	return found.Dir
}

// definitions reads the CRDs. COPPICE_TEST_CRDS may list directories of more.
func definitions(t *testing.T) []*apiextensionsv1.CustomResourceDefinition {
	capi := moduleDir(t, "sigs.k8s.io/cluster-api")
	dirs := filepath.SplitList(os.Getenv("COPPICE_TEST_CRDS"))
	if _, err := os.Stat(shared); err == nil {
		dirs = append(dirs, filepath.Join(shared, "crds", "*"))
	}
	for _, source := range []string{
		capi + "/core", capi + "/bootstrap/kubeadm", capi + "/controlplane/kubeadm",
		moduleDir(t, "github.com/fluxcd/source-controller"), moduleDir(t, "github.com/fluxcd/kustomize-controller"),
	} {
		dirs = append(dirs, filepath.Join(source, "config", "crd", "bases"))
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.yaml")) // a bad pattern finds nothing
		if len(paths) == 0 {
			t.Fatalf("%s holds no CRD", dir)
		}
		for _, path := range paths {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			content, err := os.ReadFile(path)
			if err := cmp.Or(err, yaml.Unmarshal(content, crd)); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			// There is no webhook to convert between versions.
			crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
			crds = append(crds, crd)
		}
	}
	return crds
}

// startServer starts an API server on loopback, with those CRDs whose kinds are wanted.
func startServer(t *testing.T, wanted map[string]bool) (client.Client, *envtest.Environment) {
	env := &envtest.Environment{UseExistingCluster: new(false)}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: program(t, "etcd")}
	env.ControlPlane.GetAPIServer().Path = program(t, "kube-apiserver")
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	env.ControlPlaneStartTimeout, env.ControlPlaneStopTimeout, env.CRDInstallOptions.MaxTime = patience, patience, patience
	env.CRDs = slices.DeleteFunc(definitions(t), func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return !wanted[crd.Spec.Names.Kind+"."+crd.Spec.Group]
	})
	t.Cleanup(func() {
		if err := env.Stop(); err != nil {
			t.Error(err)
		}
	})
	config, err := env.Start()
	if err != nil {
		t.Fatal(err)
	}
	c, err := client.New(config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c, env
}

// patience is for a busy machine.
const patience = 3 * time.Minute
