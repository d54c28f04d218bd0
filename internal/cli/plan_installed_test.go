package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

// The cluster is simulated by the objects that the chart renders.
func TestALivePlanTakesTheInstalledRevisionFromTheClone(t *testing.T) {
	core, site := t.TempDir(), t.TempDir()
	imagetest.Check(t, os.CopyFS(core, os.DirFS("testdata/sylva/core")))
	writeText(t, site, "values.yaml", "extra_unit: true\n")
	t.Chdir(site)
	for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@example.net commit -qm first", "tag installed"} {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = core, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		imagetest.Check(t, cmd.Run())
	}
	load := func(facts deployment.Lookup) *deployment.Site {
		catalog, err := deployment.Open(core)
		imagetest.Check(t, err)
		loaded, _, err := deployment.Load(t.Context(), site, catalog, deployment.Options{Facts: facts})
		imagetest.Check(t, err)
		return loaded
	}
	var installed helm.Facts
	for _, o := range load(nil).Management().Release.Objects {
		installed = append(installed, o.Object)
	}
	planAt := func(ref string) *plan.Plan {
		source := codec.FromYAML("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: sylva-core, namespace: sylva-system}, spec: {ref: {" + ref + "}}}")
		facts := append(helm.Facts{source}, installed...)
		p, err := planOptions{}.planInstalled(t.Context(), Streams{Err: io.Discard}, nil, forecast.Options{Site: load(facts.Lookup)})
		imagetest.Check(t, err)
		return p
	}

	if p := planAt("tag: installed"); p.Changes() || p.Incomplete() {
		t.Errorf("at the same revision: %+v", p)
	}
	if p := planAt("branch: main"); p.Changes() || !p.Incomplete() {
		t.Errorf("with no revision: %+v", p)
	}
	if p := planAt("tag: elsewhere"); p.Summary.MachinesUnknown != 3 || !strings.Contains(fmt.Sprint(p), "Fetch that revision") {
		t.Errorf("at a revision that the clone lacks: %+v", p)
	}
	writeText(t, filepath.Join(core, "charts/sylva-units"), "bootstrap.values.yaml", "unread: true")
	if p := planAt("tag: installed"); p.Changes() || !p.Incomplete() || !strings.Contains(fmt.Sprint(p), "checkout-changed") {
		t.Errorf("with a file that nothing is seen to read: %+v", p)
	}
	writeText(t, filepath.Join(core, "kustomize-units/capi"), "next.yaml", "a new provider")
	if p := planAt("tag: installed"); p.Summary.MachinesUnknown != 3 || !strings.Contains(fmt.Sprint(p), "the provider capi changes") {
		t.Errorf("with a new provider: %+v", p)
	}
}
