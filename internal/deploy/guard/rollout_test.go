package guard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// scene is a cluster with one pool of workers, which goes from the set "old" to the set "new".
type scene struct {
	desired, maxUnavailable, oldReplicas int32
	// machines are named after their owner: cp, old or new. One that ends in "-down" is not available,
	// "-stale" is an outdated control-plane machine, and "-hostless" awaits a host.
	machines string
	// planes is the size of the control plane.
	planes int64
}

func (s scene) cluster() *watch.Cluster {
	owner := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
	c := &watch.Cluster{ControlPlane: &unstructured.Unstructured{Object: map[string]any{
		"kind": "KubeadmControlPlane", "metadata": map[string]any{"name": "cp", "uid": "cp"},
		"spec": map[string]any{"replicas": s.planes}, "status": map[string]any{"replicas": s.planes, "upToDateReplicas": s.planes},
	}}}
	md := clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "md", UID: "md"}}
	md.Spec.Replicas, md.Spec.Template.Spec.FailureDomain = &s.desired, "new"
	md.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(s.maxUnavailable))
	c.Deployments = append(c.Deployments, md)
	for name, replicas := range map[string]int32{"old": s.oldReplicas, "new": min(s.desired, int32(strings.Count(s.machines, "new")))} {
		set := clusterv1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: owner("MachineDeployment", "md")}}
		set.Spec.Replicas, set.Spec.Template.Spec.FailureDomain = &replicas, name
		c.Sets = append(c.Sets, set)
	}
	for name := range strings.FieldsSeq(s.machines) {
		m := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: owner("KubeadmControlPlane", "cp")}}
		if !strings.HasPrefix(name, "cp") {
			m.OwnerReferences, m.Labels = owner("MachineSet", name[:3]), map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}
		}
		m.Spec.ProviderID, m.Status.NodeRef.Name = name, name
		m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
		switch _, state, _ := strings.Cut(name, "-"); state {
		case "down":
			m.Status = clusterv1.MachineStatus{}
		case "stale":
			m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{Type: clusterv1.MachineUpToDateCondition, Status: metav1.ConditionFalse})
		case "hostless":
			m.Spec, m.Status = clusterv1.MachineSpec{Bootstrap: clusterv1.Bootstrap{DataSecretName: &name}}, clusterv1.MachineStatus{}
			m.Spec.InfrastructureRef.Kind = "Metal3Machine"
		}
		c.Machines = append(c.Machines, m)
	}
	return c
}

func uids(names string) (list []types.UID) {
	for name := range strings.FieldsSeq(names) {
		list = append(list, types.UID(name))
	}
	return list
}

func newAPI(t *testing.T, c *watch.Cluster) client.Client {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := clusterv1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for i := range c.Machines {
		builder = builder.WithObjects(&c.Machines[i])
	}
	return builder.Build()
}

// consenting names the machines with consent. A star follows one that is steered.
func consenting(t *testing.T, api client.Client) string {
	t.Helper()
	var machines clusterv1.MachineList
	if err := api.List(t.Context(), &machines); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, m := range machines.Items {
		if hasConsent(&m, Delete, time.Now()) {
			names = append(names, m.Name+map[bool]string{true: "*"}[isChosen(&m)])
		}
	}
	return strings.Join(names, " ")
}

func TestConsentComesJustInTime(t *testing.T) {
	old := Allowance{Named: uids("old1 old2 old3 old2-down")}
	plane := Allowance{Named: uids("cp1-stale cp2-stale")}
	for _, test := range []struct {
		name           string
		scene          scene
		plane, workers Allowance
		want           string
	}{
		{"none before the set asks", scene{2, 0, 2, "cp1 old1 old2 new1", 1}, Allowance{}, old, ""},
		{"one for an available surge machine", scene{2, 0, 1, "cp1 old1 old2 new1", 1}, Allowance{}, old, "old1*"},
		{"none for a surge machine that has failed since", scene{2, 0, 1, "cp1 old1 old2 new1-down", 1}, Allowance{}, old, ""},
		{"no more than maxUnavailable, whatever the set asks", scene{3, 1, 0, "cp1 old1 old2 old3", 1}, Allowance{}, old, "old1*"},
		{"both together", scene{3, 1, 1, "cp1 old1 old2 old3 new1", 1}, Allowance{}, old, "old1* old2*"},
		{"one that is down costs nothing", scene{2, 0, 1, "cp1 old1 old2-down new1-down", 1}, Allowance{}, old, "old2-down*"},
		{"the whole control plane, and no worker meanwhile", scene{2, 1, 1, "cp1-stale cp2-stale cp3 old1 old2", 3}, plane, old, "cp1-stale cp2-stale"},
		{"no worker until the last successor is available", scene{2, 1, 1, "cp3-down old1 old2", 1}, plane, old, ""},
		{"a sick control plane that does not change holds up nobody", scene{2, 1, 1, "cp1-down old1 old2", 1}, Allowance{}, old, "old1*"},
		{"a smaller pool", scene{1, 0, 0, "cp1 new1 new2", 1}, Allowance{}, Allowance{Others: uids("new1 new2"), Choose: 1}, "new1*"},
		{"a smaller control plane", scene{0, 0, 0, "cp1 cp2 cp3-down", 1}, Allowance{Others: uids("cp1 cp2 cp3-down"), Choose: 2}, Allowance{}, "cp2* cp3-down*"},
		{"a control plane that may roll", scene{0, 0, 0, "cp1", 1}, Allowance{Others: uids("cp1"), Choose: 1}, Allowance{}, "cp1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := test.scene.cluster()
			api := newAPI(t, c)
			r := NewRollout(api, map[string]Allowance{release.ControlPlanePool: test.plane, "md": test.workers}, nil)
			if err := r.Step(t.Context(), c, c.Pools()); err != nil {
				t.Fatal(err)
			}
			if got := consenting(t, api); got != test.want {
				t.Errorf("consent went to %q, want %q", got, test.want)
			}
		})
	}
}

func TestASurplusWorkerFreesTheHostThatTheControlPlaneWaitsFor(t *testing.T) {
	c := scene{2, 1, 0, "cp1-stale cp2-hostless old1 old2 new1", 1}.cluster()
	api := newAPI(t, c)
	synctest.Test(t, func(t *testing.T) {
		r := NewRollout(api, map[string]Allowance{release.ControlPlanePool: {Named: uids("cp1-stale")}, "md": {Named: uids("old1 old2")}}, nil)
		for _, want := range []string{"cp1-stale", "cp1-stale old1*"} {
			if err := r.Step(t.Context(), c, c.Pools()); err != nil || consenting(t, api) != want {
				t.Errorf("consent went to %q, want %q: %v", consenting(t, api), want, err)
			}
			time.Sleep(2 * claimTime)
		}
	})
}

func TestARolloutStopsAtAMachineThatThePlanDoesNotLetGo(t *testing.T) {
	for name, test := range map[string]struct {
		workers Allowance
		want    string
	}{
		"it names too few":           {Allowance{Named: uids("old1"), Others: uids("old2")}, "old2"},
		"it counts too few":          {Allowance{Others: uids("old1 old2"), Choose: 1}, "old"},
		"a machine is newer than it": {Allowance{Others: uids("old1"), Choose: 2}, "old2"},
		"it does not know the pool":  {Allowance{}, "old1, old2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := scene{2, 1, 1, "cp1 old1 old2", 1}.cluster()
			api := newAPI(t, c)
			synctest.Test(t, func(t *testing.T) {
				r := NewRollout(api, map[string]Allowance{"md": test.workers}, nil)
				if err := r.Step(t.Context(), c, c.Pools()); err != nil {
					t.Fatalf("one look was enough to stop: %v", err)
				}
				time.Sleep(2 * settleTime)
				got := fmt.Sprint(r.Step(t.Context(), c, c.Pools()))
				if !strings.Contains(got, "holds "+test.want) || !strings.Contains(got, "No machine was lost") || consenting(t, api) != "" {
					t.Errorf("got %s, and consent for %q", got, consenting(t, api))
				}
			})
		})
	}
}

func TestAControlPlaneIsHeldThoughItsObservedGenerationIsOld(t *testing.T) {
	c := scene{0, 0, 0, "cp1-stale", 1}.cluster()
	c.ControlPlane.SetGeneration(2)
	if holds := Holds(c, c.Pools()); holds != nil {
		t.Errorf("got %v before the controller has seen the spec", holds)
	}
	c.ControlPlane.Object["status"] = map[string]any{
		"observedGeneration": int64(1), "conditions": []any{map[string]any{"type": "RollingOut", "status": "True", "observedGeneration": int64(2)}},
	}
	if holds := Holds(c, c.Pools()); len(holds) != 1 || !slices.Equal(holds[0].Machines, []string{"cp1-stale"}) {
		t.Errorf("got %v", holds)
	}
}
