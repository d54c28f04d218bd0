package sylva

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/plan"
)

func coppice(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	if code := cli.Run(t.Context(), args, cli.Streams{Out: &out, Err: &errs}); code != 0 {
		t.Fatalf("coppice %v exits %d:\n%s%s", args, code, &errs, &out)
	}
	return out.String(), errs.String()
}

func planOf(t *testing.T, args ...string) (p plan.Plan) {
	t.Helper()
	out, _ := coppice(t, append([]string{"plan", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

// verdict says in a line what a plan does to a cluster's machines, and why.
func verdict(c plan.Cluster) string {
	var replaced, unknown int
	var causes []string
	for _, pool := range c.Pools {
		replaced, unknown = replaced+pool.Replace, unknown+pool.Unknown
		for _, cause := range pool.Causes {
			causes = append(causes, cause.Value)
		}
	}
	slices.Sort(causes)
	return fmt.Sprintf("%d replaced, %d unknown, for %v", replaced, unknown, slices.Compact(causes))
}

const untouched = "0 replaced, 0 unknown, for []"

func expect(t *testing.T, revision string, c plan.Cluster, want string) {
	t.Helper()
	if got := verdict(c); got != want {
		t.Errorf("at %s, %s has %s, want %s\n%+v", revision, c.Name, got, want, c.Pools)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKindsRangesInNoProxyAtThePivot(t *testing.T) {
	site := shared(t, "sites/openstack")
	for revision, faulty := range map[string]bool{"53bbe7335": true, "05873d9a4": false} {
		catalog := checkout(t, revision)
		c, want := planOf(t, site, "--pivot", "--catalog", catalog).Clusters[0], untouched
		if faulty {
			want = "10 replaced, 0 unknown, for [cluster.proxies.no_proxy]"
		}
		expect(t, revision, c, want)
		if slices.ContainsFunc(c.Units, func(u plan.Unit) bool { return u.Name == "flux-system" }) != faulty || !faulty && len(c.Units) > 0 {
			t.Errorf("at %s these units change: %+v", revision, c.Units)
		}
		if _, warnings := coppice(t, "lint", site, "--catalog", catalog); strings.Contains(warnings, "servicesSubnet, which is never defined, and gets nothing\n  Did you mean serviceSubnet?") != faulty {
			t.Errorf("at %s lint says:\n%s", revision, warnings)
		}
	}
}

// The unit cluster and the environment both take values from a ConfigMap that a job fills, and that no edit of the values changes.
func TestAHarmlessEditOfAnEnvironmentDoubtsNoMachine(t *testing.T) {
	catalog := checkout(t, latest)
	site := filepath.Join(catalog, "environment-values/rke2-capd")
	if p := planOf(t, site, "--from", site, "--catalog", catalog, "--set", "cluster.prevent_deletion=false"); !p.Changes() || p.Disrupts() {
		t.Errorf("got %+v", p.Clusters[0].Pools)
	}
}

func TestAManagementImageUpgradeAndAMetal3WorkloadCluster(t *testing.T) {
	const key = "ubuntu-jammy-hardened-rke2-1-30-9"
	for revision, want := range map[string]string{"e1878a5b6": "4 replaced, 0 unknown, for [sylva_diskimagebuilder_version]", "5470bc0a9": untouched} {
		catalog := checkout(t, revision)
		site, workload := filepath.Join(catalog, "environment-values/rke2-capm3-virt"), filepath.Join(catalog, "environment-values/workload-clusters/rke2-capm3-virt")
		for _, dir := range []string{site, workload} {
			write(t, filepath.Join(dir, "values.yaml"), fmt.Sprintf(
				"sylva_diskimagebuilder_images: {%s: {enabled: true}}\ncluster:\n  capi_providers: {bootstrap_provider: cabpr}\n  capm3: {image_key: %[1]s}\n", key))
		}
		args := []string{site, "--from", site, "--workload", workload, "--catalog", catalog, "--set", "sylva_diskimagebuilder_version=0.3.12"}
		if got := verdict(planOf(t, args...).Clusters[1]); (got == untouched) != (want == untouched) || !strings.HasPrefix(got, "0 replaced") {
			t.Errorf("at %s and with no lock, the workload cluster has %s", revision, got)
		}
		registry, _ := coppice(t, "explain", site, "os_images_oci_registries.sylva.url", "--catalog", catalog)
		lock := "format: 1\nimages:\n"
		for i, version := range []string{"0.3.11", "0.3.12"} {
			sum := strings.Repeat("ab"[i:i+1], 64)
			lock += fmt.Sprintf("  %s/%s:%s:\n    digest: sha256:%s\n    attributes: {filename: %[2]s.raw, sha256: %[4]s, image-format: raw}\n", strings.Fields(registry)[1], key, version, sum)
		}
		write(t, filepath.Join(site, "os-images.lock.yaml"), lock)
		p := planOf(t, args...)
		expect(t, revision, p.Clusters[0], "4 replaced, 0 unknown, for [sylva_diskimagebuilder_version]")
		expect(t, revision, p.Clusters[1], want)
		notes := fmt.Sprint(p.Clusters[1].Notes)
		chain := strings.Contains(notes, "kyverno-cloned-os-images-info-capm3") && strings.Contains(notes, "from aaaaaaaaaaaa to bbbbbbbbbbbb")
		if chain != (want != untouched) || !strings.Contains(notes, "uses the OS image aaaaaaaaaaaa, which the management cluster drops") {
			t.Errorf("at %s the notes are %s", revision, notes)
		}
		if limits := fmt.Sprint(p.Clusters[1].Limits); strings.Contains(limits, "image-dropped") == p.Clusters[1].Changes() {
			t.Errorf("at %s the limits are %s", revision, limits)
		}
	}
}

// installed is what tells the chart that a management cluster's installation has finished.
const installed = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: sylva-units-status, namespace: sylva-system}
status: {inventory: {entries: [{id: sylva-system_sylva-units-status__ConfigMap, v: v1}]}}
`

func TestCalicosSettingsInTheFirstNodesFiles(t *testing.T) {
	const edit, replaced = "calico_helm_values.installation.calicoNetwork.mtu", "3 replaced, 0 unknown, for [calico_helm_values.installation.calicoNetwork.mtu]"
	site, facts := shared(t, "sites/openstack"), write(t, filepath.Join(t.TempDir(), "facts.yaml"), installed)
	for revision, want := range map[string]string{"5a3cf7b56^": replaced, "5a3cf7b56": untouched} {
		args := []string{site, "--from", site, "--catalog", checkout(t, revision), "--set", edit + "=1234"}
		expect(t, revision, planOf(t, append(args, "--facts", facts)...).Clusters[0], want)
		expect(t, revision, planOf(t, args...).Clusters[0], want)
		// Until the installation has finished, nothing is frozen.
		unfinished, _, _ := strings.Cut(installed, "status: {")
		expect(t, revision, planOf(t, append(args, "--facts", write(t, filepath.Join(t.TempDir(), "facts.yaml"), unfinished))...).Clusters[0], replaced)
	}
}

func TestAManagementProxyThatWorkloadClustersInherit(t *testing.T) {
	site := t.TempDir()
	write(t, filepath.Join(site, "values.yaml"), "cluster_virtual_ip: 192.0.2.2\nproxies: {https_proxy: 'http://old.example.net:3128'}\n")
	for name, own := range map[string]string{"w1": "", "w2": "proxies: {https_proxy: 'http://own.example.net:3128'}\n"} {
		if err := os.MkdirAll(filepath.Join(site, "workload-clusters", name), 0o700); err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(site, "workload-clusters", name, "values.yaml"), "cluster_virtual_ip: 192.0.2.3\n"+own)
	}
	for revision, want := range map[string]string{"93cc928da^": "3 replaced, 0 unknown, for [proxies.https_proxy]", "93cc928da": untouched} {
		p := planOf(t, site, "--from", site, "--catalog", checkout(t, revision), "--set", "proxies.https_proxy=http://new.example.net:3128")
		expect(t, revision, p.Clusters[1], want)
		expect(t, revision, p.Clusters[2], untouched)
		if said := strings.Contains(fmt.Sprint(p.Clusters[1].Notes), "when Flux next reconciles it"); said != (want != untouched) {
			t.Errorf("at %s the notes are %v", revision, p.Clusters[1].Notes)
		}
	}
}

func TestTwoPlansOfTheSameInputAreEmptyAndIdentical(t *testing.T) {
	catalog := checkout(t, latest)
	for _, name := range []string{"docker", "metal", "openstack"} {
		site := shared(t, "sites/"+name)
		for _, args := range [][]string{
			{"plan", site, "--from", site, "--from-catalog", catalog, "--catalog", catalog, "-o", "json", "--detailed-exitcode"},
			{"render", site, "--catalog", catalog, "--show-secrets"},
		} {
			first, _ := coppice(t, args...)
			if second, _ := coppice(t, args...); first != second {
				t.Errorf("two runs of %v differ", args)
			}
		}
	}
}

func TestTyposThatTheSchemaLetsThrough(t *testing.T) {
	typos := map[string]string{"proxies.no_proxyy": "no_proxy", "metal3.bootstrap_ipp": "bootstrap_ip", "openstack.floating_ipp": "floating_ip", "units.monitoring.helmrelease_spec.values.grafanna": "grafana"}
	// On OpenStack, the schema itself refuses an unknown key of openstack.
	args := []string{"lint", shared(t, "sites/docker"), "--catalog", checkout(t, latest)}
	if _, warnings := coppice(t, args...); warnings != "" {
		t.Errorf("a sound site gets:\n%s", warnings)
	}
	for typo := range typos {
		args = append(args, "--set", typo+"=a")
	}
	out, warnings := coppice(t, args...)
	for typo, meant := range typos {
		if !strings.Contains(warnings, typo+"\n  Did you mean "+meant+"?") {
			t.Errorf("nothing names %s:\n%s", typo, warnings)
		}
	}
	if !strings.Contains(out, "Not checked: the values that you give the charts of monitoring") {
		t.Errorf("lint does not say what it left unchecked: %s", out)
	}
}

func TestSecretsStayOutOfWhatIsPrinted(t *testing.T) {
	const marker = "marker-8f1c"
	catalog, site := checkout(t, latest), t.TempDir()
	write(t, filepath.Join(site, "values.yaml"), "cluster_virtual_ip: 192.0.2.2\nproxies: {https_proxy: 'http://user:"+marker+"-a@proxy.example.net:3128'}\n")
	write(t, filepath.Join(site, "secrets.yaml"), "_internal: {default_password: "+marker+"-b}\n")
	more := write(t, filepath.Join(t.TempDir(), "secrets.yaml"), "_internal: {default_password: "+marker+"-c}\nproxies: {https_proxy: 'http://user:"+marker+"-d@proxy.example.net:3128'}\n")
	for _, args := range [][]string{
		{"render", site}, {"render", site, "--context", "bootstrap"}, {"explain", site, "cluster"}, {"explain", site, "units"}, {"lint", site},
		{"plan", site, "--pivot", "--diff"}, {"plan", site, "--from", site, "-f", more, "--diff", "-o", "json"},
	} {
		if out, warnings := coppice(t, append(args, "--catalog", catalog)...); leaks(out+warnings, marker) {
			t.Errorf("%v prints a secret", args)
		}
	}
	if out, _ := coppice(t, "render", site, "--catalog", catalog, "--show-secrets"); !leaks(out, marker) {
		t.Error("--show-secrets shows none")
	}
}

// leaks reports whether text has the marker, plain or in base64.
func leaks(text, marker string) bool {
	for shift := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte("xx"[:shift] + marker))
		if strings.Contains(text, encoded[4:len(encoded)-1]) {
			return true
		}
	}
	return strings.Contains(text, marker)
}
