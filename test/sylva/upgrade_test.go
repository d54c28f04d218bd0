package sylva

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/plan"
)

func TestTheChartsRefusalOfAnEditIsABlocker(t *testing.T) {
	site := withWorkload(t)
	args := []string{"plan", site, "--from", site, "--catalog", checkout(t, latest), "-o", "json"}
	for edit, want := range map[string]string{
		"--set cluster_domain=new.example.net":                "The update of cluster domain is not supported",
		"--cluster w1 --set cluster_virtual_ip=192.0.2.4":     "cluster_virtual_ip can't be changed once deployed",
		"--cluster w1 --set cluster.control_plane_replicas=1": "current mode is HA",
	} {
		var out, errs bytes.Buffer
		status := cli.Run(t.Context(), append(args, strings.Fields(edit)...), cli.Streams{Out: &out, Err: &errs})
		var p plan.Plan
		if err := json.Unmarshal(out.Bytes(), &p); err != nil {
			t.Fatalf("%s: %v\n%s", edit, err, &errs)
		}
		if blockers := fmt.Sprint(p.Clusters[0].Blockers); status != 1 || p.Disrupts() || !strings.Contains(blockers, want) {
			t.Errorf("%s exits %d, with %+v", edit, status, p)
		}
	}
}

func TestAWiderAddressPoolReplacesNoMachine(t *testing.T) {
	site := withWorkload(t)
	for _, cluster := range []string{"management-cluster", "w1"} {
		p := planOf(t, site, "--from", site, "--catalog", checkout(t, latest), "--cluster", cluster,
			"--set", "metallb.l2_lbs.address_pools.services.addresses={192.0.2.200-192.0.2.220}")
		if expect(t, latest, p.Clusters[0], untouched); !p.Changes() || strings.Contains(fmt.Sprint(p.Clusters[0].Notes), "pause") {
			t.Errorf("%s has %+v", cluster, p.Clusters[0])
		}
	}
}

func TestAProviderUnderAnotherNameIsUnknown(t *testing.T) {
	site := withWorkload(t)
	fork := write(t, site+"/../fork.yaml", `
source_templates:
  fork: {kind: GitRepository, spec: {url: "https://git.example.net/fork.git", ref: {tag: v2}}}
units:
  rke2:
    enabled: true
    info: {description: a fork}
    unit_templates: []
    repo: fork
    kustomization_spec: {path: ./kustomize-units/cabpr, wait: true}
`)
	if p := planOf(t, site, "--from", site, "--catalog", checkout(t, latest), "-f", fork); p.Summary.MachinesUnknown != 6 {
		t.Errorf("got %+v", p.Summary)
	}
}
