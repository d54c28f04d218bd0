package manual

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/kind"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/scaffold"
)

// needs returns the lines of the manual's list of what must be reachable.
func needs(t *testing.T) []string {
	t.Helper()
	_, rest, _ := strings.Cut(strings.Join(readPage(t, "docs/bootstrap.md").prose, "\n"), "\n## What must be reachable\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	return strings.Split(section, "\n")
}

func requireNeed(t *testing.T, lines []string, why string, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	}) {
		t.Errorf("%s, and no line of the list has %q", why, words)
	}
}

// scaffolded renders a new site's management cluster, with every add-on.
func scaffolded(t *testing.T, infrastructure, bootstrap string) *render.Cluster {
	t.Helper()
	files, err := scaffold.Files(scaffold.Options{Infrastructure: infrastructure, Bootstrap: bootstrap})
	check(t, err)
	dir := t.TempDir()
	for _, f := range files {
		check(t, os.WriteFile(filepath.Join(dir, f.Name), f.Content, 0o600))
	}
	var opts render.Options
	for _, name := range strings.Fields("kyverno local-path-provisioner logging longhorn metallb monitoring sriov traefik") {
		opts.Sets = append(opts.Sets, "units."+name+".enabled=true")
	}
	site, _, err := render.Load(t.Context(), dir, opts)
	check(t, err)
	return site.Management()
}

func TestTheManualListsEveryPlaceThatAUnitDownloadsFrom(t *testing.T) {
	lines, sources := needs(t), 0
	for infrastructure, bootstrap := range map[string]string{"capd": "cabpk", "capm3": "cabpr", "capo": "cabpck"} {
		c := scaffolded(t, infrastructure, bootstrap)
		for _, u := range slices.Concat(c.Bootstrap.Units, c.Release.Units) {
			for _, o := range u.Objects {
				address, err := url.Parse(release.Text(o.Object, "spec", "url"))
				check(t, err)
				why := fmt.Sprintf("the unit %s has a %s at %q", u.Name, o.GetKind(), address)
				switch {
				case o.GetKind() == "HelmRepository":
					// The manual says where to look these up.
					requireNeed(t, lines, why, "Flux", "`helm_repo_url`")
					if got := c.Value("units", u.Name, "helm_repo_url").AsText(); got != address.String() {
						t.Errorf("%s, and its helm_repo_url is %q", why, got)
					}
				case address.Host != "":
					requireNeed(t, lines, why, "Flux", "`"+address.Host+"`", "`"+strings.TrimSuffix(address.Path[1:], ".git")+"`")
					sources++
				case strings.HasPrefix(o.GetAPIVersion(), "operator.cluster.x-k8s.io/"):
					// With no place of its own, the operator takes a provider from clusterctl's list.
					own, err := url.Parse(release.Text(o.Object, "spec", "fetchConfig", "url"))
					check(t, err)
					requireNeed(t, lines, why, "operator", "`"+cmp.Or(own.Host, "github.com")+"`")
				}
			}
		}
	}
	if sources == 0 {
		t.Error("no unit has a source, so this test reads the wrong objects")
	}
}

func TestTheManualListsEveryPortThatAHostMustReach(t *testing.T) {
	ports := kind.HostPorts(scaffolded(t, "capm3", "cabpk").Bootstrap)
	if len(ports) == 0 {
		t.Fatal("the bootstrap cluster publishes no port")
	}
	for _, port := range ports {
		requireNeed(t, needs(t), "the bootstrap cluster publishes a port", "`metal3.bootstrap_ip`", fmt.Sprint(" ", port))
	}
}
