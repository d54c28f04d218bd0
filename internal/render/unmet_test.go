package render_test

import (
	"strings"
	"testing"

	"coppice.dev/coppice/internal/render"
)

func TestWhatIsAskedForAndNotGivenIsRefusedUntilItIsAccepted(t *testing.T) {
	const least = "cluster: {k8s_version: v1.34.3}"
	for name, c := range map[string]struct{ on, off string }{
		"backup":                             {"backup: {store: {s3: {bucket: etcd}}}", "backup: {timestamped: true}"},
		"audit_log":                          {"audit_log: {level: 1}", "audit_log: {level: 0}"},
		"security.firewall":                  {"security: {firewall: {enabled: true}}", "security: {firewall: {default_policy: Deny}}"},
		"security.calico_wireguard_enabled":  {"security: {calico_wireguard_enabled: '{{ true }}'}", "security: {calico_wireguard_enabled: '{{ false }}'}"},
		"security.oci_artifacts":             {"security: {oci_artifacts: {skip_signing_check: false}}", "security: {oci_artifacts: {skip_signing_check: true}}"},
		"security.upstream_images_signature": {"security: {upstream_images_signature: {verify: yes}}", "security: {upstream_images_signature: {verify: no}}"},
		"cluster.prevent_deletion":           {"cluster: {prevent_deletion: true}", "cluster: {prevent_deletion: false}"},
		"cluster.cni.default_provider":       {"cluster: {cni: {default_provider: cilium}}", "cluster: {cni: {default_provider: calico}}"},
		"cluster.cis_profile":                {"cluster: {cis_profile: cis}", "cluster: {cis_profile: ''}"},
		"default_storage_class":              {"default_storage_class: ceph", "default_storage_class: ''"},
		"units.backup-etcd":                  {"units: {backup-etcd: {enabled: true}}", "units: {backup-etcd: {enabled: false}}"},
	} {
		load := func(more, settings string, opts render.Options) (string, error) {
			dir := writeFiles(t, map[string]string{
				"values.yaml": least, "workload-clusters/values.yaml": least, "workload-clusters/a/values.yaml": more, "coppice.yaml": settings,
			})
			site, warnings, err := render.Load(t.Context(), dir, opts)
			if err == nil {
				_, err = site.Clusters[1].Rendered()
			}
			var text string
			for _, w := range warnings {
				text += w.Error()
			}
			return text, err
		}
		line := "accept_ignored: [" + name + "]"
		if _, err := load(c.on, "", render.Options{}); err == nil || !strings.Contains(err.Error(), line) || !strings.Contains(err.Error(), "a/values.yaml:1") {
			t.Errorf("%s: got %v", c.on, err)
		}
		if warnings, err := load(c.on, line, render.Options{}); err != nil || warnings != "" {
			t.Errorf("%s, accepted: got %v, %s", c.on, err, warnings)
		}
		if _, err := load(c.off, "", render.Options{}); err != nil {
			t.Errorf("%s: got %v", c.off, err)
		}
		if _, err := load(c.on, "", render.Options{Deferred: true, Past: true}); err != nil {
			t.Errorf("%s, on the old side of a plan: got %v", c.on, err)
		}
	}
}
