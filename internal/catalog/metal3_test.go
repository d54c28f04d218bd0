package catalog_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

func TestIronicsAuthorityKeepsItsKeyAndItsNameForYears(t *testing.T) {
	// A user's own post-renderer must not take the catalog's place.
	const own = "  metal3: {helmrelease_spec: {postRenderers: [{kustomize: {images: [{name: a, newTag: b}]}}]}}\n"
	c := mustLoad(t, newSite(t, "capm3", "cabpk", own)).Management()
	for _, r := range []*release.Release{c.Bootstrap, c.Release} {
		var renderers []helmv2.PostRenderer
		if err := json.Unmarshal([]byte(field(t, unit(t, r, "metal3"), "HelmRelease", "spec.postRenderers")), &renderers); err != nil {
			t.Fatal(err)
		}
		chart := release.Unit{}
		for _, name := range []string{"ironic-cacert", "ironic-cert"} {
			chart.Objects = append(chart.Objects, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": map[string]any{"name": name}, "spec": map[string]any{"commonName": name},
			}})
		}
		chart.Spec.Patches = renderers[0].Kustomize.Patches
		built, err := chart.Build(nil)
		if err != nil {
			t.Fatal(err)
		}
		authority, leaf := release.Map(built[0].Object, "spec"), release.Map(built[1].Object, "spec")
		life, _ := time.ParseDuration(release.Text(authority, "duration"))
		if life < 10*365*24*time.Hour || release.Text(authority, "privateKey", "rotationPolicy") != "Never" || authority["commonName"] != "ironic-cacert" || len(leaf) != 1 {
			t.Errorf("%s: the authority has %v, and Ironic's own certificate %v", r.Context, authority, leaf)
		}
	}
}

func TestANewSiteSaysWhatItsImageAndItsBMCsNeed(t *testing.T) {
	for _, infrastructure := range []string{"capm3", "capo"} {
		for bootstrap, want := range map[string]string{"cabpr": "downloads RKE2", "cabpck": "downloads the k8s snap", "cabpk": "must have containerd"} {
			if got := newSite(t, infrastructure, bootstrap, "")["values.yaml"]; !strings.Contains(got, want) {
				t.Errorf("%s with %s does not say %q", infrastructure, bootstrap, want)
			}
		}
	}
	content := newSite(t, "capm3", "cabpk", "")
	content["values.yaml"] = strings.Replace(content["values.yaml"], "disableCertificateVerification: false", "disableCertificateVerification: true", 1)
	if got := field(t, unit(t, mustLoad(t, content).Management().Release, "cluster"), "BareMetalHost", "spec.bmc.disableCertificateVerification"); got != "true" {
		t.Errorf("the line to edit gives a host %s", got)
	}
}
