package sylva

import (
	"strings"
	"testing"

	"coppice.dev/coppice/internal/values"
)

func TestKnows(t *testing.T) {
	for path, want := range map[string]bool{
		"keycloak":        true,
		"units.rancher":   true,
		"units.monitorig": false,
		"cluster.machine_deployments.md0.capo.failure_domain": true,
		"cluster.machine_deployments.md0.capo.failure":        false,
		"cluster.name.below":                                  false,
	} {
		if got := Knows(strings.Split(path, ".")...); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

func TestIgnoreStillFindsMisspeltKeys(t *testing.T) {
	var problems values.Problems
	n := values.Parse(values.Source{Name: "v"}, []byte("folder: a\nnetworks: {any: {dhcp: true}}"), &problems)
	Ignore(values.Path{"cluster", "capv"}, n, &problems)
	all := problems.All()
	if len(all) != 2 || !all[0].Warning || all[1].Hint != "Did you mean dhcp4?" {
		t.Errorf("got %v", all)
	}
}
