package fleet

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

const nodeSecret = "cluster: {additional_files: {/etc/key: {content: made-up}}}\n"

var saltless = files{"values.yaml": dockerValues, "secrets.yaml": nodeSecret, edgeA: dockerValues, "workload-clusters/a/secrets.yaml": nodeSecret}

func nodeSecretName(t *testing.T, r *release.Release) string {
	t.Helper()
	unit, _ := r.Unit(release.ClusterUnit)
	i := slices.IndexFunc(unit.Secrets, func(s release.Secret) bool { return strings.Contains(s.Object.GetName(), "-node-") })
	if i < 0 {
		t.Fatal("the nodes have no Secret")
	}
	return unit.Secrets[i].Object.GetName()
}

// salted returns a site as a live plan has it, against a simulated API server.
func salted(t *testing.T, api client.Client, f files) *render.Site {
	t.Helper()
	site, err := withKeptSalts(t.Context(), api, f.site(t))
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func keep(t *testing.T, api client.Client, namespace, salt string) {
	t.Helper()
	if _, err := live.KeepSalt(t.Context(), api, namespace, salt); err != nil {
		t.Fatal(err)
	}
}

func TestEveryCloneNamesSecretsByTheSaltThatTheClusterKeeps(t *testing.T) {
	api := fake.NewClientBuilder().Build()
	name := func(f files) string { return nodeSecretName(t, salted(t, api, f).Clusters[1].Release) }
	pending := name(saltless)
	keep(t, api, "a", "made-up-salt-of-a")
	kept := name(saltless)
	if kept == pending {
		t.Errorf("the salt leaves the name %s", kept)
	}
	keep(t, api, "a", "a-later-salt")
	for what, f := range map[string]files{
		"another clone":                 saltless,
		"the management cluster's salt": saltless.with(files{"secrets.yaml": "secret_salt: made-up-salt-of-the-site"}),
		"the same salt in the site":     saltless.with(files{"workload-clusters/secrets.yaml": "secret_salt: made-up-salt-of-a"}),
	} {
		if got := name(f); got != kept {
			t.Errorf("%s: got %s, want %s", what, got, kept)
		}
	}
	if name(saltless.with(files{"workload-clusters/secrets.yaml": "secret_salt: made-up-salt-of-the-site"})) == kept {
		t.Error("the site's own salt does not win")
	}
}

func TestALostSaltIsTheCauseOfWhatItReplaces(t *testing.T) {
	api := fake.NewClientBuilder().Build()
	keep(t, api, "a", "made-up-salt-of-a")
	r := offline(t, salted(t, api, saltless), salted(t, fake.NewClientBuilder().Build(), saltless), "")
	if got := brief(*r.Cluster("a")); !strings.Contains(got, "md0 replace 2/0/0 secret_salt") || r.Clusters[0].Changes() {
		t.Errorf("got %s, and for the management cluster %s", got, brief(r.Clusters[0]))
	}
}

func TestASaltThatCoppiceMakesReplacesNoMachineWithoutASecret(t *testing.T) {
	long := files{"values.yaml": dockerValues + "  additional_files: {/etc/long: {content: " + strings.Repeat("text ", 4000) + "}}\n"}
	api := fake.NewClientBuilder().Build()
	keep(t, api, "sylva-system", "made-up-salt-of-the-site")
	if r := offline(t, long.site(t), salted(t, api, long), ""); r.Disrupts() {
		t.Errorf("got %s", brief(r.Clusters[0]))
	}
}

func TestABootstrapKeepsItsSaltThroughAnInterruptionAndThePivot(t *testing.T) {
	kind, management := fake.NewClientBuilder().Build(), fake.NewClientBuilder().Build()
	var names []string
	for _, holders := range [][]client.Client{{kind}, {kind, management}, {management}, {fake.NewClientBuilder().Build()}} {
		first, second, err := BootstrapSalt(saltless.site(t))(t.Context(), holders...)
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, nodeSecretName(t, first), nodeSecretName(t, second))
	}
	applied := nodeSecretName(t, salted(t, management, saltless).Management().Release)
	if got := slices.Compact(names); len(got) != 2 || got[0] != applied {
		t.Errorf("one bootstrap and then another give %v, and an apply %s", got, applied)
	}
}

func TestAPlanThatWasSavedOfflineFitsTheSaltedSite(t *testing.T) {
	api := fake.NewClientBuilder().Build()
	keep(t, api, "a", "made-up-salt-of-a")
	saved, site := offline(t, saltless.site(t), saltless.site(t), ""), salted(t, api, saltless)
	now := offline(t, site, site, "")
	if err := saved.Check(&now.Saved); err != nil {
		t.Error(err)
	}
	edited := salted(t, api, saltless.with(files{"workload-clusters/a/secrets.yaml": nodeSecret + "calico_helm_values: {}\n"}))
	if err := now.Check(&offline(t, edited, edited, "").Saved); err != nil {
		t.Errorf("an edit of nothing: %v", err)
	}
	edited = salted(t, api, saltless.with(files{"workload-clusters/a/secrets.yaml": strings.Replace(nodeSecret, "made-up", "another", 1)}))
	if err := now.Check(&offline(t, edited, edited, "").Saved); err == nil || !strings.Contains(err.Error(), "a secret has changed") {
		t.Errorf("another secret: %v", err)
	}
}
