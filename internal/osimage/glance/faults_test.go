package glance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/render"
)

// TestEachRequestMayFailOnce spoils the requests of an upload in turn, in each way that a cloud does.
func TestEachRequestMayFailOnce(t *testing.T) {
	refuse := func(status int) func(http.ResponseWriter, *http.Request, http.Handler) {
		return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, r.Body, 1000)
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
		}
	}
	l := newLab(t)
	site, _, err := render.Load(t.Context(), l.site, render.Options{})
	imagetest.Check(t, err)
	for name, spoil := range map[string]func(http.ResponseWriter, *http.Request, http.Handler){
		"rate limit": refuse(http.StatusTooManyRequests), "restart": refuse(http.StatusServiceUnavailable), "expired token": refuse(http.StatusUnauthorized),
		"lost answer": func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
			cloud.ServeHTTP(httptest.NewRecorder(), r)
			refuse(http.StatusGatewayTimeout)(w, r, nil)
		},
	} {
		var requests, turn atomic.Int32
		l.front = func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
			if (name != "expired token" || strings.Contains(r.URL.Path, "/v2/")) && requests.Add(1) == turn.Load() {
				spoil(w, r, cloud)
			} else {
				cloud.ServeHTTP(w, r)
			}
		}
		for turn.Add(1) == 1 || turn.Load() <= requests.Load()+1 {
			requests.Store(0)
			l.mu.Lock()
			l.images = nil
			l.mu.Unlock()
			if outcome, images := l.syncSite(t, site); outcome != "uploaded" || images != "NAME:active" || !bytes.Equal(l.data[l.images[0]["id"].(string)], l.disk) {
				t.Fatalf("%s at request %d: got %s and %s", name, turn.Load(), outcome, images)
			}
		}
		if turn.Load() < 8 {
			t.Errorf("%s: only %d turns", name, turn.Load())
		}
	}
}

func TestAnUploadOutlastsItsLoadBalancer(t *testing.T) {
	l := newLab(t)
	var looks atomic.Int32
	l.front = func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		switch {
		case r.Method == http.MethodPut:
			cloud.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		case r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/images/") && looks.Add(1) == 1:
			reply(w, http.StatusOK, record{"status": "saving"})
		default:
			cloud.ServeHTTP(w, r)
		}
	}
	if outcome, images := l.sync(t); outcome != "uploaded" || images != "NAME:active" || l.serial != 1 {
		t.Errorf("got %s and %s, in %d uploads", outcome, images, l.serial)
	}
}

func TestACloudThatRepeatsThePassword(t *testing.T) {
	l := newLab(t)
	l.front = func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, "invalid input:\n"+string(body), http.StatusBadRequest)
	}
	if outcome, _ := l.sync(t); !strings.Contains(outcome, "400 Bad Request: invalid input: {") || strings.Contains(outcome, "hunter2") || strings.Contains(outcome, l.url) {
		t.Errorf("got %s", outcome)
	}
}

func TestCheck(t *testing.T) {
	const id = "00000000-0000-4000-8000-000000000002"
	l := newLab(t)
	byName, byID := []string{"cluster.capo.image_key=null", "cluster.capo.image_name=own"}, []string{"os_images.used.openstack_glance_uuid=" + id}
	active := record{"name": l.name, "status": "active"}
	for name, c := range map[string]struct {
		images            []record
		sets              []string
		unusable, unknown string
	}{
		"there":                 {images: []record{active}},
		"never synced":          {unusable: "management-cluster/md0 boots from the image " + l.name + ", which Glance lacks: run `coppice images sync`"},
		"twins":                 {images: []record{active, {"name": l.name}}, unusable: "2 images have that name"},
		"deactivated":           {images: []record{{"name": l.name, "status": "deactivated"}}, unusable: "which is deactivated"},
		"a name of the user's":  {images: []record{active}, sets: byName, unusable: "the image own, which Glance lacks"},
		"an ID that is unknown": {images: []record{active}, sets: byID, unusable: id + ", which Glance lacks"},
		"no way to ask":         {sets: []string{"cluster.capo.clouds_yaml.clouds.capo_cloud.auth.password=old"}, unknown: "refuses the credentials"},
	} {
		l.images = nil
		for _, image := range c.images {
			l.add(image)
		}
		site, _, err := render.Load(t.Context(), l.site, render.Options{Sets: c.sets})
		imagetest.Check(t, err)
		var checker Checker
		if unusable, unknown := checker.Check(t.Context(), site.Management().Release, func(string) bool { return false }); unusable != nil || unknown != nil {
			t.Errorf("%s: with no new machine, got %v and %v", name, unusable, unknown)
		}
		unusable, unknown := checker.Check(t.Context(), site.Management().Release, func(pool string) bool { return pool == "md0" })
		if (unusable == nil) != (c.unusable == "") || (unknown == nil) != (c.unknown == "") || !strings.Contains(fmt.Sprint(unusable, unknown), c.unusable+c.unknown) {
			t.Errorf("%s: got %v and %v", name, unusable, unknown)
		}
	}
}
