package sylva

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/cli"
)

const cloud = `
cluster_virtual_ip: 192.0.2.2
openstack: {storageClass: {name: cinder, type: ssd}}
cluster:
  capi_providers: {infra_provider: capo, bootstrap_provider: cabpr}
  capo:
    os_image_selector: {os: ubuntu}
    ssh_key_name: operators
    network_id: 00000000-0000-4000-8000-000000000001
    clouds_yaml:
      clouds:
        capo_cloud:
          auth: {auth_url: "https://keystone.example.net/v3", username: operator, password: a-password, project_name: site, user_domain_name: Default, project_domain_name: Default}
          region_name: one
`

func TestWhatOneOfSylvasUnitsCannotChangeIsABlocker(t *testing.T) {
	const version = "units.longhorn.helmrelease_spec.chart.spec.version="
	catalog, metal := checkout(t, latest), bareMetal+"  baremetal_hosts:\n"
	for i := range 3 {
		metal += fmt.Sprintf("    host%d: {bmh_metadata: {labels: {cluster-role: control-plane}}, bmh_spec: {bootMACAddress: '52:54:00:00:00:0%[1]d', bmc: {address: 'redfish://203.0.113.%[1]d/1'}}}\n", i)
	}
	for _, c := range []struct {
		values, set, want string
		code              int
	}{
		{metal, version + "106.2.0+up1.9.1", "longhorn changes (chart 105.2.0+up1.8.1 -> 106.2.0+up1.9.1)", 0},
		{metal, version + "107.1.0+up1.10.1", "apply a version 1.9 first", 1},
		{cloud, "openstack.storageClass.type=hdd", "parameters of StorageClass cinder cannot change", 1},
	} {
		site := t.TempDir()
		write(t, filepath.Join(site, "values.yaml"), c.values)
		var out bytes.Buffer
		code := cli.Run(t.Context(), []string{"plan", site, "--from", site, "--catalog", catalog, "--set", c.set}, cli.Streams{Out: &out, Err: &out})
		if code != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: want %d and %q, got %d and\n%s", c.set, c.code, c.want, code, &out)
		}
	}
}
