package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// simulatedCluster stands in for the live management cluster of a site. Its machines are
// named POOL-N and their Nodes node-POOL-N. On bare metal they have host0, host1 and so on.
type simulatedCluster struct {
	dir, applied string
	// status has that of the objects of the unit cluster, in YAML, by name or else by kind.
	status map[string]string
	// marks are the annotations that apply has set on every host.
	marks map[string]string
	// objects are what else its API server has, in YAML.
	objects []string
	down    bool
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return o
}

// plan makes a live plan for some settings on top of those that are applied.
func (s simulatedCluster) plan(t *testing.T, edit string) *Result {
	t.Helper()
	// A live kubeadm machine has more settings than an assumed one.
	s.applied = bootstrapProviders["cabpr"] + s.applied
	before, _, err := assume(load(t, s.dir, s.applied).Management())
	if err != nil {
		t.Fatal(err)
	}
	next := load(t, s.dir, s.applied+" "+edit).Management()
	after := afterOf(next)
	if after.Units, err = plan.ContentOf(next.Release); err != nil {
		t.Fatal(err)
	}
	cluster, texts := &watch.Cluster{}, slices.Clone(s.objects)
	cluster.Object.Namespace, before.Live = before.Namespace, true
	made, consumers := map[string]int{}, map[string]string{}
	for i := range before.Machines {
		m := &before.Machines[i]
		m.Name, m.Object = fmt.Sprintf("%s-%d", m.Pool, made[m.Pool]), &clusterv1.Machine{}
		m.Object.Name, m.Object.Spec.InfrastructureRef.Name, m.Object.Status.NodeRef.Name = m.Name, m.Name, "node-"+m.Name
		made[m.Pool]++
		consumers[fmt.Sprint("host", i)], cluster.Machines = m.Name, append(cluster.Machines, *m.Object)
		texts = append(texts, fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: node-%s, labels: {kubernetes.io/hostname: node-%[1]s, lvm/node: node-%[1]s, zone: %s}}}", m.Name, m.Pool))
	}
	for _, o := range slices.Concat(before.Objects, plan.FindUnit(after.Units, release.ClusterUnit).Objects) {
		for _, key := range []string{o.GetKind(), o.GetName()} {
			if text, has := s.status[key]; has {
				o.Object["status"] = object(t, text).Object
			}
		}
		if o.GetKind() == "BareMetalHost" {
			o.SetAnnotations(labels.Merge(o.GetAnnotations(), s.marks))
		}
		if machine := consumers[o.GetName()]; machine != "" {
			o.Object["spec"].(map[string]any)["consumerRef"] = map[string]any{"name": machine}
		}
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	var objects []client.Object
	for _, text := range texts {
		objects = append(objects, object(t, text))
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
	before.ReadNodes = func() (*plan.Nodes, error) {
		if s.down {
			return nil, errors.New("it does not answer")
		}
		return live.ReadNodes(t.Context(), api, api, cluster)
	}
	pair := plan.Pair{Before: before, After: after}
	return &Result{Saved: plan.Saved{Plan: *plan.Of([]plan.Cluster{plan.NewFleet(pair, plan.Options{}).Cluster(pair)})}}
}

// requireBlocked checks a plan's blockers by their codes, and looks for some words in them or in its notes and limits.
func requireBlocked(t *testing.T, r *Result, code, words string) {
	t.Helper()
	c := r.Clusters[0]
	if said := fmt.Sprint(c.Blockers, c.Notes, c.Limits); codes(c) != code || !strings.Contains(said, words) {
		t.Errorf("got  %s\nwant the blockers %q, and the words %q", said, code, words)
	}
}
