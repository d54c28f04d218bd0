package mends_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/fleet/mends"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
)

// A phrase of each mend's reason.
const (
	lease     = "kube-vip"
	nodeName  = "name each Node"
	bonds     = "bonds"
	disks     = "formats a disk"
	image     = "OS images"
	noProxy   = "exempts"
	proxyFile = "only root"
	hidden    = "through a Secret"
	salt      = "with a salt"
	written   = "as it is written"
)

// upgrades has, for what the first release rendered, the mends of the control plane and of the pool md0.
var upgrades = map[string]map[string][]string{
	"capd-cabpk":       {"control-plane": {hidden, salt}, "md0": {hidden, salt}},
	"capd-cabpr":       {"control-plane": {hidden, salt}, "md0": {hidden, salt}},
	"capd-cabpck":      {"control-plane": {hidden, salt}, "md0": {hidden, salt}},
	"capm3-cabpk":      {"control-plane": {lease, bonds, disks, hidden, salt}, "md0": {bonds, disks, hidden, salt}},
	"capm3-cabpr":      {"control-plane": {lease, nodeName, bonds, disks, hidden, salt}, "md0": {nodeName, bonds, disks, hidden, salt}},
	"capm3-cabpck":     {"control-plane": {lease, bonds, disks, hidden, salt}, "md0": {bonds, disks, hidden, salt}},
	"capo-cabpk":       {"control-plane": {lease, noProxy, hidden, salt}, "md0": {noProxy, hidden, salt}},
	"capo-cabpr":       {"control-plane": {lease, noProxy, hidden, salt}, "md0": {nodeName, noProxy, hidden, salt}},
	"capo-cabpck":      {"control-plane": {lease, noProxy, hidden, salt}, "md0": {noProxy, hidden, salt}},
	"capm3-cabpk-more": {"control-plane": {lease, bonds, disks, image, proxyFile, hidden, written}, "md0": {bonds, disks, proxyFile, hidden, written}},
	"capo-cabpr-more":  {"control-plane": {lease, noProxy, hidden, written}, "md0": {nodeName, noProxy, hidden, written}},
	"capo-cabpck-more": {"control-plane": {lease, noProxy, proxyFile, hidden, written}, "md0": {noProxy, proxyFile, hidden, written}},
}

func TestAnUpgradeNamesEachFaultForWhichItReplacesMachines(t *testing.T) {
	for name, want := range upgrades {
		t.Run(name, func(t *testing.T) {
			now := today(t, name)
			got := mendsOf(t, planOver(t, firstRelease(t, name), now, now))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// A field that no mend accounts for is a change that the plan would not name.
func TestEveryDifferenceFromTheFirstReleaseIsAMend(t *testing.T) {
	for name := range upgrades {
		old, current := firstRelease(t, name), rollout.Pools(objectsOf(today(t, name)))
		for _, was := range rollout.Pools(old) {
			made, now := was.Content(), rollout.Find(current, was.Name).Content()
			for _, path := range made.Diff(now) {
				// A template's name only follows its content.
				if strings.HasSuffix(path, ".metadata.name") || strings.HasSuffix(path, "Template.name") {
					continue
				}
				explains := func(m plan.Mend) bool {
					return m.Applies(rollout.Fields{path: made[path]}, rollout.Fields{path: now[path]})
				}
				if !slices.ContainsFunc(mends.All(), explains) {
					t.Errorf("%s, pool %s: no mend accounts for %s:\n%s", name, was.Name, path, cmp.Diff(made[path], now[path]))
				}
			}
		}
	}
}

func TestAnEditIsNoMend(t *testing.T) {
	applied := today(t, "capo-cabpk")
	edited := today(t, "capo-cabpk", "proxies.no_proxy=.example.org")
	for _, pool := range planOver(t, objectsOf(applied), applied, edited).Pools {
		if pool.Replace == 0 || len(pool.Causes) != 1 || len(pool.Reasons) > 0 {
			t.Errorf("pool %s replaces %d machines for %v and %q, want only the edit", pool.Name, pool.Replace, pool.Causes, pool.Reasons)
		}
	}
}

func TestAnEditHidesNoMend(t *testing.T) {
	const name = "capm3-cabpr"
	planned := planOver(t, firstRelease(t, name), today(t, name), today(t, name, "ntp.servers[0]=other.example.net"))
	if diff := cmp.Diff(upgrades[name], mendsOf(t, planned)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if causes := planned.Pools[0].Causes; len(causes) != 1 || causes[0].Value != "ntp.servers" {
		t.Errorf("the causes are %v, want ntp.servers", causes)
	}
}

func TestAnInterruptedUpgradeStillNamesItsMends(t *testing.T) {
	const name = "capm3-cabpr"
	now := today(t, name)
	before := liveCluster(firstRelease(t, name), now)
	before.OldTemplates, before.Objects = before.Objects, objectsOf(now)
	if diff := cmp.Diff(upgrades[name], mendsOf(t, planOf(t, before, now))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// mendsOf returns, by pool, the phrase of each reason. It fails on a replacement with no mend, or with another reason.
func mendsOf(t *testing.T, c plan.Cluster) map[string][]string {
	t.Helper()
	found := map[string][]string{}
	for _, pool := range c.Pools {
		for _, phrase := range []string{lease, nodeName, bonds, disks, image, noProxy, proxyFile, hidden, salt, written} {
			if slices.ContainsFunc(pool.Reasons, func(reason string) bool { return strings.Contains(reason, phrase) }) {
				found[pool.Name] = append(found[pool.Name], phrase)
			}
		}
		if len(found[pool.Name]) != len(pool.Reasons) || pool.Disrupts() != (len(pool.Reasons) > 0) {
			t.Errorf("pool %s replaces %d machines because %q", pool.Name, pool.Replace, pool.Reasons)
		}
	}
	return found
}

func firstRelease(t *testing.T, name string) (objects []*unstructured.Unstructured) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "rendered", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(strings.TrimPrefix(string(content), "---\n"), "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document+"\n"), o); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, o)
	}
	return objects
}

// today renders the values of a recorded cluster.
func today(t *testing.T, name string, sets ...string) *render.Cluster {
	t.Helper()
	layers := append([]string{"common"}, strings.Split(name, "-")...)
	if slices.Contains(layers, "more") {
		layers = append(layers, "secrets")
	}
	opts := render.Options{Sets: sets}
	for _, layer := range layers {
		opts.Files = append(opts.Files, filepath.Join("testdata", "values", layer+".yaml"))
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "values.yaml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	site, _, err := render.Load(t.Context(), dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	return site.Management()
}

func objectsOf(c *render.Cluster) []*unstructured.Unstructured {
	unit, _ := c.Release.Unit(release.ClusterUnit)
	return unit.Objects
}

// liveCluster simulates a cluster whose machines were made from some objects, by an apply of some values.
func liveCluster(objects []*unstructured.Unstructured, applied *render.Cluster) *plan.Before {
	before := plan.Assume(applied.Name, applied.Namespace, []plan.Content{{Name: release.ClusterUnit, Objects: objects}}, applied.Values)
	before.Live = true
	return before
}

func planOver(t *testing.T, objects []*unstructured.Unstructured, applied, next *render.Cluster) plan.Cluster {
	t.Helper()
	return planOf(t, liveCluster(objects, applied), next)
}

func planOf(t *testing.T, before *plan.Before, c *render.Cluster) plan.Cluster {
	t.Helper()
	pair := plan.Pair{Before: before, After: &plan.After{
		Name: c.Name, Namespace: c.Namespace, Values: c.Values, Variant: c.Variant, Mends: mends.All(),
		Units: []plan.Content{{Name: release.ClusterUnit, Objects: objectsOf(c)}},
	}}
	return plan.NewFleet(pair, plan.Options{}).Cluster(pair)
}
