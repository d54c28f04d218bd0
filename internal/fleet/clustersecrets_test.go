package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHostTakesTheUsersSecretsAlong(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	own := onHost(5, "bmh_spec.bmc.credentialsName=mine")
	for name, tc := range map[string]struct{ host, others, want string }{
		"coppice's own":      {"", "", "[]"},
		"its account":        {own, "", "[Secret sylva-system/mine]"},
		"its network":        {onHost(5, "bmh_spec.preprovisioningNetworkDataName=net"), "", "[Secret sylva-system/net]"},
		"one that is shared": {own, onHost(4, "bmh_spec.bmc.credentialsName=mine"), "[]"},
	} {
		r := offline(t, load(t, dir, tc.host+tc.others), load(t, dir, tc.others+" cluster.baremetal_hosts.host5=null"), "")
		if got := fmt.Sprint(r.Grave()); !r.Changes() || got != tc.want {
			t.Errorf("%s: consent is asked for %s, want %s", name, got, tc.want)
		}
	}
}

func TestAClaimMayGoWithAHostOrAUnit(t *testing.T) {
	for _, tc := range []struct{ owner, edit, consent string }{
		{"kind: Kustomization, name: b", "units.b.enabled=false", "[PersistentVolumeClaim sylva-system/data]"},
		{"apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, name: host5", "cluster.baremetal_hosts.host5=null", "[PersistentVolumeClaim sylva-system/data]"},
		{"kind: Machine, name: any", "cluster.machine_deployments.md0.replicas=0", "[]"},
	} {
		claim := "c: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: sylva-system, ownerReferences: [{uid: a, " + tc.owner + "}]}}"
		policy := "p: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a, namespace: app}}"
		dir := files{"values.yaml": metalValues() + "units:\n" + unit("a", claim) + unit("b", policy)}.write(t)
		if r := offline(t, load(t, dir, ""), load(t, dir, tc.edit), ""); !hasDoubt(r) || fmt.Sprint(r.Grave()) != tc.consent {
			t.Errorf("%s: consent is asked for %v, and the limits are %v", tc.edit, r.Grave(), r.Clusters[0].Limits)
		}
	}
}

func TestAHostTakesAlongWhatAnotherClustersPatchGivesIt(t *testing.T) {
	const patch = `runs_on: management, kustomization_spec: {patches: [{target: {kind: PersistentVolumeClaim}, patch: "- {op: add, path: /metadata/ownerReferences, ` +
		`value: [{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, name: host5, uid: a}]}"}]}, enabled`
	claim := strings.Replace(unit("a", "c: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: sylva-system}}"), "enabled", patch, 1)
	dir := files{
		"values.yaml":                        metalValues() + "units: {capd: {enabled: true}}\n",
		"workload-clusters/edge/values.yaml": plainCluster + "units:\n" + claim,
	}.write(t)
	r := offline(t, load(t, dir, ""), load(t, dir, "cluster.baremetal_hosts.host5=null"), "")
	if got := fmt.Sprint(r.Grave()); got != "[PersistentVolumeClaim sylva-system/data]" {
		t.Errorf("consent is asked for %s", got)
	}
}

func TestASecretStaysWhileAHostNamesIt(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	for name, stays := range map[string]bool{"host5-bmc": true, "another": false} {
		cluster := offline(t, load(t, dir, ""), load(t, dir, onHost(5, "bmh_spec.bmc.credentialsName="+name)), "").Clusters[0].Units[0]
		if kept, pruned := fmt.Sprint(cluster.Kept), fmt.Sprint(cluster.Pruned); strings.Contains(kept, "host5-bmc") != stays || strings.Contains(pruned, "host5-bmc") == stays {
			t.Errorf("the host names %s: %s is kept, and %s goes", name, kept, pruned)
		}
	}
}

func TestTheUnitClusterMayWriteOverASecretThatItOnlyNamed(t *testing.T) {
	const (
		cloud = `clouds_yaml: {clouds: {capo_cloud: {auth: {auth_url: "https://cloud.example.net/v3", application_credential_id: id, application_credential_secret: made-up}}}}`
		site  = `
cluster_virtual_ip: 192.0.2.2
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capo}
  capo: {image_name: node, flavor_name: large, network_id: 5f1c0d6e-0000-4000-8000-000000000001, ` + cloud + `}
  machine_deployments:
    md0: {replicas: 1, capo: {identity_ref_secret: {name: mine, %s}}}
`
	)
	side := func(more string) files { return files{"values.yaml": fmt.Sprintf(site, more)} }
	if r := offline(t, side("").site(t), side(cloud).site(t), ""); !hasDoubt(r) {
		t.Errorf("got %+v", r.Clusters[0])
	}
	pool := func(name string) files {
		return files{"values.yaml": side("")["values.yaml"] + "    md1: {replicas: 1, capo: {identity_ref_secret: {name: '" + name + "', " + cloud + "}}}\n"}
	}
	for name, want := range map[string]string{"": "false []", "chosen": "true []", "management-cluster-ca": "true [Secret sylva-system/management-cluster-ca]"} {
		r := offline(t, side("").site(t), pool(name).site(t), "")
		if got := fmt.Sprint(hasDoubt(r), r.Grave()); got != want {
			t.Errorf("a new pool with the Secret %q: the doubt and the consent are %s, want %s", name, got, want)
		}
	}
}

func TestANewHostCannotWriteOverTheSecretOfAUnit(t *testing.T) {
	secret := func(namespace, name string) string {
		return unit("a", "s: {apiVersion: v1, kind: Secret, metadata: {name: "+name+", namespace: "+namespace+"}, stringData: {password: mine}}")
	}
	const without = "cluster.baremetal_hosts.host5=null"
	for _, tc := range []struct{ name, units, edge, words string }{
		{"its own cluster's", secret("sylva-system", "host5-bmc"), "", "Secret sylva-system/host5-bmc is also written by unit a"},
		{"another cluster's", "", strings.Replace(secret("sylva-system", "host5-bmc"), "enabled", "runs_on: management, enabled", 1), "is also written by unit a of "},
		{"another name", secret("sylva-system", "other"), "", ""},
	} {
		dir := files{"values.yaml": metalValues() + "units:\n  capd: {enabled: true}\n" + tc.units, "workload-clusters/edge/values.yaml": plainCluster + "units:\n  kyverno: {enabled: false}\n" + tc.edge}.write(t)
		said := fmt.Sprint(offline(t, load(t, dir, without), load(t, dir, ""), "").Clusters[0].Blockers)
		if strings.Contains(said, "contested") != (tc.words != "") || !strings.Contains(said, tc.words) {
			t.Errorf("%s: got the blockers %s, want %q", tc.name, said, tc.words)
		}
	}
}
