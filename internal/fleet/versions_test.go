package fleet

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"coppice.dev/coppice/internal/kind"
)

func TestTheCatalogsClusterAPISupportsKindsOwnImage(t *testing.T) {
	if !strings.Contains(defaults.Image, ":v1.37.") {
		t.Fatalf("kind's image is now %s: bring kind.SupportedBy up to date", defaults.Image)
	}
	for _, dir := range []string{files{"values.yaml": plainCluster}.write(t), initSite(t, "capd"), "../../examples/docker", "../demo/site"} {
		pinned := load(t, dir, "").Management().Value("units", "capi", "version").AsText()
		if !kind.SupportedBy(version.MustParseSemantic(pinned)) {
			t.Errorf("%s has Cluster API %s", dir, pinned)
		}
	}
	if kind.SupportedBy(version.MustParseSemantic("v1.14.0")) {
		t.Error("v1.14.0 passes for one that supports Kubernetes 1.37")
	}
}
