package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
)

// model is one cluster's files, for random editing.
type model struct {
	dir, namespace  string
	values, secrets map[string]any
	rand            *rand.Rand
	// serial makes each new value differ from all before it.
	serial, patch int
	// edited holds the paths written since the last apply.
	edited []string
	// applied is the files as they were at the last apply.
	applied struct{ values, secrets map[string]any }
	// mayBlock is set after an edit that the plan may have reason to block.
	mayBlock bool
	// site is all the models, the management cluster's first.
	site []*model
	// busy holds the names of the hosts that carry a machine.
	busy map[string]bool
}

func (m *model) onMetal() bool { return m.get("cluster baremetal_hosts") != nil }

// commit takes the files as applied.
func (m *model) commit() {
	m.applied.values, m.applied.secrets = runtime.DeepCopyJSON(m.values), runtime.DeepCopyJSON(m.secrets)
	m.edited, m.mayBlock = nil, false
}

func (m *model) revert() {
	m.values, m.secrets = m.applied.values, m.applied.secrets
	m.commit()
}

func (m *model) fresh(format string) string {
	m.serial++
	return fmt.Sprintf(format, m.serial)
}

// keys splits a path at its spaces, since keys hold dots and slashes.
func keys(path string) []string { return strings.Fields(path) }

func (m *model) get(path string) any {
	v, _, _ := unstructured.NestedFieldNoCopy(m.values, keys(path)...)
	return v
}

func (m *model) set(path string, v any) { m.write(m.values, path, v) }

// write sets a value, or removes the key if it is nil.
func (m *model) write(file map[string]any, path string, v any) {
	m.edited = append(m.edited, values.Path(keys(path)).String())
	if v == nil {
		unstructured.RemoveNestedField(file, keys(path)...)
	} else {
		_ = unstructured.SetNestedField(file, v, keys(path)...) // every parent is a map
	}
}

// toggle sets a value, or now and then removes one that is set.
func (m *model) toggle(path string, v any) {
	if m.get(path) != nil && m.rand.IntN(2) == 0 {
		v = nil
	}
	m.set(path, v)
}

func pick[T any](m *model, choices ...T) T { return choices[m.rand.IntN(len(choices))] }

func (m *model) pools() []string {
	return slices.Sorted(maps.Keys(m.get("cluster machine_deployments").(map[string]any)))
}

func (m *model) worker() string { return "cluster machine_deployments " + pick(m, m.pools()...) }

// pool is where one pool's settings go, or those of all workers.
func (m *model) pool() string {
	return pick(m, "cluster control_plane", "cluster machine_deployment_default", m.worker(), m.worker())
}

// level is where a node's settings go.
func (m *model) level() string { return pick(m, "cluster", m.pool(), m.pool()) }

type edit struct {
	name string
	make func(*model)
}

// edits has one entry for each kind of value. None says whether it replaces a machine.
func edits() []edit {
	return []edit{
		{"domain", func(m *model) { m.toggle("cluster_domain", m.fresh("d%d.example.net")) }},
		{"virtual IP", func(m *model) {
			// On bare metal it is the API's address, which cannot change, so this is always the management cluster's.
			m.site[0].set("cluster_virtual_ip", fmt.Sprint("192.0.2.", 1+m.rand.IntN(250)))
		}},
		{"proxy", func(m *model) { m.toggle("proxies https_proxy", m.fresh("http://proxy-%d.example.net:3128")) }},
		{"proxy password", func(m *model) {
			m.set("proxies http_proxy", m.fresh("http://user:Zq7marker4Xk-proxy%d@proxy.example.net"))
		}},
		{"no_proxy", func(m *model) { m.set("proxies no_proxy", m.fresh(".a.example,.n%d.example")) }},
		{"no_proxy, cosmetic", func(m *model) {
			entries := strings.Split(fmt.Sprint(m.get("proxies no_proxy"))+", localhost", ",")
			slices.Reverse(entries)
			m.set("proxies no_proxy", strings.Join(entries, ","))
		}},
		{"no_proxy_additional", func(m *model) {
			m.toggle("no_proxy_additional "+pick(m, "10.0.0.0/8", ".a.example", ".b.example"), pick(m, true, false))
		}},
		{"NTP switch", func(m *model) { m.set("ntp enabled", m.get("ntp enabled") != true) }},
		{"NTP servers", func(m *model) { m.set("ntp servers", []any{m.fresh("ntp%d.example.net")}) }},
		{"mirror", func(m *model) {
			m.toggle("registry_mirrors hosts_config docker.io", []any{map[string]any{"mirror_url": m.fresh("https://mirror.example.net/%d")}})
		}},
		{"mirror settings", func(m *model) { m.toggle("registry_mirrors default_settings skip_verify", pick(m, true, false)) }},
		{"kubelet argument", func(m *model) {
			m.toggle(m.level()+" kubelet_extra_args "+pick(m, "v", "max-pods"), pick(m, "210", "3", "4"))
		}},
		{"file", func(m *model) {
			m.toggle(m.level()+" additional_files /etc/motd", map[string]any{"content": m.fresh("$HOME %%d ${x} %d\n")})
		}},
		{"secret file", func(m *model) {
			m.write(m.secrets, "cluster additional_files /etc/token content", m.fresh("Zq7marker4Xk-file%d"))
		}},
		{"command", func(m *model) {
			m.toggle(m.level()+" additional_commands "+pick(m, "pre", "post")+"_bootstrap_commands", []any{m.fresh("echo $$ %d")})
		}},
		{"user", func(m *model) { m.toggle(m.level()+" kubeadm users", []any{map[string]any{"name": m.fresh("user%d")}}) }},
		{"taint", func(m *model) {
			m.toggle(m.pool()+" kubeadm nodeRegistration taints", []any{map[string]any{"key": m.fresh("t%d"), "effect": "PreferNoSchedule"}})
		}},
		{"image", func(m *model) {
			if m.onMetal() {
				m.serial++
				m.set("cluster capm3 machine_image_checksum", fmt.Sprintf("a%063d", m.serial))
			} else {
				m.toggle(m.level()+" capd image_name", m.fresh("registry.example.net/node:%d"))
			}
		}},
		{"version", func(m *model) {
			m.patch++
			m.set("cluster k8s_version", fmt.Sprint("v1.34.", m.patch))
		}},
		{"etcd argument", func(m *model) { m.toggle("cluster etcd snapshot-count", m.fresh("%d000")) }},
		{"certificate name", func(m *model) {
			m.toggle("cluster cluster_api_cert_extra_SANs", []any{pick(m, "localhost", m.fresh("api%d.example.net"))})
		}},
		{"label", func(m *model) { m.toggle(m.pool()+" metadata labels team", m.fresh("t%d")) }},
		{"annotation", func(m *model) { m.toggle(m.pool()+" metadata annotations note", m.fresh("n%d")) }},
		{"timeout", func(m *model) { m.toggle("cluster nodeDeletionTimeout", m.fresh("%dm")) }},
		{"strategy", func(m *model) {
			m.toggle(m.worker()+" machine_deployment_spec strategy rollingUpdate", pick(m,
				map[string]any{"maxSurge": int64(0), "maxUnavailable": int64(1)}, map[string]any{"maxSurge": "100%", "maxUnavailable": "50%"}))
		}},
		{"minimum ready time", func(m *model) { m.toggle(m.worker()+" machine_deployment_spec minReadySeconds", int64(m.rand.IntN(2))) }},
		{"workers' size", func(m *model) { m.set(m.worker()+" replicas", int64(m.rand.IntN(3))) }},
		{"control plane's size", func(m *model) {
			m.set("cluster control_plane_replicas", 4-m.get("cluster control_plane_replicas").(int64))
		}},
		{"pool", func(m *model) {
			if len(m.pools()) > 1 {
				m.set(m.worker(), nil)
			} else {
				m.set("cluster machine_deployments "+m.fresh("pool%d"), map[string]any{"replicas": int64(1)})
			}
		}},
		{"templated value", func(m *model) {
			m.set("_internal verbosity", m.fresh("%d"))
			m.set(m.worker()+" kubelet_extra_args vmodule", "kubelet={{ .Values._internal.verbosity }}")
		}},
		{"unit", func(m *model) {
			m.toggle("calico_helm_values installation calicoNetwork mtu", int64(1300+m.rand.IntN(100)))
		}},
	}
}

func newModel(dir, namespace string, seed, stream uint64) *model {
	m := &model{dir: dir, namespace: namespace, values: map[string]any{}, secrets: map[string]any{}, rand: rand.New(rand.NewPCG(seed, stream))}
	m.set("cluster k8s_version", "v1.34.0")
	m.set("cluster control_plane_replicas", int64(1))
	m.set("cluster machine_deployments md0 replicas", int64(1))
	m.set("proxies", map[string]any{"https_proxy": "http://proxy.example.net:3128", "no_proxy": ".a.example"})
	m.set("ntp servers", []any{"ntp.example.net"})
	m.set("units local-path-provisioner enabled", true)
	m.write(m.secrets, "_internal token", "Zq7marker4Xk-token")
	for range 2 {
		unit := m.addUnit(false)
		for _, kind := range objectKinds {
			m.addObject(unit, kind)
		}
	}
	return m
}

func (m *model) save(t *testing.T) {
	t.Helper()
	check(t, os.MkdirAll(m.dir, 0o700))
	for name, content := range map[string]any{"values.yaml": m.values, "secrets.yaml": m.secrets} {
		text, err := yaml.Marshal(content)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(m.dir, name), text, 0o600))
	}
}

// machinesByPool lists a cluster's machines, asking only the API server.
func (m *model) machinesByPool(a api, cluster string) map[string][]string {
	a.t.Helper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(machines.named("").GroupVersionKind())
	check(a.t, a.List(a.t.Context(), &list, client.InNamespace(m.namespace)))
	pools := map[string][]string{}
	for _, o := range list.Items {
		pool := "control-plane"
		if deployment, ok := o.GetLabels()["cluster.x-k8s.io/deployment-name"]; ok {
			pool = strings.TrimPrefix(deployment, cluster+"-")
		}
		pools[pool] = append(pools[pool], o.GetName())
	}
	return pools
}

func setting(t *testing.T, name string, fallback int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	check(t, err)
	return n
}

// TestRandomEdits compares plans with what the real controllers then do. An edit
// is one to three changes to one cluster's values, applied together: to its
// machines, or a move, rename or removal of units, objects, Secrets and hosts.
// COPPICE_EDITS says how many to make, and COPPICE_SEED which.
func TestRandomEdits(t *testing.T) {
	if os.Getenv("COPPICE_EDITS") == "" {
		skipUnlessLong(t)
	}
	total, seed := setting(t, "COPPICE_EDITS", 9), uint64(setting(t, "COPPICE_SEED", 1))
	e := &editor{lab: newLab(t, t.TempDir()), rand: rand.New(rand.NewPCG(seed, 3))}
	e.models = []*model{newModel(e.site, namespace, seed, 0)}
	e.models[0].set("units capm3 enabled", true)
	e.models[0].set("cluster_virtual_ip", "192.0.2.251")
	e.models[0].set("os_image_server ephemeral", true)
	for i, name := range []string{"east", "west"} {
		m := newModel(filepath.Join(e.site, "workload-clusters", name), name, seed, uint64(i+1))
		m.moveToMetal(i + 1)
		e.models = append(e.models, m)
	}
	for _, m := range e.models {
		m.site = e.models
		m.save(t)
		m.commit()
	}
	e.run(t, "bootstrap")
	e.run(t, "apply")
	e.judge = newJudge(t, e.lab, e.models[1].namespace, e.models[2].namespace)
	for e.tally.edits < total && !t.Failed() {
		e.round(t)
		t.Logf("so far: %+v", e.tally)
	}
	t.Logf("seed %d, in all: %+v", seed, e.tally)
	requireNoSecret(t, "the output", e.everything.String())
	if e.tally.replaced == 0 || e.tally.removed == 0 {
		t.Error("no edit replaced a machine, or none removed an object, so that was not compared")
	}
}

// editor edits a site, and holds each apply to its plan.
type editor struct {
	*lab
	models []*model
	rand   *rand.Rand
	judge  *judge
	// decks hold the edits of machines and those of the rest that are yet to be made.
	decks [2][]edit
	tally editTally
}

// deal takes turns between the decks. A shuffled deck reaches every kind before any comes twice.
func (e *editor) deal(turn int) edit {
	deck := &e.decks[turn%2]
	if len(*deck) == 0 {
		*deck = [][]edit{edits(), moves()}[turn%2]
		e.rand.Shuffle(len(*deck), reflect.Swapper(*deck))
	}
	next := (*deck)[0]
	*deck = (*deck)[1:]
	return next
}

// round edits every cluster, and applies that: at once, or one cluster first.
func (e *editor) round(t *testing.T) {
	t.Helper()
	for _, m := range e.models {
		m.busy = busyHosts(e.judge.management, m.namespace)
	}
	for _, m := range e.models {
		first := e.rand.IntN(2)
		for i := range 1 + e.rand.IntN(5)/2 {
			next := e.deal(first + i)
			next.make(m)
			t.Logf("%s: %s", m.namespace, next.name)
		}
	}
	for _, m := range e.models {
		m.save(t)
	}
	whole := e.planSaved(t)
	if whole.Summary.Blockers > 0 {
		e.requireRefusal(t, whole)
		return
	}
	if e.rand.IntN(3) == 0 {
		e.tally.limited++
		e.apply(t, e.planSaved(t, "--cluster", e.models[e.rand.IntN(len(e.models))].namespace))
		e.apply(t, e.planSaved(t))
	} else {
		e.apply(t, whole)
	}
	e.requireEmptyPlan(t)
	for _, m := range e.models {
		if !whole.Cluster(m.namespace).Disrupts() {
			e.tally.harmless++
		}
		e.tally.edits++
		m.commit()
	}
}

// savedPlan is a plan, its file and its detailed exit status.
type savedPlan struct {
	*plan.Plan
	path   string
	status int
}

func (e *editor) planSaved(t *testing.T, args ...string) savedPlan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan")
	p := e.start(t, "plan", append(args, "-o", "json", "--detailed-exitcode", "--out", path)...)
	<-p.ended
	return savedPlan{parsePlan(t, p.String()), path, p.cmd.ProcessState.ExitCode()}
}

func (e *editor) apply(t *testing.T, p savedPlan) {
	t.Helper()
	machinesOf := func(m *model) map[string][]string {
		return m.machinesByPool(e.judge.management, p.Cluster(m.namespace).Name)
	}
	before := map[*model]map[string][]string{}
	for _, m := range e.models {
		if p.Cluster(m.namespace) != nil {
			before[m] = machinesOf(m)
		}
	}
	e.run(t, "apply", "--plan", p.path)
	for m := range before {
		e.tally.compare(t, m, p.Cluster(m.namespace), before[m], machinesOf(m))
	}
	e.judge.compare(t, p, &e.tally)
}

// requireRefusal checks that a blocked plan changes nothing, and takes the round's edits back.
func (e *editor) requireRefusal(t *testing.T, p savedPlan) {
	t.Helper()
	contains(t, e.fail(t, "apply", "--allow-replace"), "nothing was changed")
	e.judge.compare(t, savedPlan{Plan: &plan.Plan{}}, &e.tally)
	for _, m := range e.models {
		if blockers := p.Cluster(m.namespace).Blockers; len(blockers) > 0 {
			e.tally.edits++
			e.tally.blocked++
			if !slices.ContainsFunc(e.models, func(m *model) bool { return m.mayBlock }) {
				t.Errorf("%s is blocked for no reason: %v", m.namespace, blockers)
			}
		}
	}
	for _, m := range e.models {
		m.revert()
	}
}

type editTally struct {
	// limited counts the applies with --cluster.
	edits, harmless, blocked, limited int
	// These count machines.
	replaced, deleted, missed, invented int
	// These count other objects: those that went as planned, changed units and stayed, or went unnamed.
	removed, kept, unnamed int
}

func (tally *editTally) compare(t *testing.T, m *model, c *plan.Cluster, before, after map[string][]string) {
	t.Helper()
	for name := range before {
		poolOf(t, *c, name)
	}
	for _, pool := range c.Pools {
		gone, added := less(before[pool.Name], after[pool.Name]), less(after[pool.Name], before[pool.Name])
		tally.replaced, tally.deleted = tally.replaced+pool.Replace, tally.deleted+pool.Delete
		missed, invented := max(0, len(gone)-pool.Replace-pool.Delete), max(len(less(pool.Machines, gone)), pool.Replace+pool.Delete-len(gone))
		tally.missed, tally.invented = tally.missed+missed, tally.invented+invented
		if missed+invented+pool.Unknown > 0 || len(added) != pool.Replace+pool.Create {
			t.Errorf("%s: the plan was %+v, but %v went and %v came", c.Name, pool, gone, added)
		}
		if pool.Disrupts() && len(pool.Causes) == 0 {
			t.Errorf("%s: no cause for %+v", c.Name, pool)
		}
		for _, cause := range pool.Causes {
			if !slices.ContainsFunc(m.edited, func(path string) bool { return strings.HasPrefix(cause.Value+".", path+".") }) {
				t.Errorf("%s: %s is blamed, but only %v were edited", c.Name, cause.Value, m.edited)
			}
		}
	}
}
