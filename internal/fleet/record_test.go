package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

// stored returns a cluster's values as its history gives them back.
func stored(t *testing.T, c *render.Cluster) []plan.Applied {
	t.Helper()
	tree, err := values.Store(c.Values).Tree()
	if err != nil {
		t.Fatal(err)
	}
	return []plan.Applied{{Values: tree}}
}

func TestASecretsFileThatTheLastApplyHadIsMissed(t *testing.T) {
	const shared, own = "workload-clusters/secrets.yaml", "workload-clusters/a/secrets.yaml"
	whole := files{
		"values.yaml": dockerValues, edgeA: dockerValues,
		"secrets.yaml": "_internal: {keys: [one]}", shared: "_internal: {password: old, token: shared}", own: "_internal: {password: new}",
	}
	applied := whole.site(t)
	without := func(name string) files {
		clone := whole.with(nil)
		delete(clone, name)
		return clone
	}
	for _, tc := range []struct {
		name  string
		clone files
		want  string
	}{
		{"a whole clone", whole, ""},
		{"an edited password", whole.with(files{own: "_internal: {password: newer}"}), ""},
		{"the management cluster's", without("secrets.yaml"), "secrets.yaml"},
		{"the shared one", without(shared), shared},
		{"one that hides an old password", without(own), own},
		{"an empty one", whole.with(files{own: "# Fill this in.\n"}), own},
		{"a retired one", without(own).with(files{"coppice.yaml": "retired_secrets: [" + own + "]"}), ""},
		{"one whose values have moved", without(own).with(files{shared: "_internal: {password: new, token: shared}"}), ""},
	} {
		var missing []string
		for i, c := range tc.clone.site(t).Clusters {
			missing = append(missing, c.MissingSecrets(stored(t, applied.Clusters[i])[0].Values)...)
		}
		if got := strings.Join(missing, " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	if _, _, err := render.Load(t.Context(), whole.with(files{"coppice.yaml": "retired_secrets: [" + own + "]"}).write(t), render.Options{}); !strings.Contains(fmt.Sprint(err), "retired_secrets") {
		t.Errorf("a retired file that is in use gave %v", err)
	}
}

func TestALayerOfSecretsMayComeAndGo(t *testing.T) {
	dir, elsewhere := files{"values.yaml": dockerValues}.write(t), files{"secrets.yaml": "_internal: {key: made-up}"}.write(t)
	t.Chdir(elsewhere)
	for _, layer := range []string{"secrets.yaml", filepath.Join(elsewhere, "secrets.yaml")} {
		applied, _, err := render.Load(t.Context(), dir, render.Options{Files: []string{layer}})
		if err != nil {
			t.Fatal(err)
		}
		if blockers := missingSecrets(load(t, dir, "").Management(), stored(t, applied.Management())); blockers != nil {
			t.Errorf("-f %s: got %v", layer, blockers)
		}
	}
}

func TestALockHoldsUntilTheSiteLiftsIt(t *testing.T) {
	old := files{"values.yaml": dockerValues, "coppice.yaml": "locked: [management-cluster]"}
	for _, tc := range []struct{ settings, blockers, note string }{
		{"", "locked", "keeps the lock management-cluster"},
		{"unlocked: [management-cluster/md1]", "locked", "keeps the lock"},
		{"unlocked: [sylva-system]", "", "lifts the lock management-cluster"},
		{"{unlocked: [management-cluster], locked: [management-cluster/md0]}", "", "lifts the lock"},
		{"{unlocked: [management-cluster], locked: [management-cluster/md1]}", "locked", "lifts the lock"},
	} {
		c := offline(t, old.site(t), load(t, old.with(files{"coppice.yaml": tc.settings}).write(t), "_internal.level=3"), "").Clusters[0]
		if codes(c) != tc.blockers || !strings.Contains(fmt.Sprint(c.Notes), tc.note) {
			t.Errorf("%s: got %v and %v", tc.settings, c.Blockers, c.Notes)
		}
	}
}

func TestWhatApplyOnlyRecordsIsAChange(t *testing.T) {
	const locked = "locked: [management-cluster]"
	with := func(settings string) *render.Site {
		return files{"values.yaml": dockerValues, "coppice.yaml": settings}.site(t)
	}
	for _, tc := range []struct{ before, after, want string }{
		{locked, "unlocked: [management-cluster]", "unlocked"}, {"{}", locked, "locked"}, {"{}", "id: brest", "id"},
		{locked, locked, ""}, {locked, "{}", ""}, {"id: brest", "id: brest", ""},
	} {
		r := offline(t, with(tc.before), with(tc.after), "")
		if got := strings.Join(r.Clusters[0].Recorded, " "); got != tc.want || r.Changes() != (tc.want != "") || r.NeedsConsent() {
			t.Errorf("from %s to %s: got %+v", tc.before, tc.after, r.Clusters[0])
		}
	}
}

func TestALockThatAnotherCoversIsNotRecorded(t *testing.T) {
	site := files{"values.yaml": dockerValues, "coppice.yaml": "locked: [management-cluster, management-cluster/md0]"}.site(t)
	c := site.Management()
	records := map[string]live.Record{c.Namespace: {Cluster: c.Name, Locked: []string{"management-cluster"}, Directory: release.Hash(site.Dir)}}
	if next := nextRecord(site, c, records, locksOf(site, records)); next != nil {
		t.Errorf("a plan without changes would record %+v", next)
	}
}

func TestAnUnrelatedSiteIsToldFromAnEditedClone(t *testing.T) {
	const edited = dockerValues + "cluster_domain: other\n"
	plain := files{"values.yaml": dockerValues, edgeA: dockerValues}
	salted := plain.with(files{"secrets.yaml": "secret_salt: made-up-salt-of-the-first"})
	resalted := plain.with(files{"secrets.yaml": "secret_salt: made-up-salt-of-another"})
	named, stranger := plain.with(files{"coppice.yaml": "id: brest"}), files{"values.yaml": edited}
	for _, tc := range []struct {
		name           string
		applied, given files
		// inPlace edits the directory of the last apply. Without recorded, that left only its values.
		inPlace, recorded bool
		want              string
	}{
		{"an edited clone", plain, plain.with(files{"values.yaml": edited}), false, false, "<nil>"},
		{"a clone without a workload cluster", plain, files{"values.yaml": dockerValues}, false, false, "<nil>"},
		{"a clone without its secrets", salted, plain, false, false, "<nil>"},
		{"another site with the default names", plain, stranger, false, false, "none of its workload clusters"},
		{"that site, with an id of its own", plain, stranger.with(files{"coppice.yaml": "id: nantes"}), false, true, "write `id: the-uid`"},
		{"that site, with the id from the message", plain, stranger.with(files{"coppice.yaml": "id: the-uid"}), false, true, "<nil>"},
		{"another salt", salted, resalted, false, true, "another secret_salt"},
		{"a new salt, in place", salted, resalted, true, true, "<nil>"},
		{"other servers", files{"values.yaml": metalValues()}, files{"values.yaml": metalEdge(1)}, false, false, "none of its servers"},
		{"another id, and all else the same", named, plain.with(files{"coppice.yaml": "id: nantes"}), true, true, "the id brest"},
		{"the same id, and nothing else", named, stranger.with(files{"coppice.yaml": "id: brest"}), false, true, "<nil>"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			api := client.WithFieldOwner(fake.NewClientBuilder().WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", UID: "the-uid"}}).Build(), "test")
			applied, dir := tc.applied.site(t), tc.given.write(t)
			management := applied.Management()
			err := live.Remember(t.Context(), api, management.Namespace, stored(t, management))
			if err == nil && tc.recorded {
				err = live.KeepRecord(t.Context(), api, management.Namespace, *nextRecord(applied, management, nil, nil))
			}
			if err == nil && tc.inPlace {
				if err = os.RemoveAll(applied.Dir); err == nil {
					err, dir = os.Rename(dir, applied.Dir), applied.Dir
				}
			}
			if err != nil {
				t.Fatal(err)
			}
			var clusters []client.ObjectKey
			for _, c := range applied.Clusters {
				clusters = append(clusters, client.ObjectKey{Namespace: c.Namespace, Name: c.Name})
			}
			if err := checkSameSite(t.Context(), api, load(t, dir, ""), clusters); !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}
