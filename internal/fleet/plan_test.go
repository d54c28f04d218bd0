package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
)

const dockerValues = `
proxies: {https_proxy: "http://proxy.example.net:3128", no_proxy: ".a.example,.b.example"}
ntp: {servers: [ntp.example.net]}
_internal: {level: 2}
cluster:
  k8s_version: v1.34.3
  machine_deployments:
    md0: {replicas: 2}
    md1:
      replicas: 4
      kubelet_extra_args: {v: "{{ .Values._internal.level }}"}
`

// files is a site: the content of each file, by its path.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// load renders a site with settings separated by spaces.
func load(t testing.TB, dir, sets string) *render.Site {
	t.Helper()
	site, _, err := render.Load(t.Context(), dir, render.Options{Sets: strings.Fields(sets)})
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func offline(t testing.TB, from, to *render.Site, cluster string) *Result {
	t.Helper()
	r, err := Offline(t.Context(), from, Options{Site: to, Clusters: strings.Fields(cluster), Basis: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// brief writes the pools that change: name, action, then replaced/created/deleted and the causes.
func brief(c plan.Cluster) string {
	var pools []string
	for _, p := range c.Pools {
		if p.Action == plan.None {
			continue
		}
		text := fmt.Sprintf("%s %s %d/%d/%d", p.Name, p.Action, p.Replace, p.Create, p.Delete)
		for _, cause := range p.Causes {
			text += " " + cause.Value
		}
		pools = append(pools, text)
	}
	return strings.Join(pools, "; ")
}

func codes(c plan.Cluster) string {
	var list []string
	for _, b := range c.Blockers {
		list = append(list, b.Code)
	}
	return strings.Join(slices.Compact(list), " ")
}

func everyPool(causes string) string {
	return fmt.Sprintf("control-plane replace 3/0/0 %[1]s; md0 replace 2/0/0 %[1]s; md1 replace 4/0/0 %[1]s", causes)
}

func TestActionsAndCauses(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	const md0, md1 = "cluster.machine_deployments.md0", "cluster.machine_deployments.md1"
	for _, tc := range []struct{ name, before, after, want string }{
		{"nothing", "", "", ""},
		{"the order of no_proxy", "", `proxies.no_proxy=.b.example\,.a.example\,localhost`, ""},
		{"NTP servers while it is off", "", "ntp.servers={other.example.net}", ""},
		{"the domain", "", "cluster_domain=other", everyPool("cluster_domain")},
		{"the domain with no proxy", "proxies=null", "proxies=null cluster_domain=other", ""},
		{"a harmless edit beside a guilty one", "", "cluster_domain=other cluster.nodeDeletionTimeout=5m ntp.servers={b} units.calico.labels.a=b", everyPool("cluster_domain")},
		{"edits that only matter together", "proxies.https_proxy= ntp.servers=null", "proxies.https_proxy= ntp.enabled=true ntp.servers={b}", everyPool("ntp.enabled ntp.servers")},
		{"an edit that another one hides", "ntp.enabled=true", "ntp.enabled=false ntp.servers={b}", everyPool("ntp.enabled")},
		{"two edits with one effect", "", `proxies.no_proxy=.a.example\,.b.example\,c no_proxy_additional.c=true`, everyPool("no_proxy_additional.c proxies.no_proxy")},
		{"two edits that cancel out", "", `proxies.no_proxy=.a.example no_proxy_additional.\.b\.example=true`, ""},
		{"a value that a template reads", "", "_internal.level=3", "md1 replace 4/0/0 _internal.level"},
		{"a harmless template with its input", "", `_internal.a=x ` + md0 + `.metadata.labels.a=\{{.Values._internal.a}} cluster_domain=other`, everyPool("cluster_domain")},
		{"a default that is removed", "", "cluster.kubelet_extra_args.max-pods=null", everyPool("cluster.kubelet_extra_args.max-pods")},
		{"a default that is written out", "", "cluster.kubelet_extra_args.max-pods=210", ""},
		{"an edit for each pool", "", "cluster.etcd.a=b " + md0 + ".capd.image_name=x", "control-plane replace 3/0/0 cluster.etcd.a; md0 replace 2/0/0 " + md0 + ".capd.image_name"},
		{"labels", "", md0 + ".metadata.labels.a=b", "md0 update 0/0/0"},
		{"a timeout", "", "cluster.nodeDeletionTimeout=5m", "control-plane update 0/0/0; md0 update 0/0/0; md1 update 0/0/0"},
		{"growing", "", "cluster.control_plane_replicas=5", "control-plane scale 0/2/0"},
		{"shrinking", "", md1 + ".replicas=1", "md1 scale 0/0/3 " + md1 + ".replicas"},
		{"growing while replaced", "", md1 + ".replicas=5 _internal.level=3", "md1 replace 4/1/0 _internal.level"},
		{"shrinking while replaced", "", md1 + ".replicas=1 _internal.level=3", "md1 replace 1/0/3 _internal.level"},
		{"a new pool", "", "cluster.machine_deployments.md2.replicas=1", "md2 create 0/1/0"},
		{"a removed pool", "", md0 + "=null", "md0 delete 0/0/2 " + md0 + ".replicas"},
		{"a pool with no machine", md1 + ".replicas=0", md1 + ".replicas=0 _internal.level=3", "md1 update 0/0/0"},
		{"OnDelete", md1 + ".machine_deployment_spec.strategy.type=OnDelete", md1 + ".machine_deployment_spec.strategy.type=OnDelete _internal.level=3", "md1 update 0/0/0"},
		{"a new provider", "", "units.capd.version=v1.14.9", "control-plane unknown 0/0/0 units.capd.version; md0 unknown 0/0/0 units.capd.version; md1 unknown 0/0/0 units.capd.version"},
		{"a provider's settings", "", "units.cabpk.providers.BootstrapProvider.env.A=b", "control-plane unknown 0/0/0; md0 unknown 0/0/0; md1 unknown 0/0/0"},
		{"a provider that no pool uses", "units.cabpr.enabled=true", "units.cabpr.enabled=true units.cabpr.version=v0.26.0", ""},
		{"only the controllers' proxy", "", "cluster_virtual_ip=192.0.2.7", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := offline(t, load(t, dir, tc.before), load(t, dir, tc.after), "").Clusters[0]
			if got := brief(c); got != tc.want || len(c.Blockers) > 0 {
				t.Errorf("got  %s %v\nwant %s", got, c.Blockers, tc.want)
			}
		})
	}
}

func TestBlockers(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	const surge, strategy = "cluster.control_plane.rolloutStrategy.rollingUpdate.maxSurge=", "cluster.machine_deployments.md0.machine_deployment_spec.strategy."
	for sets, want := range map[string]string{
		"cluster.k8s_version=v1.35.0":                  "",
		"cluster.k8s_version=v1.36.0":                  "version-skip",
		"cluster.k8s_version=v1.34.2":                  "version-downgrade",
		"cluster.name=other":                           "cluster-name",
		"cluster.cluster_pods_cidrs={10.1.0.0/16}":     "network-ranges",
		"cluster.cluster_services_cidrs={10.1.0.0/16}": "network-ranges",
		"cluster.capi_providers.bootstrap_provider=cabpr cluster.k8s_version=v1.34.3+rke2r1": "provider",
		"cluster.control_plane_replicas=4":                                                   "replicas",
		surge + "0":                                                                          "",
		surge + "2":                                                                          "rollout-strategy",
		surge + "0 cluster.control_plane_replicas=1":                                         "rollout-strategy",
		"cluster.control_plane.rolloutStrategy.type=Recreate":                                "rollout-strategy",
		strategy + "type=Recreate":                                                           "rollout-strategy",
		strategy + "rollingUpdate.maxSurge=0":                                                "rollout-strategy",
		strategy + "rollingUpdate.maxSurge=many":                                             "rollout-strategy",
		strategy + "rollingUpdate.maxSurge=0%":                                               "",
		"units.capi.version=v1.13.5":                                                         "provider-downgrade",
	} {
		if got := codes(offline(t, load(t, dir, ""), load(t, dir, sets), "").Clusters[0]); got != want {
			t.Errorf("%s: got blockers %q, want %q", sets, got, want)
		}
	}
}

func TestLocks(t *testing.T) {
	for _, tc := range []struct{ lock, sets, want string }{
		{"management-cluster", "_internal.level=3", "locked"},
		{"management-cluster/md1", "_internal.level=3", "locked"},
		{"management-cluster/md1", "cluster.machine_deployments.md1.replicas=3", "locked"},
		{"management-cluster/md1", "units.capi.version=v1.14.9", "locked"},
		{"management-cluster/md1", "cluster.machine_deployments.md1.replicas=5", ""},
		{"management-cluster/md0", "_internal.level=3", ""},
	} {
		dir := files{"values.yaml": dockerValues, "coppice.yaml": "locked: [" + tc.lock + "]"}.write(t)
		if got := codes(offline(t, load(t, dir, ""), load(t, dir, tc.sets), "").Clusters[0]); got != tc.want {
			t.Errorf("%+v: got blockers %q", tc, got)
		}
	}
	for _, lock := range []string{"management-clustre", "management-cluster/md2", "/md0"} {
		site := load(t, files{"values.yaml": dockerValues, "coppice.yaml": "locked: [" + lock + "]"}.write(t), "")
		if _, err := Fresh(t.Context(), Options{Site: site}); err == nil || !strings.Contains(err.Error(), lock) {
			t.Errorf("the lock %s protects nothing, and gave %v", lock, err)
		}
	}
}

func TestAManagementEditAndItsWorkloadClusters(t *testing.T) {
	dir := files{"values.yaml": dockerValues, "workload-clusters/edge/values.yaml": dockerValues}.write(t)
	before := load(t, dir, "")
	if r := offline(t, before, load(t, dir, "proxies.https_proxy=http://other.example.net ntp.enabled=true cluster_domain=other"), ""); r.Cluster("edge").Changes() {
		t.Errorf("the workload cluster inherited an edit: %+v", r.Cluster("edge"))
	}
	if r := offline(t, before, load(t, dir, "cluster_domain=other"), "edge"); len(r.Clusters) != 1 || r.Changes() || !strings.Contains(fmt.Sprint(r.Limits), "leaves out management-cluster, whose next apply would or may replace") {
		t.Errorf("--cluster edge gave %+v, deferring %v", r.Summary, r.Limits)
	}
	if r := offline(t, before, load(t, dir, "units.cabpk.version=v1.14.9"), "management-cluster"); r.Summary.MachinesUnknown != 18 {
		t.Errorf("a new provider reaches both clusters whatever --cluster says, but got %+v", r.Summary)
	}
}

func TestTheDockerSiteOfTheDesign(t *testing.T) {
	const dir = "../../../shared/sites/docker"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("needs ../shared/sites/docker beside the repository")
	}
	before := load(t, dir, "")
	edit := filepath.Join(files{"edit.yaml": "# A comment.\ncluster_domain: other\n"}.write(t), "edit.yaml")
	after, _, err := render.Load(t.Context(), dir, render.Options{Files: []string{edit}})
	if err != nil {
		t.Fatal(err)
	}
	r := offline(t, before, after, "")
	if got := brief(r.Clusters[0]); got != "control-plane replace 3/0/0 cluster_domain; md0 replace 2/0/0 cluster_domain" || r.Summary.MachinesReplaced != 5 {
		t.Fatalf("got %s, %+v", got, r.Summary)
	}
	if source := r.Clusters[0].Pools[0].Causes[0].Source; !strings.HasSuffix(source, "edit.yaml:2") {
		t.Errorf("blamed %s", source)
	}
	harmless := "cluster.machine_deployments.md0.replicas=4 cluster.machine_deployments.md0.metadata.labels.a=b cluster.nodeDeletionTimeout=3m"
	if r := offline(t, before, load(t, dir, harmless), ""); r.Disrupts() || !r.Changes() {
		t.Errorf("got %+v", r.Summary)
	}
}
