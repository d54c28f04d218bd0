package conformance_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
)

// sylvaCluster is a real API server that holds what Sylva's chart renders. No controller runs.
type sylvaCluster struct {
	*testing.T
	api client.Client
	// kubeconfig is for a user who may only read.
	kubeconfig string
}

func (c sylvaCluster) must(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func (c sylvaCluster) write(path, content string) string {
	c.must(os.MkdirAll(filepath.Dir(path), 0o700))
	c.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (c sylvaCluster) create(documents ...string) {
	for _, text := range documents {
		c.must(c.api.Create(c.Context(), &unstructured.Unstructured{Object: codec.FromYAML(text)}))
	}
}

func (c sylvaCluster) coppice(args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = cli.Run(c.Context(), args, cli.Streams{Out: &out, Err: &errs})
	return out.String(), errs.String(), status
}

func (c sylvaCluster) install(args ...string) {
	out, errs, _ := c.coppice(append([]string{"render", "--show-secrets", "-o", "json"}, args...)...)
	var list unstructured.UnstructuredList
	if err := json.Unmarshal([]byte(strings.ReplaceAll(out, `"SALT": "aaaaaaaa"`, `"SALT": "Zq81mXw3"`)), &list); err != nil {
		c.Fatal(err, errs)
	}
	for _, o := range list.Items {
		if err := c.api.Create(c.Context(), &o); !meta.IsNoMatchError(err) {
			c.must(err)
		}
	}
}

func (c sylvaCluster) plan(args ...string) (p plan.Plan) {
	c.Helper()
	out, errs, _ := c.coppice(append([]string{"plan", "--kubeconfig", c.kubeconfig, "-o", "json", "--diff"}, args...)...)
	if err := json.Unmarshal([]byte(out), &p); err != nil {
		c.Fatal(err, errs)
	}
	return p
}

func newSylvaCluster(t *testing.T) sylvaCluster {
	if testing.Short() {
		t.Skip("this starts an API server")
	}
	wanted := map[string]bool{"Kustomization.kustomize.toolkit.fluxcd.io": true, "Cluster.cluster.x-k8s.io": true}
	for _, kind := range []string{"GitRepository", "HelmRepository"} {
		wanted[kind+".source.toolkit.fluxcd.io"] = true
	}
	api, env := startServer(t, wanted)
	c := sylvaCluster{T: t, api: api}
	user, err := env.AddUser(envtest.User{Name: "reader"}, nil)
	c.must(err)
	kubeconfig, err := user.KubeConfig()
	c.must(err)
	c.kubeconfig = c.write(filepath.Join(t.TempDir(), "kubeconfig"), string(kubeconfig))
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: reader}"
	c.create("{apiVersion: v1, kind: Namespace, metadata: {name: sylva-system}}", "{apiVersion: v1, kind: Namespace, metadata: {name: edge}}",
		"{"+rbac+", kind: ClusterRole, rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]}",
		"{"+rbac+", kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}")
	return c
}

func TestAPlanOfAClusterThatSylvasChartInstalled(t *testing.T) {
	c, site, edge := newSylvaCluster(t), t.TempDir(), filepath.Join(t.TempDir(), "edge")
	args := []string{site, "--catalog", "../../internal/cli/testdata/sylva/core"}
	c.write(filepath.Join(site, "values.yaml"), "extra_unit: true\n")
	c.write(filepath.Join(edge, "values.yaml"), "cluster: {control_plane_replicas: 1}\n")
	if _, errs, status := c.coppice(append([]string{"plan", "--kubeconfig", c.kubeconfig}, args...)...); status != 1 || !strings.Contains(errs, "no management cluster that Sylva's scripts built") {
		t.Errorf("an empty cluster gives %d: %s", status, errs)
	}
	c.install(args...)
	c.install(append(args, "--workload", edge, "--cluster", "edge")...)
	if p := c.plan(args...); p.Changes() || len(p.Clusters) != 2 {
		t.Errorf("straight after the installation: %+v", p)
	}

	// The job has found the image, so the same URI needs no lock.
	c.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: os-images-info, namespace: sylva-system}, data: {values.yaml: 'os_images: {plain: {uri: "oci://images.example.net/plain:1", filename: a.raw, sha256: ` + strings.Repeat("a", 64) + `}}'}}`)
	if p := c.plan(args...); p.Changes() {
		t.Errorf("once the image is known: %+v", p)
	}
	if p := c.plan(append(args, "--set", "image_version=2")...); p.Summary.MachinesUnknown != 3 {
		t.Errorf("the old image's checksum passes for the new one's: %+v", p)
	}

	c.write(filepath.Join(site, "values.yaml"), "extra_unit: true\nntp:\n  enabled: true\n")
	p := c.plan(args...)
	if pool := p.Clusters[0].Pools[0]; pool.Replace != 3 || len(pool.Causes) != 1 || pool.Causes[0].Source != "values.yaml:3" || p.Clusters[1].Pools[0].Action != plan.Unknown {
		t.Errorf("an inherited edit, with the workload cluster undescribed: %+v", p)
	}
	if p := c.plan(append(args, "--workload", edge)...); p.Summary.MachinesReplaced != 4 || p.Summary.MachinesUnknown != 0 {
		t.Errorf("the same edit, with it described: %+v", p)
	}

	extra := &unstructured.Unstructured{Object: codec.FromYAML("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: extra, namespace: sylva-system}}")}
	c.must(c.api.Status().Patch(t.Context(), extra, client.RawPatch("application/merge-patch+json", []byte(`{"status": {"inventory": {"entries": [{"id": "_data__Namespace", "v": "v1"}]}}}`))))
	c.create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: management-cluster, namespace: sylva-system}, spec: {paused: true}}")
	p = c.plan(append(args, "--set", "extra_unit=false")...)
	if grave := p.Grave(); len(grave) != 1 || grave[0].Name != "data" || !slices.ContainsFunc(p.Clusters[0].Notes, func(n string) bool { return strings.Contains(n, "paused") }) {
		t.Errorf("a removed unit, in a paused cluster: %+v", p)
	}
}

func TestAPlanOfAClusterThatSylvasOwnChartInstalled(t *testing.T) {
	if os.Getenv("SYLVA_CORE") == "" {
		t.Skip("set SYLVA_CORE to a checkout of sylva-core to run this")
	}
	c, site := newSylvaCluster(t), t.TempDir()
	args := []string{site, "--catalog", os.Getenv("SYLVA_CORE")}
	c.write(filepath.Join(site, "values.yaml"), "cluster_virtual_ip: 192.0.2.2\n")
	c.install(args...)
	// MinIO's units look up their own Kustomizations, so a second rendering does change them.
	if p := c.plan(args...); p.Disrupts() || slices.ContainsFunc(p.Clusters[0].Units, func(u plan.Unit) bool { return !strings.HasPrefix(u.Name, "minio-") }) {
		t.Errorf("straight after the installation: %+v", p)
	}
	if p := c.plan(append(args, "--set", "cluster.kubelet_extra_args.v=2")...); p.Summary.MachinesReplaced != 3 || p.Clusters[0].Pools[0].Causes[0].Source != "--set" {
		t.Errorf("an edit: %+v", p)
	}
}
