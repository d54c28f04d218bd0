package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/osimage/usage"
)

const (
	edge       = "edge-a"
	edgeValues = "workload-clusters/edge-a/values.yaml"
	newHost    = `  baremetal_hosts:
    edge-a-worker-4:
      bmh_metadata: {labels: {cluster-role: worker}}
      bmh_spec: {bootMACAddress: "52:54:00:00:01:0f", bmc: {address: "redfish-virtualmedia://203.0.113.45/redfish/v1/Systems/1"}}
`
)

// build is a small image on a web server of its own.
type build struct {
	uri, sha256 string
	// withdrawn makes the web server deny it.
	withdrawn atomic.Bool
}

func newBuild(t *testing.T) *build {
	disk, sha256 := imagetest.Disk(64 << 10)
	b := &build{sha256: sha256}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.withdrawn.Load() {
			http.NotFound(w, r)
		} else {
			_, _ = w.Write(imagetest.Gzip(disk))
		}
	}))
	t.Cleanup(server.Close)
	b.uri = server.URL + "/ubuntu-noble-rke2-1-31.raw.gz"
	return b
}

// rewrite replaces the first match of a pattern in a file of the site.
func (l *lab) rewrite(t *testing.T, file, pattern, with string) {
	t.Helper()
	path := filepath.Join(l.site, file)
	text, err := os.ReadFile(path)
	check(t, err)
	at := regexp.MustCompile(pattern).FindIndex(text)
	if at == nil {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	check(t, os.WriteFile(path, slices.Concat(text[:at[0]], []byte(with), text[at[1]:]), 0o600))
}

// useBuild gives the first image of a file another build, under the same key.
func (l *lab) useBuild(t *testing.T, file string, b *build) {
	t.Helper()
	l.rewrite(t, file, `uri: \S+`, "uri: "+b.uri)
	l.rewrite(t, file, `sha256: \S+`, fmt.Sprintf("sha256: %q", b.sha256))
}

// images runs `coppice images ARGS --sandbox`, and returns its stdout.
func (l *lab) images(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, slices.Concat([]string{"images"}, args, []string{"--sandbox"})...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "COPPICE_HOME="+l.home), t.Output()
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}

// listing returns an image's state and its clusters, or nothing if it is not listed.
func (l *lab) listing(t *testing.T, b *build) string {
	t.Helper()
	var report usage.Report
	check(t, json.Unmarshal([]byte(l.images(t, "list", "-o", "json")), &report))
	for _, image := range report.Images {
		if image.SHA256 == b.sha256 {
			return strings.TrimSpace(fmt.Sprint(image.State, " ", image.Clusters, " ", image.Message))
		}
	}
	return ""
}

func (l *lab) requireListing(t *testing.T, b *build, want string) {
	t.Helper()
	if got := l.listing(t, b); got != want {
		t.Fatalf("the image is listed as %q, want %q", got, want)
	}
}

// edgeObjects returns the identity and the generation of edge-a's Cluster API objects and hosts.
func edgeObjects(t *testing.T, management api) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, k := range []kind{
		clusters, machines, machineDeployments, hosts, "MachineSet.v1beta2.cluster.x-k8s.io",
		"RKE2ControlPlane.v1beta2.controlplane.cluster.x-k8s.io", "RKE2ConfigTemplate.v1beta2.bootstrap.cluster.x-k8s.io",
		"Metal3Cluster.v1beta2.infrastructure.cluster.x-k8s.io", "Metal3DataTemplate.v1beta2.infrastructure.cluster.x-k8s.io",
		"Metal3MachineTemplate.v1beta2.infrastructure.cluster.x-k8s.io", "Metal3Machine.v1beta2.infrastructure.cluster.x-k8s.io",
	} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(k.named("").GroupVersionKind())
		check(t, management.List(t.Context(), &list, client.InNamespace(edge)))
		for _, o := range list.Items {
			found[o.GetKind()+"/"+o.GetName()] = fmt.Sprint(o.GetUID(), " ", o.GetGeneration())
		}
	}
	return found
}

func TestAManagementImageUpgradeLeavesAWorkloadClusterAndItsImageAlone(t *testing.T) {
	skipUnlessLong(t)
	shared := sharedSite(t, "sites/metal")
	l, first, second := newLab(t, t.TempDir()), newBuild(t), newBuild(t)
	check(t, os.CopyFS(l.site, os.DirFS(shared)))
	check(t, os.RemoveAll(filepath.Join(l.site, "workload-clusters", "edge-b")))
	l.rewrite(t, "values.yaml", `cabpk: \{enabled: true\}`, "cabpk: {enabled: false}")
	// One worker shows as much as four, in less time.
	l.rewrite(t, edgeValues, `(?s)    edge-a-worker-1:.*\nos_images:`, "os_images:")
	l.rewrite(t, edgeValues, `replicas: 4`, "replicas: 1")
	l.useBuild(t, "values.yaml", first)
	l.useBuild(t, edgeValues, first)
	contains(t, l.run(t, "bootstrap"), "the sandbox made up its content")
	l.run(t, "apply")
	l.requireListing(t, first, "served [edge-a management-cluster]")
	management := l.api(t, clusterName)
	before, untouched := management.names(machines), edgeObjects(t, management)

	// No machine goes while its successor's image cannot be had.
	first.withdrawn.Store(true)
	second.withdrawn.Store(true)
	l.useBuild(t, "values.yaml", second)
	upgrade := l.start(t, "apply", "--allow-replace")
	upgrade.until(t, "the download has failed", func() bool {
		return strings.Contains(upgrade.String(), "failed: the image's source answers 404")
	})
	contains(t, l.listing(t, second), "failed [management-cluster]")
	if got := management.names(machines); !slices.Equal(got, before) || strings.Contains(fmt.Sprint(management.list("Metal3MachineTemplate.v1beta2.infrastructure.cluster.x-k8s.io")), second.sha256) {
		t.Fatalf("the rollout began without its image: %v", got)
	}
	second.withdrawn.Store(false)
	contains(t, upgrade.wait(t, 0), "5 machines will be replaced in 1 of 2 clusters")
	if after := management.names(machines); len(after) != 5 || slices.ContainsFunc(after, func(name string) bool { return slices.Contains(before, name) }) {
		t.Fatalf("the management cluster had %v, and has %v", before, after)
	}
	if diff := cmp.Diff(untouched, edgeObjects(t, management)); diff != "" {
		t.Fatalf("edge-a has changed:\n%s", diff)
	}
	contains(t, l.images(t, "prune"), "Every served image is in use")
	l.requireListing(t, first, "served [edge-a]")

	// The old build's source is gone, so only the image server can give it to a new host.
	l.rewrite(t, edgeValues, `  baremetal_hosts:\n`, newHost)
	l.rewrite(t, edgeValues, ` replicas: 1`, " replicas: 2")
	l.run(t, "apply", "--cluster", edge)
	host := hosts.named("edge-a-worker-4")
	check(t, management.Get(t.Context(), client.ObjectKey{Namespace: edge, Name: host.GetName()}, host))
	if state, checksum := field(host, "status.provisioning.state"), field(host, "status.provisioning.image.checksum"); state != "provisioned" || checksum != first.sha256 {
		t.Fatalf("the new host is %v with %v, want the old image", state, checksum)
	}

	l.useBuild(t, edgeValues, second)
	l.run(t, "apply", "--cluster", edge, "--allow-replace")
	l.requireListing(t, first, "served []")
	contains(t, l.images(t, "prune"), "Removed "+first.sha256[:12])
	l.requireListing(t, first, "")
	l.requireListing(t, second, "served [edge-a management-cluster]")
}
