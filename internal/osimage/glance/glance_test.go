package glance

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/render"
)

const values = `
cluster_virtual_ip: 192.0.2.2
os_images:
  used: {uri: %q, sha256: %q, image-format: raw}
  unused: {uri: "http://127.0.0.1:1/unused.raw", sha256: %q, image-format: raw}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capo}
  machine_deployments: {md0: {replicas: 1}}
  capo:
    image_key: used
    ssh_key_name: operators
    network_id: 00000000-0000-4000-8000-000000000001
    clouds_yaml:
      clouds:
        capo_cloud:
          region_name: RegionOne
          auth: {auth_url: %s/identity/v3, username: deployer, password: hunter2, user_domain_name: Default, project_name: telco, project_domain_name: Default}
`

type lab struct {
	*fakeCloud
	registry *imagetest.Registry
	disk     []byte
	name     string
	site     string
}

func newLab(t *testing.T) *lab {
	disk, sha256 := imagetest.Disk(1 << 16)
	l := &lab{fakeCloud: newFakeCloud(t), registry: imagetest.NewRegistry(t), disk: disk, name: osimage.GlanceName(sha256), site: t.TempDir()}
	text := fmt.Sprintf(values, l.registry.Push("disk:1", disk, sha256).URI, sha256, imagetest.Sum(nil), l.url)
	imagetest.Check(t, os.WriteFile(filepath.Join(l.site, "values.yaml"), []byte(text), 0o600))
	return l
}

// sync returns the actions or the error, then the images that Glance has.
func (l *lab) sync(t *testing.T, sets ...string) (outcome, images string) {
	t.Helper()
	site, _, err := render.Load(t.Context(), l.site, render.Options{Sets: sets})
	imagetest.Check(t, err)
	return l.syncSite(t, site)
}

func (l *lab) syncSite(t *testing.T, site *render.Site) (outcome, images string) {
	t.Helper()
	client, err := fetch.New(osimage.Access{LoopbackOnly: true})
	imagetest.Check(t, err)
	results, err := SyncAll(t.Context(), site.Releases(), client.Open, nil)
	for _, r := range results {
		outcome += string(r.Action)
	}
	if err != nil {
		outcome += err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, image := range l.images {
		images += fmt.Sprint(strings.Replace(image["name"].(string), l.name, "NAME", 1), ":", image["status"], " ")
	}
	return outcome, strings.TrimSpace(images)
}

func TestAnImageIsUploadedOnce(t *testing.T) {
	l := newLab(t)
	for _, want := range []string{"uploaded", "present"} {
		if outcome, images := l.sync(t); outcome != want || images != "NAME:active" || !bytes.Equal(l.data["image-1"], l.disk) {
			t.Fatalf("got %s and %s, want %s", outcome, images, want)
		}
	}
}

func TestWhatIsThereAlready(t *testing.T) {
	for name, c := range map[string]struct {
		// Each is a suffix of the name, a status and an owner.
		before          [][3]string
		outcome, images string
	}{
		"killed runs":             {[][3]string{{".partial", "saving", fakeProject}, {".partial", "active", fakeProject}, {"", "queued", fakeProject}}, "uploaded", "NAME:active"},
		"another project's":       {[][3]string{{".partial", "active", "other"}}, "uploaded", "NAME.partial:active NAME:active"},
		"twins on two pages":      {[][3]string{{"", "active", fakeProject}, {"", "active", "other"}}, "2 images are named", "NAME:active NAME:active"},
		"one that is deactivated": {[][3]string{{"", "deactivated", fakeProject}}, "is deactivated", "NAME:deactivated"},
	} {
		l := newLab(t)
		for _, image := range c.before {
			l.add(record{"name": l.name + image[0], "status": image[1], "owner": image[2]})
		}
		if outcome, images := l.sync(t); !strings.Contains(outcome, c.outcome) || images != c.images {
			t.Errorf("%s: got %s and %s", name, outcome, images)
		}
	}
	l := newLab(t)
	l.add(record{"name": l.name, "status": "active", "size": 1})
	if outcome, _ := l.sync(t, fmt.Sprint("os_images.used.size=", len(l.disk))); !strings.Contains(outcome, "another content") {
		t.Errorf("one of another size: got %s", outcome)
	}
}

func TestAFailureLeavesNoImage(t *testing.T) {
	for want, spoil := range map[string]func(*lab) []string{
		"wrong checksum":       func(l *lab) []string { l.registry.Push("disk:1", l.disk[1:], ""); return nil },
		"the download was cut": func(l *lab) []string { l.registry.Cut.Store(true); return nil },
		"project's quota": func(l *lab) []string {
			l.mangle = func([]byte) ([]byte, int) { return nil, http.StatusRequestEntityTooLarge }
			return nil
		},
		"not what was sent": func(l *lab) []string {
			l.mangle = func(content []byte) ([]byte, int) { content[0]++; return content, http.StatusNoContent }
			return nil
		},
		"refuses the credentials": func(*lab) []string {
			return []string{"cluster.capo.clouds_yaml.clouds.capo_cloud.auth.password=hunter2-old"}
		},
		"check region_name": func(*lab) []string { return []string{"cluster.capo.clouds_yaml.clouds.capo_cloud.region_name=Other"} },
	} {
		l := newLab(t)
		if outcome, images := l.sync(t, spoil(l)...); !strings.Contains(outcome, want) || strings.Contains(outcome, "hunter2") || images != "" {
			t.Errorf("got %s and %s, want %s", outcome, images, want)
		}
	}
}
