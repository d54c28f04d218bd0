package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHostInUseCannotGetAnotherName(t *testing.T) {
	before := files{"values.yaml": metalValues()}.site(t)
	renamed := func(host string) *Result {
		return offline(t, before, files{"values.yaml": strings.Replace(metalValues(), host+":", "server:", 1)}.site(t), "")
	}
	requireBlocked(t, renamed("host0"), "host-in-use", "without the host host0")
	// Two workers have three hosts.
	requireBlocked(t, renamed("host5"), "", "hosts-unread")
}

func TestAPlanSaysWhatItCannotReadOfAUnit(t *testing.T) {
	const (
		source = "  a: {enabled: true, repo: theirs, kustomization_spec: {path: ./deploy}}\nsource_templates:\n" +
			"  theirs: {kind: GitRepository, spec: {url: 'https://git.example.net/a', ref: {tag: v1}}}\n"
		database = "db: {apiVersion: db.example.net/v1, kind: Database, metadata: {name: db, namespace: app}, spec: {storage: {size: 1Gi}, instances: 1}},"
	)
	db := "  a: {" + chart + "}\n"
	for _, tc := range []struct {
		units, edit, words string
		incomplete         bool
	}{
		{db, "helmrelease_spec.chart.spec.version=2.0.0", "not listed: a", false},
		{db, "helmrelease_spec.values.persistence.size=9Gi", "not listed: a", false},
		{db, "helmrelease_spec.values.persistence.enabled=false", "its value persistence.enabled changes", true},
		{db, "helmrelease_spec.values.persistence.type=emptyDir", "its value persistence.type changes", true},
		{db, "helmrelease_spec.values.nameOverride=other", "its value nameOverride changes", true},
		{db, "helmrelease_spec.values.redis.enabled=false", "its value redis.enabled changes", true},
		{source, "kustomization_spec.postBuild.substitute.NAME=other", "its variables change", true},
		{source, "kustomization_spec.components[0]=extra", "its patches or components change", true},
		{source, "kustomization_spec.timeout=9m", "not listed: a", false},
		{unit("a", database), "objects.db.spec.storage.size=2Gi", "", false},
		{unit("a", database), "objects.db.spec.storage.kind=ephemeral", "spec.storage.kind changes", true},
		{unit("a", database), "objects.db.spec.instances=2 units.a.kustomization_spec.force=true", "it has force", true},
	} {
		dir := siteOf(t, tc.units, "", "")
		r := offline(t, load(t, dir, ""), load(t, dir, "units.a."+tc.edit), "")
		if said := fmt.Sprint(r.Clusters[0].Limits); r.Incomplete() != tc.incomplete || !strings.Contains(said, tc.words) {
			t.Errorf("%s: got %s, want %q and incomplete %t", tc.edit, said, tc.words, tc.incomplete)
		}
	}
}

func TestAPlanNamesADiskThatLonghornLoses(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	disk := func(device string) string {
		return "units.longhorn.enabled=true" + onHost(3, "longhorn_disk_config[0].path=/var/longhorn/disks/disk_by-path_"+device)
	}
	for _, edit := range []string{"units.longhorn.enabled=true", disk("pci-0000:02:00.0")} {
		requireBlocked(t, offline(t, load(t, dir, disk("pci-0000:01:00.0")), load(t, dir, edit), ""), "", "host host3 will not mount /dev/disk/by-path/pci-0000:01:00.0")
	}
}
