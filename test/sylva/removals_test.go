package sylva

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/cli"
)

func TestDataThatOneOfSylvasUnitsLosesNeedsConsent(t *testing.T) {
	catalog, site := checkout(t, latest), t.TempDir()
	write(t, filepath.Join(site, "values.yaml"), cloud+"units: {harbor: {enabled: true}}\n")
	for _, c := range []struct {
		set, want string
		code      int
	}{
		{"units.harbor.enabled=false", "may hold data", 3},
		{"units.keycloak-postgres.kustomization_spec.targetNamespace=db", "asks for storage", 3},
		{"units.harbor.helmrelease_spec.values.logLevel=debug", "harbor changes", 2},
	} {
		var out bytes.Buffer
		code := cli.Run(t.Context(), []string{"plan", site, "--from", site, "--catalog", catalog, "--set", c.set, "--detailed-exitcode"}, cli.Streams{Out: &out, Err: &out})
		if code != c.code || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), "unit-unbuilt") {
			t.Errorf("%s: want %d and %q, got %d and\n%s", c.set, c.code, c.want, code, &out)
		}
	}
}
