package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	hosts       kind = "BareMetalHost.v1alpha1.metal3.io"
	ipAddresses kind = "IPAddress.v1alpha1.ipam.metal3.io"
	ports       kind = "Port.v1alpha1.openstack.k-orc.cloud"
)

// smallSite makes a site of `coppice init` one of a control plane machine and a worker.
const smallSite = `
cluster:
  control_plane_replicas: 1
  control_plane: {rolloutStrategy: {rollingUpdate: {maxSurge: 1}}}
  machine_deployments: {md0: {replicas: 1}}
`

// withRealCRDs adds the providers' CRDs to the arguments of bootstrap, if they are beside the repository.
func withRealCRDs(args ...string) []string {
	dir := filepath.Join("..", "..", "..", "shared", "crds")
	if _, err := os.Stat(dir); err != nil || os.Getenv(longRuns) == "" {
		return args
	}
	return append([]string{"--crds", dir}, args...)
}

// TestProviders runs by default the two combinations that, with Docker and kubeadm, cover every provider.
func TestProviders(t *testing.T) {
	for _, infra := range []string{"capm3", "capo", "capd"} {
		for _, bootstrap := range []string{"cabpr", "cabpck", "cabpk"} {
			name := infra + "-" + bootstrap
			t.Run(name, func(t *testing.T) {
				if name != "capm3-cabpr" && name != "capo-cabpck" {
					skipUnlessLong(t)
				}
				site := filepath.Join(t.TempDir(), "site")
				if out, err := exec.Command(binary, "init", site, "--infra", infra, "--bootstrap", bootstrap).CombinedOutput(); err != nil {
					t.Fatalf("coppice init: %v\n%s", err, out)
				}
				l, args := newLab(t, site), []string{"-f", valuesFile(t, smallSite)}
				if infra == "capm3" {
					args = []string{"-f", valuesFile(t, smallSite+withLonghornDisks)}
					l.dirtyDisks(t, withRealCRDs(args...))
				}
				if infra == "capo" {
					args = []string{"-f", valuesFile(t, smallSite+withOpenSSH)}
				}
				requireCalmProgress(t, l.run(t, "bootstrap", withRealCRDs(args...)...))
				l.requireNothingRemade(t, 2, args)
				if infra == "capm3" {
					l.requireSparesAndAddresses(t)
					l.requireNewHostsClean(t, nil)
					l.requireSureFailuresBlocked(t, args)
					l.requireAddressHealed(t, args)
				}
				if bootstrap != "cabpk" {
					l.requireControlPlaneHeld(t, bootstrap == "cabpck", args[1])
				}
				switch infra {
				case "capm3":
					written := l.fillDisks(t)
					l.requireRollAsPlanned(t, args)
					l.requireDisksKept(t, written)
				case "capo":
					args = l.requireFailingChartStops(t, args)
					args = l.requireUnitsAroundRoll(t, args)
				default:
					l.requireRollAsPlanned(t, args)
				}
				l.requireBrokenMachinesReplaced(t, infra, args)
			})
		}
	}
}

func TestSharedProviderSites(t *testing.T) {
	for _, test := range []struct {
		site     string
		machines int
	}{
		{"sites/metal", 5},
		{"sites/openstack", 10},
		{"sylva-environments/rke2-capm3-virt", 4},
		{"sylva-environments/kubeadm-capm3-virt", 4},
		{"sylva-environments/ck8s-capm3-virt", 4},
	} {
		t.Run(filepath.Base(test.site), func(t *testing.T) {
			skipUnlessLong(t)
			l := newLab(t, sharedSite(t, test.site))
			var args []string
			if strings.HasPrefix(test.site, "sylva") {
				args = []string{"-f", sharedSite(t, "sylva-environments/fill-in.yaml")}
			}
			l.run(t, "bootstrap", withRealCRDs(args...)...)
			l.requireNothingRemade(t, test.machines, args)
			if strings.HasPrefix(test.site, "sylva") {
				l.guard(t, 0, "status")
				// These examples have no spare host, so a machine must go before its successor comes.
				const noSurge = "cluster: {control_plane: {rolloutStrategy: {rollingUpdate: {maxSurge: 0}}}, " +
					"machine_deployment_default: {machine_deployment_spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}}"
				l.requireRollAsPlanned(t, append(args, "-f", valuesFile(t, noSurge)))
			}
		})
	}
}

// requireNothingRemade checks that the pivot made no machine, disk or cloud resource twice, and left nothing to plan.
func (l *lab) requireNothingRemade(t *testing.T, machineCount int, args []string) {
	t.Helper()
	l.requirePivoted(t, machineCount)
	l.run(t, "plan", append([]string{"--detailed-exitcode", "--cluster", clusterName}, args...)...)

	management := l.api(t, clusterName)
	counts, err := l.box.Provisionings(t.Context())
	check(t, err)
	want := maps.Clone(counts)
	for key := range want {
		want[key] = 1
	}
	for _, host := range management.list(hosts) {
		key, state := "BareMetalHost/"+namespace+"/"+host.GetName(), "available"
		delete(want, key)
		if field(&host, "spec.consumerRef") != nil {
			want[key], state = 1, "provisioned"
		}
		eventually(t, fmt.Sprintf("host %s is %s", host.GetName(), state), func() bool {
			return field(management.get(hosts, host.GetName()), "status.provisioning.state") == state
		})
		if pause, paused := host.GetAnnotations()["baremetalhost.metal3.io/paused"]; paused {
			t.Errorf("host %s is paused by %s", host.GetName(), pause)
		}
	}
	for _, port := range management.list(ports) {
		want["Port/"+namespace+"/"+port.GetName()] = 1
	}
	if !maps.Equal(counts, want) {
		t.Errorf("provisioned %v, want %v", counts, want)
	}
}

func (l *lab) requireSparesAndAddresses(t *testing.T) {
	t.Helper()
	management := l.api(t, clusterName)
	if got := management.names(hosts); len(got) != 4 {
		t.Errorf("the management cluster has the hosts %v, want two in use and two spares", got)
	}
	if got := management.names(ipAddresses); len(got) != 2 {
		t.Errorf("the management cluster has the addresses %v, want one for each machine", got)
	}
}

// requireControlPlaneHeld applies an edit of every template with a planner that sees nothing, and then takes it back.
func (l *lab) requireControlPlaneHeld(t *testing.T, canonical bool, small string) {
	t.Helper()
	l.unguard(t)
	s := l.standing(t)
	nodes := func() []string { return s.api.names("Node.v1.") }
	members := nodes()
	err := l.applyBlind(t, small, valuesFile(t, "{ntp: {enabled: true, servers: [blind.example.net]}}"))
	if canonical {
		// Its update is refused, since a refusal of its Machine would come after the member has gone.
		s.requireNoneGone(t)
		contains(t, fmt.Sprint(err), "refuses to update CK8sControlPlane/")
		const plane kind = "CK8sControlPlane.v1beta2.controlplane.cluster.x-k8s.io"
		for _, edit := range []string{`"version": "v1.34.9"`, `"rolloutAfter": "2020-01-01T00:00:00Z"`, `"replicas": 0`, `"machineTemplate": {"infrastructureTemplate": {"name": "other"}}`} {
			contains(t, fmt.Sprint(s.api.kubectl(plane, controlPlane, `{"spec": {`+edit+`}}`)), "refuses to update", "--update")
		}
		check(t, s.api.as(controller).Delete(t.Context(), machines.named(s.api.poolMachines("control-plane")[0]), client.DryRunAll))
		s.seen = len(l.requests(t, clusterName))
	} else {
		s.requireHeld(t, "control-plane", "md0")
	}
	contains(t, fmt.Sprint(err), "No machine was lost")
	if host := s.api.list(hosts); len(host) > 0 {
		inUse := host[slices.IndexFunc(host, func(h unstructured.Unstructured) bool { return field(&h, "spec.consumerRef") != nil })]
		contains(t, fmt.Sprint(s.api.Delete(t.Context(), &inUse)), "refuses to delete BareMetalHost/")
	}
	s.requireMended(t, "-f", small)
	equal(t, "the members that were lost", less(members, nodes()), nil)
}

// requireRollAsPlanned makes an edit that reaches every machine, and holds the plan to what the control planes then do.
func (l *lab) requireRollAsPlanned(t *testing.T, args []string) {
	t.Helper()
	args = slices.Concat(args, []string{"-f", valuesFile(t, "ntp: {enabled: true, servers: [ntp.example.net]}")})
	management := l.api(t, clusterName)
	before, seen := management.names(machines), len(l.writes(t, clusterName, "machines"))

	planned := l.plannedReplacements(t, args)
	l.run(t, "apply", append([]string{"--allow-replace"}, args...)...)

	after, ever := management.names(machines), map[string]bool{}
	for _, w := range l.writes(t, clusterName, "machines")[seen:] {
		ever[w.name] = true
	}
	kept := slices.ContainsFunc(after, func(name string) bool { return slices.Contains(before, name) })
	if planned != len(before) || len(after) != len(before) || len(ever) != 2*len(before) || kept {
		t.Errorf("the plan replaces %d machines\nbefore: %v\nafter:  %v\never:   %v", planned, before, after, slices.Sorted(maps.Keys(ever)))
	}
	l.requireNoConsent(t)
	if left := l.plannedReplacements(t, args); left != 0 {
		t.Errorf("a further plan replaces %d machines", left)
	}
}

func (l *lab) plannedReplacements(t *testing.T, args []string) int {
	t.Helper()
	output := l.run(t, "plan", append([]string{"-o", "json"}, args...)...)
	var plan struct {
		Summary struct{ MachinesReplaced int }
	}
	// Warnings come first.
	check(t, json.NewDecoder(strings.NewReader(output[max(0, strings.Index(output, "{\n")):])).Decode(&plan))
	return plan.Summary.MachinesReplaced
}
