package catalog_test

import (
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
)

func TestTheImageServerIsWhereTheURLsSay(t *testing.T) {
	for sets, want := range map[string]struct{ onKind, after, port string }{
		"cluster.capm3.image_provisioning_scheme=https":                 {"https://192.0.2.5/", "https://192.0.2.10/", "443"},
		"cluster.capm3.image_provisioning_scheme=http":                  {"http://192.0.2.5/", "http://192.0.2.10/", "80"},
		"cluster.capm3.image_provisioning_host=images.example.net:8443": {"https://192.0.2.5:8443/", "https://images.example.net:8443/", "8443"},
	} {
		c := mustLoad(t, newSite(t, "capm3", "cabpk", ""), sets).Management()
		for r, url := range map[*release.Release]string{c.Bootstrap: want.onKind, c.Release: want.after} {
			server := unit(t, r, osimage.ServerUnit)
			all, host := asJSON(server), strings.FieldsFunc(url, func(r rune) bool { return r == '/' || r == ':' })[1]
			secure := strings.HasPrefix(url, "https")
			if !strings.Contains(asJSON(unit(t, r, release.ClusterUnit)), `"url":"`+url) ||
				!strings.Contains(field(t, server, "Service", "spec.ports"), `"port":`+want.port+",") ||
				strings.Contains(all, `"hostPort":`+want.port+",") != (r == c.Bootstrap) ||
				strings.Contains(all, "--tls-cert") != secure || secure && !strings.Contains(field(t, server, "Certificate", "spec"), host) {
				t.Errorf("%s, %s: the server is not at %s:\n%s", sets, r.Context, url, all)
			}
			if !r.Dependents(osimage.ServedUnit)[release.ClusterUnit] || r.Dependents(release.ClusterUnit)[osimage.ServerUnit] {
				t.Errorf("%s: the cluster must wait for its images, and the server must not wait for the cluster", r.Context)
			}
		}
	}
}

func TestTheImageServersVolumeAndLogins(t *testing.T) {
	content := newSite(t, "capm3", "cabpk", "")
	content["coppice.yaml"] = "registry: {push: registry.example.net/site, username: robot, password: MARK}"
	s := mustLoad(t, content, "os_image_server.ephemeral=false", "units.longhorn.enabled=true")
	checkSecrets(t, s)
	server := unit(t, s.Management().Release, osimage.ServerUnit)
	for _, want := range []string{`"storageClassName":"longhorn"`, `"claimName":"os-images-longhorn"`, "registry.example.net/site/" + osimage.ServerImage, "imagePullSecrets", "config.json"} {
		if !strings.Contains(asJSON(server), want) {
			t.Errorf("the unit lacks %s", want)
		}
	}
	if strings.Contains(asJSON(unit(t, s.Management().Bootstrap, osimage.ServerUnit)), "PersistentVolumeClaim") {
		t.Error("kind has no Longhorn")
	}
}

func TestAServerElsewhereIsUsedFromTheStart(t *testing.T) {
	s := mustLoad(t, newSite(t, "capm3", "cabpk", ""), "units.os-image-server.enabled=false", "cluster.capm3.image_provisioning_host=images.example.net")
	for _, r := range releases(s) {
		if _, waits := r.Unit(osimage.ServedUnit); waits || !strings.Contains(asJSON(unit(t, r, release.ClusterUnit)), `"url":"https://images.example.net/`) {
			t.Errorf("the %s release does not simply use it", r.Context)
		}
	}
}
