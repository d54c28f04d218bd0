package secrets

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAChartAsTheCatalog(t *testing.T) {
	t.Parallel()
	const values = "proxies: {https_proxy: $URL}\ncluster: {machine_deployments: {md0: {replicas: 2}}}\n"
	const secrets = `
admin_password: $TEXT
post_renderers: [{kustomize: {images: [{name: $TEXT}]}}]
cluster:
  flavour: $WORD
  additional_files: {/etc/token: {content: $TEXT}}
  baremetal_host_default: {credentials: {username: $WORD, password: $NUMBER}}`
	f := files{
		"values.yaml": values, "secrets.yaml": secrets, workload + "values.yaml": values, workload + "secrets.yaml": secrets,
		"os-images.lock.yaml": testdata(t, "lock.yaml"),
	}
	old, site := f.write(t, first), f.write(t, second)
	for _, chart := range [][]string{{"--catalog", smallChart + "core"}, {"--catalog", smallChart + "core", "--cluster-chart", smallChart + "cluster-chart"}} {
		sweepChart(t, site, old, chart...)
		run(t, slices.Concat([]string{"render", site, "--cluster", "edge", "--out", "OUT"}, chart)...).exits(t, 0).clean(t)
		run(t, slices.Concat([]string{"lint", site, "--set", "proxies.no_proxy=refused"}, chart)...).exits(t, 1, "cannot use").clean(t)
	}
	for _, text := range append(damaged, "ntp: {enabled: $TEXT}", "ntp: {servers: $TEXT}", "ntp: $NUMBER", "admin_password: $NUMBER", "admin_password: [$TEXT]", "faults: $TEXT") {
		o := run(t, "render", files{"values.yaml": values, "secrets.yaml": text}.write(t, first), "--catalog", smallChart+"core")
		o.line = text
		o.clean(t)
	}
}

func sweepChart(t *testing.T, site, old string, chart ...string) {
	t.Helper()
	with := func(args ...string) output { return run(t, append(args, chart...)...).exits(t, 0) }
	with("render", site, "--show-secrets").shows(t)
	with("render", site).clean(t)
	with("render", site, "--context", "bootstrap", "-o", "json").clean(t)
	with("lint", site).clean(t)
	with("plan", site, "--pivot", "--diff").clean(t)
	for _, key := range []string{"cluster", "proxies"} {
		with("explain", site, key).clean(t)
	}
	sweepPlans(t, append([]string{site, "--from", old}, chart...)...)
}

func TestSylvasOwnChart(t *testing.T) {
	core := os.Getenv("SYLVA_CORE")
	if core == "" {
		t.Skip("set SYLVA_CORE to a checkout of sylva-core to run this")
	}
	const environments = "../../../shared/sylva-environments"
	if _, err := os.Stat(environments); err != nil {
		t.Skip("needs ../shared/sylva-environments beside the repository")
	}
	for _, name := range []string{"rke2-capo", "rke2-capm3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dirs := map[planting]string{}
			for _, p := range []planting{first, second} {
				root := t.TempDir()
				check(t, os.CopyFS(root, os.DirFS(environments)))
				dirs[p] = filepath.Join(root, name)
				secrets := parse(t, testdata(t, "sylva.yaml"))
				check(t, os.WriteFile(filepath.Join(dirs[p], "secrets.yaml"), []byte(p.plant(merged(t, secrets["all"], secrets[name]))), 0o600))
			}
			sweepChart(t, dirs[second], dirs[first], "--catalog", core)
		})
	}
}
