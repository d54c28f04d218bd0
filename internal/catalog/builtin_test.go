package catalog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/scaffold"
)

// newSite returns what init writes, with more lines in values.yaml, and a workload cluster like it.
func newSite(t *testing.T, infrastructure, bootstrap, more string) files {
	t.Helper()
	written, err := scaffold.Files(scaffold.Options{Infrastructure: infrastructure, Bootstrap: bootstrap})
	if err != nil {
		t.Fatal(err)
	}
	content := files{}
	for _, f := range written[:2] {
		text := strings.ReplaceAll(string(f.Content), "replace-me", "MARK")
		if f.Name == "values.yaml" {
			text += more
		}
		content[f.Name] = text
		// Other addresses, since two clusters cannot share a host.
		content["workload-clusters/w/"+f.Name] = strings.NewReplacer("192.0.2.", "192.0.3.", "198.51.100.", "198.51.101.", "02:00:", "02:01:", "os_image_server:\n  ephemeral: true\n", "").Replace(text)
	}
	return content
}

func names(r *release.Release, keep func(release.Unit) bool) string {
	var kept []string
	for _, u := range r.Units {
		if keep(u) {
			kept = append(kept, u.Name)
		}
	}
	slices.Sort(kept)
	return strings.Join(kept, " ")
}

func TestDefaultUnits(t *testing.T) {
	const always = "cert-manager capi capi-operator cluster cluster-ready cluster-machines-ready flux-system"
	for infrastructure, want := range map[string]struct{ onKind, fromKind, workload string }{
		"capd": {"cabpr capd", "calico management-cluster-flux", "calico"},
		"capo": {
			"cabpr capo capo-orc os-images-info",
			"calico cinder-csi management-cluster-flux openstack-cloud-controller",
			"calico cinder-csi openstack-cloud-controller",
		},
		"capm3": {
			"cabpr capm3 metal3 metal3-crds os-image-server os-images-info os-images-served",
			"calico local-path-provisioner management-cluster-flux",
			"calico local-path-provisioner",
		},
	} {
		s := mustLoad(t, newSite(t, infrastructure, "cabpr", ""))
		remote := func(u release.Unit) bool { return u.Remote }
		local := func(u release.Unit) bool { return !u.Remote && !slices.Contains(strings.Fields(always), u.Name) }
		boot := s.Management().Bootstrap
		if got := [3]string{names(boot, local), names(boot, remote), names(s.Clusters[1].Release, remote)}; got != [3]string{want.onKind, want.fromKind, want.workload} {
			t.Errorf("%s: got %q", infrastructure, got)
		}
		for _, u := range boot.Units {
			if u.Remote && !boot.Dependents(u.Name)["management-cluster-flux"] {
				t.Errorf("%s: Flux does not wait for %s", infrastructure, u.Name)
			}
		}
	}
}

func TestAProviderForWorkloadClustersBringsItsNeedsAndStaysOffKind(t *testing.T) {
	sets := []string{"units.capm3.enabled=true", "units.capo.enabled=true", "units.cabpck.enabled=true", "os_image_server.ephemeral=true"}
	if _, got := load(t, files{"values.yaml": ""}, sets...); !strings.HasPrefix(got, "values.yaml: the unit metal3 needs cluster_virtual_ip") {
		t.Errorf("got %s", got)
	}
	c := mustLoad(t, files{"values.yaml": "cluster_virtual_ip: 192.0.2.2"}, sets...).Management()
	got := names(c.Release, func(u release.Unit) bool {
		_, onKind := c.Bootstrap.Unit(u.Name)
		return !onKind
	})
	if want := "cabpck capm3 capo capo-orc metal3 metal3-crds os-image-server"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

const addOns = `  longhorn: {enabled: true}
  local-path-provisioner: {enabled: true}
  ingress-nginx: {enabled: true}
  traefik: {enabled: true}
  sriov: {enabled: true}
  kyverno: {enabled: true}
  monitoring: {enabled: true}
  logging: {enabled: true}
proxies: {https_proxy: "http://user:MARK@proxy.example.net:3128", no_proxy: 192.0.0.0/22}
metallb: {l2_lbs: {address_pools: {a: {addresses: [192.0.2.64/28]}}}}
`

func TestEveryUnitInEveryCombination(t *testing.T) {
	for _, infrastructure := range []string{"capd", "capo", "capm3"} {
		for _, bootstrap := range []string{"cabpk", "cabpr", "cabpck"} {
			t.Run(infrastructure+"-"+bootstrap, func(t *testing.T) {
				s := mustLoad(t, newSite(t, infrastructure, bootstrap, addOns))
				checkSecrets(t, s)
				checkHandover(t, s.Management())
				for _, r := range releases(s) {
					if got := strings.Count(asJSON(r), `"defaultClass":true`) + strings.Count(asJSON(r), "is-default-class"); got != 1 {
						t.Errorf("the %s release has %d default storage classes", r.Context, got)
					}
					for _, u := range r.Units {
						onKind := r.Context == release.Bootstrap && u.Becomes == ""
						if !onKind && strings.Contains(asJSON(u), "100.100.0.0/16") {
							t.Errorf("%s has kind's ranges in the %s context", u.Name, r.Context)
						}
					}
				}
				if got := len(unit(t, s.Management().Release, "namespace-defs").Objects); got != 5 {
					t.Errorf("%d namespaces are privileged", got)
				}
			})
		}
	}
}

// Server-side apply turns a map that loses its last key into null, which takes the chart's defaults with it.
func TestRemovingTheProxyEmptiesNoMapOfAChartsValues(t *testing.T) {
	for _, infrastructure := range []string{"capd", "capo", "capm3"} {
		emptyMaps := func(more string) (count int) {
			for _, r := range releases(mustLoad(t, newSite(t, infrastructure, "cabpk", more))) {
				for _, u := range r.Units {
					count += strings.Count(asJSON(u.Objects), "{}")
				}
			}
			return count
		}
		if with, without := emptyMaps(addOns), emptyMaps(strings.Replace(addOns, "proxies:", "# proxies:", 1)); without != with {
			t.Errorf("%s: the units have %d empty maps with a proxy, and %d without", infrastructure, with, without)
		}
	}
}

func TestIronicMovesAtThePivot(t *testing.T) {
	c := mustLoad(t, newSite(t, "capm3", "cabpk", "")).Management()
	for r, want := range map[*release.Release]string{c.Bootstrap: `"192.0.2.5"["192.0.2.5"]true`, c.Release: `"192.0.2.10"["192.0.2.10"]false`} {
		var got string
		for _, path := range []string{"global.ironicIP", "metal3-ironic.service.externalIPs", "metal3-ironic.baremetaloperator.ironichostNetwork"} {
			got += field(t, unit(t, r, "metal3"), "HelmRelease", "spec.values."+path)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", r.Context, got, want)
		}
	}
}

func TestOpenStacksControllersGetTheirCredentialsOnTheirOwnCluster(t *testing.T) {
	content := newSite(t, "capo", "cabpk", "")
	content["secrets.yaml"] = strings.NewReplacer("MARK", "0123", "region_name:", "verify: false\n          region_name:").Replace(content["secrets.yaml"])
	s := mustLoad(t, content)
	for _, r := range releases(s) {
		for _, name := range []string{"openstack-cloud-controller", "cinder-csi"} {
			u := unit(t, r, name)
			secret := u.Secrets[0]
			if got := field(t, u, "HelmRelease", "spec.values.secret.name"); got != asJSON(secret.Object.GetName()) || secret.Remote != (r.Context != release.Management) {
				t.Errorf("%s, %s: it reads %s, and has %+v", r.Context, name, got, secret)
			}
		}
	}
	hidden := checkSecrets(t, s)
	for _, want := range []string{`password: "0123"`, "tls-insecure = true", "cloud = capo_cloud"} {
		if !strings.Contains(hidden, want) {
			t.Errorf("no Secret has %s", want)
		}
	}
}

func TestCalicoUsesTheNodesOwnAddressUnlessToldOtherwise(t *testing.T) {
	const own = "{installation: {calicoNetwork: {nodeAddressAutodetectionV4: {interface: eth1}}}}"
	for text, want := range map[string]string{
		"":                           `"nodeAddressAutodetectionV4":{"kubernetes":"NodeInternalIP"}}`,
		"calico_helm_values: " + own: `"nodeAddressAutodetectionV4":{"interface":"eth1"}}`,
		"units: {calico: {helmrelease_spec: {values: " + own + "}}}":                           `"nodeAddressAutodetectionV4":{"interface":"eth1"}}`,
		"cluster: {cluster_pods_cidrs: ['fd00::/56'], cluster_services_cidrs: ['fd01::/112']}": `"natOutgoing":"Enabled"}]}`,
	} {
		calico := unit(t, mustLoad(t, files{"values.yaml": text}).Management().Release, "calico")
		if got := field(t, calico, "HelmRelease", "spec.values.installation.calicoNetwork"); !strings.HasSuffix(got, want) {
			t.Errorf("%s\ngot %s\nwant it to end in %s", text, got, want)
		}
	}
}

func TestExamplesRenderClean(t *testing.T) {
	examples, err := filepath.Glob("../../examples/*/values.yaml")
	if len(examples) == 0 {
		t.Fatal("found no example", err)
	}
	for _, path := range examples {
		if _, warnings, err := render.Load(t.Context(), filepath.Dir(path), render.Options{}); err != nil || len(warnings) > 0 {
			t.Errorf("%s: %v %v", path, warnings, err)
		}
	}
}

// TestUnitsPage rewrites the page's table when COPPICE_UPDATE is set.
func TestUnitsPage(t *testing.T) {
	const path, header = "../../docs/units.md", "| Unit | Version | On with | Depends on | What it is |\n|---|---|---|---|---|\n"
	providers := []string{"capd", "capo", "capm3"}
	var order []string
	rows, enabled, needs := map[string][2]string{}, map[string][]string{}, map[string][]string{}
	for _, provider := range providers {
		units, err := render.BuiltInUnits(provider)
		if err != nil {
			t.Fatal(err)
		}
		order = nil
		for _, u := range units {
			order, rows[u.Name] = append(order, u.Name), [2]string{u.Version, u.Description}
			needs[u.Name] = append(needs[u.Name], u.DependsOn...)
			if u.Enabled {
				enabled[u.Name] = append(enabled[u.Name], provider)
			}
		}
	}
	table := header
	for _, name := range order {
		on := strings.Replace(strings.Join(enabled[name], ", "), strings.Join(providers, ", "), "all", 1)
		slices.Sort(needs[name])
		table += "| " + strings.Join([]string{"`" + name + "`", rows[name][0], on, strings.Join(slices.Compact(needs[name]), ", "), rows[name][1]}, " | ") + " |\n"
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), header)
	_, after, _ := strings.Cut(rest, "\n## ")
	want := before + table + "\n## " + after
	if os.Getenv("COPPICE_UPDATE") != "" {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/units.md is out of date: run COPPICE_UPDATE=1 go test ./internal/catalog")
	}
	if err != nil {
		t.Fatal(err)
	}
}
