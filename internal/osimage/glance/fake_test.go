package glance

import (
	"crypto/md5"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

const (
	fakeProject = "project-1"
	fakeToken   = "token-1"
)

type record = map[string]any

// fakeCloud is Keystone's login and Glance, after the Image API v2 reference. A page holds one image.
type fakeCloud struct {
	url string

	mu     sync.Mutex
	images []record
	serial int
	// data is by image ID.
	data map[string][]byte
	// mangle, if set, alters an upload, or refuses it with a status.
	mangle func([]byte) ([]byte, int)
	// front, if set, gets the requests in the cloud's place.
	front func(w http.ResponseWriter, r *http.Request, cloud http.Handler)
}

func newFakeCloud(t *testing.T) *fakeCloud {
	c := &fakeCloud{data: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /identity/v3/auth/tokens", c.login)
	mux.HandleFunc("GET /image/{$}", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusMultipleChoices, record{"versions": []record{{"id": "v2.16", "status": "CURRENT"}}})
	})
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, record){
		"GET /image/v2/images": c.list, "POST /image/v2/images": c.create, "PUT /image/v2/images/{id}/file": c.upload, "PATCH /image/v2/images/{id}": c.patch,
		"GET /image/v2/images/{id}": func(w http.ResponseWriter, _ *http.Request, image record) { reply(w, http.StatusOK, image) },
		"DELETE /image/v2/images/{id}": func(w http.ResponseWriter, _ *http.Request, image record) {
			if image["owner"] != fakeProject {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			c.images = slices.DeleteFunc(c.images, func(other record) bool { return other["id"] == image["id"] })
			w.WriteHeader(http.StatusNoContent)
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			switch i := c.index(r.PathValue("id")); {
			case r.Header.Get("X-Auth-Token") != fakeToken:
				w.WriteHeader(http.StatusUnauthorized)
			case r.PathValue("id") == "":
				handle(w, r, nil)
			case i < 0:
				w.WriteHeader(http.StatusNotFound)
			default:
				handle(w, r, c.images[i])
			}
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.front != nil {
			c.front(w, r, mux)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func (c *fakeCloud) index(id string) int {
	return slices.IndexFunc(c.images, func(image record) bool { return image["id"] == id })
}

func (c *fakeCloud) add(image record) record {
	c.serial++
	image["id"] = fmt.Sprint("image-", c.serial)
	c.images = append(c.images, image)
	return image
}

func (c *fakeCloud) login(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Auth struct {
			Identity struct {
				Password struct{ User struct{ Password string } }
			}
			Scope struct{ Project struct{ Name string } }
		}
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Auth.Identity.Password.User.Password != "hunter2" || body.Auth.Scope.Project.Name != "telco" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("X-Subject-Token", fakeToken)
	reply(w, http.StatusCreated, record{"token": record{
		"project": record{"id": fakeProject},
		"catalog": []record{{"type": "image", "endpoints": []record{{"interface": "public", "region": "RegionOne", "url": c.url + "/image"}}}},
	}})
}

func (c *fakeCloud) list(w http.ResponseWriter, r *http.Request, _ record) {
	query, page := r.URL.Query(), record{"images": []record{}}
	for _, image := range c.images[c.index(query.Get("marker"))+1:] {
		if !query.Has("name") || image["name"] == query.Get("name") {
			query.Set("marker", image["id"].(string))
			page["images"], page["next"] = []record{image}, "/v2/images?"+query.Encode()
			break
		}
	}
	reply(w, http.StatusOK, page)
}

func (c *fakeCloud) create(w http.ResponseWriter, r *http.Request, _ record) {
	image := record{"status": "queued", "owner": fakeProject, "size": nil, "checksum": nil}
	if json.NewDecoder(r.Body).Decode(&image) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	reply(w, http.StatusCreated, c.add(image))
}

func (c *fakeCloud) upload(w http.ResponseWriter, r *http.Request, image record) {
	// Like a proxy that hides a cut, it takes whatever has arrived.
	content, _ := io.ReadAll(r.Body)
	code := http.StatusNoContent
	switch {
	case r.Header.Get("Content-Type") != "application/octet-stream":
		code = http.StatusUnsupportedMediaType
	case image["disk_format"] == nil || image["container_format"] == nil:
		code = http.StatusBadRequest
	case image["status"] != "queued":
		code = http.StatusConflict
	case c.mangle != nil:
		content, code = c.mangle(content)
	}
	if code == http.StatusNoContent {
		image["status"], image["size"], image["checksum"] = "active", len(content), fmt.Sprintf("%x", md5.Sum(content))
		image["os_hash_algo"], image["os_hash_value"] = "sha512", fmt.Sprintf("%x", sha512.Sum512(content))
		c.data[image["id"].(string)] = content
	}
	w.WriteHeader(code)
}

func (c *fakeCloud) patch(w http.ResponseWriter, r *http.Request, image record) {
	var changes []struct{ Op, Path, Value string }
	if r.Header.Get("Content-Type") != "application/openstack-images-v2.1-json-patch" || json.NewDecoder(r.Body).Decode(&changes) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	for _, change := range changes {
		image[change.Path[1:]] = change.Value
	}
	reply(w, http.StatusOK, image)
}
