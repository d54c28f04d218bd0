package fleet

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/report"
)

func TestAProviderThatIsNotAppliedReachesNothing(t *testing.T) {
	dir := files{"values.yaml": dockerValues, "workload-clusters/edge/values.yaml": dockerValues, "coppice.yaml": "locked: [edge]"}.write(t)
	if r := offline(t, load(t, dir, ""), load(t, dir, "units.cabpk.version=v1.14.9"), "edge"); r.Changes() || r.Summary.Blockers > 0 {
		t.Errorf("got %+v", r.Summary)
	}
}

func TestASuspensionInTheValues(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	const suspend = "units.capd.kustomization_spec.suspend=true "
	for sets, want := range map[string]string{
		suspend:                          "",
		suspend + "cluster_domain=other": "paused",
		suspend + "cluster.control_plane_replicas=5":                        "paused",
		"units.calico.kustomization_spec.suspend=true cluster_domain=other": "",
	} {
		if c := offline(t, load(t, dir, ""), load(t, dir, sets), "").Clusters[0]; codes(c) != want || !strings.Contains(fmt.Sprint(c.Notes), "suspended in the values") {
			t.Errorf("%s: got %v and %v, want %q", sets, c.Blockers, c.Notes, want)
		}
	}
}

func TestAnUnfinishedApplyIsAChange(t *testing.T) {
	c := load(t, files{"values.yaml": dockerValues}.write(t), "").Management()
	before, _, err := assume(c)
	if err != nil {
		t.Fatal(err)
	}
	pair := plan.Pair{Before: before, After: afterOf(c)}
	before.Pruned, before.Unfinished, pair.After.Units = nil, []string{"cluster"}, before.Units
	if got := plan.NewFleet(pair, plan.Options{}).Cluster(pair); len(got.Units) != 1 || !strings.Contains(fmt.Sprint(got.Notes), "unfinished") {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkloadClusterCannotTakeANamespaceInUse(t *testing.T) {
	for name, want := range map[string]string{"edge": "", "default": "namespace", "flux-system": "namespace", "cert-manager": "namespace", "capi-system": "namespace"} {
		site := load(t, files{"values.yaml": dockerValues, "workload-clusters/" + name + "/values.yaml": dockerValues}.write(t), "")
		r, err := Fresh(t.Context(), Options{Site: site})
		if err != nil {
			t.Fatal(err)
		}
		if got := codes(*r.Cluster(name)); got != want {
			t.Errorf("%s: got blockers %q", name, got)
		}
	}
}

func TestDeleteTakesNoOtherCluster(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := clusterv1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	cluster := func(namespace, name string) client.Object {
		return &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(cluster("alone", "edge"), cluster("shared", "edge"), cluster("shared", "other")).Build()
	site := load(t, files{"values.yaml": dockerValues}.write(t), "")
	for namespace, want := range map[string]string{"alone": "<nil>", "shared": "the Cluster other", "cert-manager": "the unit cert-manager"} {
		if err := checkAlone(t.Context(), api, site, client.ObjectKey{Namespace: namespace, Name: "edge"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", namespace, err, want)
		}
	}
}

func TestAnInheritedImageIsBlamedAsItIsWritten(t *testing.T) {
	before, rest, _ := strings.Cut(metalValues(), "os_images:")
	_, after, _ := strings.Cut(rest, "\ncluster:")
	dir := files{"values.yaml": metalValues(), "workload-clusters/edge/values.yaml": before + "cluster:" + after}.write(t)
	r := offline(t, load(t, dir, ""), load(t, dir, "os_images.image.sha256="+strings.Repeat("b", 64)), "")
	if got := brief(*r.Cluster("edge")); !strings.HasPrefix(got, "control-plane replace 3/0/0 os_images.image.sha256;") {
		t.Errorf("got %s", got)
	}
}

func TestARenamedDirectoryDoesNotTakeTheSameServersAgain(t *testing.T) {
	site := func(name string) *render.Site {
		edge := strings.NewReplacer("203.0.113.", "203.0.113.1", "52:54:00:00:00", "52:54:00:00:01", "192.0.2.", "198.51.100.").Replace(metalValues())
		return load(t, files{"values.yaml": metalValues(), "workload-clusters/" + name + "/values.yaml": edge}.write(t), "")
	}
	r := offline(t, site("old"), site("new"), "")
	if got := codes(*r.Cluster("new")); got != "host-in-use" || len(r.Clusters[0].Blockers) > 0 {
		t.Errorf("got %+v", r.Clusters)
	}
}

func TestAValueThatBecomesASecretIsHiddenOnBothSides(t *testing.T) {
	const file = "additional_files: {/etc/token: {content: marker}}"
	before := load(t, files{"values.yaml": dockerValues + "  " + file}.write(t), "")
	after := load(t, files{"values.yaml": dockerValues, "secrets.yaml": "cluster: {" + file + "}"}.write(t), "")
	r, err := Offline(t.Context(), before, Options{Site: after, Diff: true})
	if err != nil {
		t.Fatal(err)
	}
	if text := report.Text(&r.Plan); strings.Contains(text, "marker") || !strings.Contains(text, "content: (secret)") {
		t.Errorf("got %s", text)
	}
}
