package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestTwoUnitsCannotShareAHelmReleaseOrAKustomization(t *testing.T) {
	installing := func(unit, settings, namespace string) string {
		return "  " + unit + ": {" + settings + strings.Replace(chart, "{chart: {spec", "{releaseName: db, targetNamespace: "+namespace+", chart: {spec", 1) + "}\n"
	}
	applying := func(namespace, name string) string {
		return unit("b", "k: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: "+name+", namespace: "+namespace+"}, spec: {prune: true}},")
	}
	db, data := installing("a", "", "db"), unit("a", volumeClaim)
	for _, tc := range []struct{ name, before, management, edge, words string }{
		{"a copied chart", db, db + installing("b", "", "db"), "", "Helm release db/db is written by unit a, unit b"},
		{"the same name in another namespace", db, db + installing("b", "", "other"), "", ""},
		{"the same name on another cluster", db, db, installing("b", "", "db"), ""},
		{"a workload cluster's chart on the management cluster", db, db, installing("b", "runs_on: management, ", "db"), "unit b, unit a of "},
		{"a unit's Kustomization", data, data + applying("sylva-system", "a"), "", "Kustomization sylva-system/a is written by unit a, unit b"},
		{"a unit named after a Kustomization", applying("sylva-system", "a"), data + applying("sylva-system", "a"), "", "unit a, unit b"},
		{"the Kustomization of a workload cluster's machines", "", applying("edge", "cluster"), "", "unit b, unit cluster of "},
		{"a Kustomization of its own", data, data + applying("sylva-system", "other"), "", ""},
	} {
		r := offline(t, load(t, siteOf(t, tc.before, "", ""), ""), load(t, siteOf(t, tc.management, tc.edge, ""), ""), "")
		said := fmt.Sprint(r.Clusters[0].Blockers, r.Clusters[1].Blockers)
		if strings.Contains(said, "contested") != (tc.words != "") || !strings.Contains(said, tc.words) {
			t.Errorf("%s: got the blockers %s, want %q", tc.name, said, tc.words)
		}
	}
}
