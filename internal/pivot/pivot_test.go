package pivot

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
)

const core = "cluster.x-k8s.io/v1beta2"

// object makes an object whose UID is its name.
func object(apiVersion, kind, name string, owners ...types.UID) *unstructured.Unstructured {
	o := Object{APIVersion: apiVersion, Kind: kind, Namespace: "ns", Name: name}.stub()
	o.SetUID(types.UID(name))
	var refs []metav1.OwnerReference
	for _, uid := range owners {
		refs = append(refs, metav1.OwnerReference{UID: uid})
	}
	o.SetOwnerReferences(refs)
	return o
}

func withLabel(o *unstructured.Unstructured, key, value string) *unstructured.Unstructured {
	o.SetLabels(map[string]string{key: value})
	return o
}

func TestSelectionAndOrder(t *testing.T) {
	all := []candidate{{object("metal3.io/v1alpha1", "BareMetalHost", "spare"), map[string]string{moveHierarchyLabel: ""}}}
	for _, o := range []*unstructured.Unstructured{
		object(core, "Machine", "machine", "set"),
		object(core, "MachineSet", "set", "c"),
		object(core, "Cluster", "c"),
		object("v1", "Secret", "bmc", "spare"),
		object("v1", "Secret", "c-ca"),
		withLabel(object("v1", "Secret", "cloud"), moveLabel, ""),
		withLabel(object("v1", "Secret", "node-file"), release.UnitLabel, release.ClusterUnit),
		// These stay.
		object("v1", "Secret", "child-of-cloud", "cloud"),
		object("v1", "Secret", "other-ca"),
		withLabel(object("v1", "Secret", "c-extra"), clusterv1.ClusterNameLabel, "c"),
		withLabel(object("v1", "Secret", "proxy"), release.UnitLabel, release.FluxUnit),
	} {
		all = append(all, candidate{Unstructured: o})
	}
	ordered, err := ownersFirst(selectObjects(all, "c"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range ordered {
		got = append(got, o.GetName())
	}
	if want := []string{"c", "spare", "set", "bmc", "c-ca", "cloud", "node-file", "machine"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOwnerCycle(t *testing.T) {
	if _, err := ownersFirst([]*unstructured.Unstructured{object("v1", "Secret", "a", "b"), object("v1", "Secret", "b", "a")}); err == nil {
		t.Error("a cycle was ordered")
	}
}

func TestOwnersAreRewritten(t *testing.T) {
	o := object(core, "Machine", "machine", "old", "stays-behind")
	o.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "capi", FieldsV1: metav1.NewFieldsV1(`{"k:{\"uid\":\"old\"}":{}}`)}})
	uids := map[types.UID]types.UID{"old": "new"}
	if got := movedOwners(o, uids); len(got) != 1 || got[0].UID != "new" {
		t.Errorf("owners: got %v", got)
	}
	if got := movedManagers(o, uids)[0].FieldsV1.GetRawString(); !strings.Contains(got, "new") {
		t.Errorf("managed fields: got %s", got)
	}
}

func apiWith(t *testing.T, objects ...client.Object) client.Client {
	t.Helper()
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, clusterv1.AddToScheme} {
		if err := add(scheme); err != nil {
			t.Fatal(err)
		}
	}
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
}

func TestAKindThatWouldStayBehindIsRefused(t *testing.T) {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c"}}
	cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: "DevCluster", Name: "c"}
	for _, kinds := range [][]movableKind{nil, {{GroupVersionKind: clusterv1.GroupVersion.WithKind("Cluster")}}} {
		_, err := takeInventory(t.Context(), apiWith(t, cluster), kinds, client.ObjectKeyFromObject(cluster))
		if err == nil || !strings.Contains(err.Error(), "would stay behind") {
			t.Errorf("got %v", err)
		}
	}
}

// storedRecord returns the saved example of format 1, edited by pairs of old and new text.
func storedRecord(t *testing.T, edits ...string) *corev1.ConfigMap {
	t.Helper()
	content, err := os.ReadFile("testdata/record-1.json")
	if err != nil {
		t.Fatal(err)
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: recordName},
		Data:       map[string]string{recordKey: strings.NewReplacer(edits...).Replace(string(content))},
	}
}

func TestReadRecord(t *testing.T) {
	record, err := ReadRecord(t.Context(), apiWith(t, storedRecord(t)))
	if err != nil || record.Phase != Copied || !slices.Equal(record.Machines(), []string{"first"}) {
		t.Errorf("got %+v, %v", record, err)
	}
	for _, edit := range [][]string{{`"format": 1`, `"format": 2`}, {"copied", "later"}, {"{", "["}} {
		if _, err := ReadRecord(t.Context(), apiWith(t, storedRecord(t, edit...))); err == nil {
			t.Errorf("a record with %s was accepted", edit[1])
		}
	}
}

// TestResumeGuards starts from a record that says the target is whole.
func TestResumeGuards(t *testing.T) {
	key := client.ObjectKey{Namespace: "sylva-system", Name: "management-cluster"}
	seenPaused := []metav1.Condition{{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue}}
	cluster := func(paused bool, annotations map[string]string) *clusterv1.Cluster {
		return &clusterv1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: annotations},
			Spec:       clusterv1.ClusterSpec{Paused: &paused},
			Status:     clusterv1.ClusterStatus{Conditions: seenPaused},
		}
	}
	machine := func() *clusterv1.Machine {
		return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: "first"}, Status: clusterv1.MachineStatus{Conditions: seenPaused}}
	}
	held := map[string]string{heldAnnotation: "true"}
	const sourceID = "5d1f0c0e-8f0b-4c55-9a53-0d6c1f4b7e21"
	for name, tc := range map[string]struct {
		sourceID     types.UID
		sourcePaused bool
		target       []client.Object
		wantErr      string
		staysPaused  bool
	}{
		"whole":            {sourceID, true, []client.Object{cluster(true, held), machine()}, "", false},
		"operator's pause": {sourceID, true, []client.Object{cluster(true, nil), machine()}, "", true},
		"copy lost":        {sourceID, true, []client.Object{cluster(true, held)}, "does not match the inventory", true},
		"source unpaused":  {sourceID, false, []client.Object{cluster(true, held), machine()}, "someone has unpaused", true},
		"another source":   {"other", true, []client.Object{cluster(true, held), machine()}, "another bootstrap cluster", true},
	} {
		t.Run(name, func(t *testing.T) {
			source := apiWith(t, cluster(tc.sourcePaused, held), machine(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: tc.sourceID}})
			target := apiWith(t, append(tc.target, storedRecord(t))...)
			_, err := Move(t.Context(), Options{Source: source, Target: target, Cluster: key})
			if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Fatalf("got %v, want %q", err, tc.wantErr)
			}
			if kept := source.Get(t.Context(), client.ObjectKeyFromObject(machine()), machine()) == nil; kept != (err != nil) {
				t.Errorf("the source's machine is kept: %t, after %v", kept, err)
			}
			var moved clusterv1.Cluster
			if err := target.Get(t.Context(), key, &moved); err != nil || (moved.Spec.Paused != nil) != tc.staysPaused {
				t.Errorf("the target's spec.paused is %v (%v)", moved.Spec.Paused, err)
			}
		})
	}
}
