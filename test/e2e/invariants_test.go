package e2e

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
)

// requirePivoted checks all that a finished bootstrap promises.
func (l *lab) requirePivoted(t *testing.T, machineCount int) {
	t.Helper()
	if l.hasBootstrapCluster(t) {
		t.Error("the bootstrap cluster is still there")
	}
	management := l.api(t, clusterName)
	if cluster := management.get(clusters, clusterName); cluster == nil || field(cluster, "spec.paused") == true {
		t.Errorf("the management cluster does not run its own Cluster: %v", cluster)
	}
	for _, unit := range management.list(kustomizations) {
		if field(&unit, "spec.suspend") == true {
			t.Errorf("unit %s is suspended", unit.GetName())
		}
	}
	if info, err := os.Stat(l.box.ManagementKubeconfigPath()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the kubeconfig is not private: %v, %v", info, err)
	}
	l.requireOriginalMachines(t, machineCount)
	l.requireFluxUntouched(t)
	l.requireDependencyOrder(t)
}

// requireOriginalMachines checks that the machines are the only ones that either API server has ever stored.
func (l *lab) requireOriginalMachines(t *testing.T, count int) {
	t.Helper()
	// providerIDs holds each machine's first provider ID: the host behind the name.
	providerIDs := map[string]string{}
	for _, cluster := range []string{"bootstrap", clusterName} {
		for _, w := range l.writes(t, cluster, "machines") {
			id, _ := field(w.object, "spec.providerID").(string)
			providerIDs[w.name] = cmp.Or(providerIDs[w.name], id)
			if cluster == clusterName && strings.HasPrefix(w.verb, "delete") {
				t.Errorf("machine %s was deleted after the pivot", w.name)
			}
		}
	}
	management := l.api(t, clusterName)
	ever, now := slices.Sorted(maps.Keys(providerIDs)), management.names(machines)
	if len(ever) != count || !slices.Equal(ever, now) {
		t.Errorf("%d machines were ever created, want %d\never: %v\nnow:  %v", len(ever), count, ever, now)
	}
	for _, m := range management.list(machines) {
		if got, first := field(&m, "spec.providerID"), providerIDs[m.GetName()]; got != first {
			t.Errorf("machine %s is %v, and was %s", m.GetName(), got, first)
		}
	}
}

func (l *lab) requireFluxUntouched(t *testing.T) {
	t.Helper()
	writes := l.writes(t, clusterName, "deployments")
	if len(writes) == 0 {
		t.Error("the audit log does not show Flux's Deployments")
	}
	for _, w := range writes {
		if strings.HasPrefix(w.verb, "delete") || w.object.GetGeneration() != 1 {
			t.Errorf("Deployment %s was changed: %s, to generation %d", w.name, w.verb, w.object.GetGeneration())
		}
	}
}

// requireDependencyOrder checks that no unit ever began on a release before all its dependencies had finished it.
func (l *lab) requireDependencyOrder(t *testing.T) {
	t.Helper()
	for _, cluster := range []string{"bootstrap", clusterName} {
		writes := l.writes(t, cluster, "kustomizations")
		version := func(w write) int {
			n, _ := strconv.Atoi(w.object.GetResourceVersion())
			return n
		}
		slices.SortStableFunc(writes, func(a, b write) int { return version(a) - version(b) })
		attempted, applied, checked := map[string]any{}, map[string]any{}, 0
		for _, w := range writes {
			revision := field(w.object, "status.lastAttemptedRevision")
			if dependencies, _ := field(w.object, "spec.dependsOn").([]any); revision != nil && revision != attempted[w.name] {
				for _, dependency := range dependencies {
					checked++
					if needed := dependency.(map[string]any)["name"].(string); applied[needed] != revision {
						t.Errorf("on %s, unit %s began %v while %s was at %v", cluster, w.name, revision, needed, applied[needed])
					}
				}
			}
			attempted[w.name], applied[w.name] = revision, field(w.object, "status.lastAppliedRevision")
		}
		if checked == 0 {
			t.Errorf("the audit log of %s shows no dependency", cluster)
		}
	}
}

// markers returns the secrets of testdata/site.
func markers() []string { return []string{"marker-proxy-password", "marker-node-file"} }

// holds reports whether text holds a marker, plain or at any offset of base64.
func holds(text, marker string) bool {
	for offset := range 3 {
		whole := (len(marker) - offset) / 3 * 3
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker[offset:offset+whole]))) {
			return true
		}
	}
	return strings.Contains(text, marker)
}

func requireNoMarker(t *testing.T, where, text string) {
	t.Helper()
	for _, marker := range markers() {
		if holds(text, marker) {
			t.Errorf("%s holds %s", where, marker)
		}
	}
}

// requireMarkersInSecretsOnly reads every object of a cluster.
func (a api) requireMarkersInSecretsOnly() {
	a.t.Helper()
	finder, err := discovery.NewDiscoveryClientForConfig(a.config)
	check(a.t, err)
	groups, err := finder.ServerPreferredResources()
	check(a.t, err)
	var inSecrets string
	for _, group := range groups {
		for _, resource := range group.APIResources {
			// Listing component statuses makes an API server dial ports that are not the sandbox's.
			if !slices.Contains(resource.Verbs, "watch") {
				continue
			}
			var list unstructured.UnstructuredList
			list.SetAPIVersion(group.GroupVersion)
			list.SetKind(resource.Kind + "List")
			check(a.t, a.List(a.t.Context(), &list))
			for _, o := range list.Items {
				content, err := o.MarshalJSON()
				check(a.t, err)
				if resource.Kind == "Secret" {
					inSecrets += string(content)
				} else {
					requireNoMarker(a.t, resource.Kind+" "+o.GetName(), string(content))
				}
			}
		}
	}
	for _, marker := range markers() {
		if !holds(inSecrets, marker) {
			a.t.Errorf("no Secret holds %s", marker)
		}
	}
}

// requireNoMarkerInReleases reads every release that was pushed.
func (l *lab) requireNoMarkerInReleases(t *testing.T) {
	t.Helper()
	own, err := l.box.Registry(t.Context())
	check(t, err)
	repository, err := name.NewRepository(own.Push + "/" + namespace + "/" + clusterName)
	check(t, err)
	login := remote.WithAuth(&authn.Basic{Username: own.Username, Password: own.Password})
	tags, err := remote.List(repository, login)
	check(t, err)
	if len(tags) < 2 {
		t.Errorf("the registry holds %v, want a bootstrap and a management release", tags)
	}
	for _, tag := range tags {
		image, err := remote.Image(repository.Tag(tag), login)
		check(t, err)
		layers, err := image.Layers()
		check(t, err)
		for _, layer := range layers {
			archive, err := layer.Uncompressed()
			check(t, err)
			content, err := io.ReadAll(archive)
			check(t, errors.Join(err, archive.Close()))
			if !strings.Contains(string(content), "KubeadmControlPlane") {
				t.Errorf("%s was not read", tag)
			}
			requireNoMarker(t, tag, string(content))
		}
	}
}
