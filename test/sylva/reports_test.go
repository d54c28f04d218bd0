package sylva

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/plan"
)

const latest = "fd968edcf"

// withWorkload writes a site on Docker and RKE2 with one workload cluster.
func withWorkload(t *testing.T) string {
	t.Helper()
	const rke2 = "cluster: {capi_providers: {bootstrap_provider: cabpr}}\n"
	site := t.TempDir()
	if err := os.MkdirAll(filepath.Join(site, "workload-clusters", "w1"), 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(site, "values.yaml"), rke2+"cluster_virtual_ip: 192.0.2.2\n")
	write(t, filepath.Join(site, "workload-clusters", "w1", "values.yaml"), rke2+"cluster_virtual_ip: 192.0.2.3\n")
	return site
}

func TestANewProviderIsUnknownAndLeavesClustersPaused(t *testing.T) {
	site, old, next := withWorkload(t), checkout(t, latest), checkout(t, latest)
	path := filepath.Join(next, "kustomize-units/cabpr/kustomization.yaml")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, strings.ReplaceAll(string(content), "v0.15.1", "v0.16.0"))
	facts := write(t, filepath.Join(t.TempDir(), "facts.yaml"), installed)
	p := planOf(t, site, "--catalog", next, "--from-catalog", old, "--facts", facts)
	for _, c := range p.Clusters {
		if expect(t, latest, c, "0 replaced, 3 unknown, for []"); !strings.Contains(fmt.Sprint(c.Notes), "it is left paused") {
			t.Errorf("the notes of %s are %v", c.Name, c.Notes)
		}
	}
}

func TestAnotherRevisionInTheValuesIsUnknown(t *testing.T) {
	site := withWorkload(t)
	p := planOf(t, site, "--from", site, "--catalog", checkout(t, latest), "--set", "source_templates.sylva-core.spec.ref.commit=another")
	if p.Summary.MachinesUnknown != 6 {
		t.Errorf("got %+v", p.Summary)
	}
}

const bareMetal = `
cluster_virtual_ip: 192.0.2.2
cluster:
  capi_providers: {infra_provider: capm3, bootstrap_provider: cabpr}
  capm3:
    os_image_selector: {os: ubuntu}
    dns_servers: [192.0.2.53]
    networks:
      primary: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, start: 192.0.2.10, end: 192.0.2.29, interface: eth0}
  control_plane:
    capm3: {hostSelector: {matchLabels: {cluster-role: control-plane}}}
    network_interfaces: {eth0: {type: phy}}
  machine_deployment_default:
    network_interfaces: {eth0: {type: phy}}
  baremetal_host_default:
    credentials: {username: admin, password: a-password}
`

func TestThreeBareMetalPoolsLoseAMachineEach(t *testing.T) {
	catalog, site := checkout(t, latest), t.TempDir()
	pools, hosts := "", ""
	for i := range 3 {
		pools += fmt.Sprintf("    md%d: {replicas: 2, capm3: {hostSelector: {matchLabels: {cluster-role: md%[1]d}}}}\n", i)
	}
	for i, role := range strings.Fields("control-plane control-plane control-plane md0 md0 md1 md1 md2 md2") {
		hosts += fmt.Sprintf("    host%d: {bmh_metadata: {labels: {cluster-role: %s}}, bmh_spec: {bootMACAddress: '52:54:00:00:00:0%[1]d', bmc: {address: 'redfish-virtualmedia://203.0.113.%[1]d/1'}}}\n",
			i, role)
	}
	write(t, filepath.Join(site, "values.yaml"), bareMetal+"  machine_deployments:\n"+pools+"  baremetal_hosts:\n"+hosts)
	out, _ := coppice(t, "plan", site, "--from", site, "--catalog", catalog, "--set", "cluster.machine_deployment_default.kubelet_extra_args.v=2")
	if !strings.HasPrefix(out, "6 machines will be replaced") || !strings.Contains(out, "up to 3 machines are down together") {
		t.Errorf("got:\n%s", out)
	}
}

func TestRemovedUnits(t *testing.T) {
	site := withWorkload(t)
	args := []string{site, "--from", site, "--catalog", checkout(t, latest)}
	p := planOf(t, append(args, "--set", "units.flux-webui.enabled=false,units.flux-webui.kustomization_spec.prune=false")...)
	if notes := fmt.Sprint(p.Clusters[0].Notes); !regexp.MustCompile(`prune .*flux-webui.*two steps`).MatchString(notes) {
		t.Errorf("the notes are %s", notes)
	}
	p = planOf(t, append(args, "--cluster", "w1", "--set", "units_override_enabled={root-dependency}")...)
	if pool := p.Clusters[0].Pools[0]; pool.Action != plan.Delete || pool.Delete != 3 {
		t.Errorf("without its unit cluster, a workload cluster has %+v", pool)
	}
}

func TestOneMistakeIsOneMessage(t *testing.T) {
	args := []string{"lint", shared(t, "sites/metal"), "--catalog", checkout(t, latest), "-f"}
	for text, want := range map[string]string{
		"cluster:\n  capm3:\n    networks:\n      primary:\n        interface: far-too-long-for-linux\n": `wrong.yaml:5:9: cluster.capm3.networks.primary.interface, which is "far-too-long-for-linux", .*15`,
		"units:\n  monitorig: {enabled: false}\n":                                                        `wrong.yaml:2:\d+: .*monitorig(.*\n)+.*Did you mean monitoring\?`,
	} {
		var out bytes.Buffer
		status := cli.Run(t.Context(), append(args, write(t, filepath.Join(t.TempDir(), "wrong.yaml"), text)), cli.Streams{Out: &out, Err: &out})
		if status != 1 || !regexp.MustCompile(want).Match(out.Bytes()) || strings.Count(out.String(), "wrong.yaml:") != 1 {
			t.Errorf("lint exits %d, and says:\n%s", status, &out)
		}
	}
}
