package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/imagetest"
	"coppice.dev/coppice/internal/progress"
)

func expectPreflight(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestPreflightLooksForTheServersImageAndAsksGit(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	registry, git := imagetest.NewRegistry(t), httptest.NewServer(http.NotFoundHandler())
	defer git.Close()
	dir := files{
		"values.yaml":  metalValues(),
		"coppice.yaml": fmt.Sprintf("registry: {push: %q, plain_http: true, git: {url: %q, plain_http: true}}", registry.Host+"/site", git.URL),
	}.write(t)
	site := load(t, dir, "")
	apply := func(edit string) error {
		edited := load(t, dir, edit)
		return Preflight(t.Context(), edited, &offline(t, site, edited, "").Plan, nil)
	}
	expectPreflight(t, "a bootstrap", Preflight(t.Context(), site, nil, nil), "run `make image REGISTRY="+registry.Host+"/site`")
	expectPreflight(t, "an edit that leaves the server alone", apply("cluster.machine_deployments.md0.replicas=2"), "")
	expectPreflight(t, "an edit that restarts it", apply("oci_registry_insecure=true"), "the registry lacks")
	registry.Push("site/"+osimage.ServerImage, nil, "")
	expectPreflight(t, "a bootstrap once it is pushed", Preflight(t.Context(), site, nil, nil), "")
	expectPreflight(t, "a release for Git", apply("release_source=git cluster.machine_deployments.md0.replicas=2"), "cannot push to the Git repository")
	onlyGit := files{"values.yaml": metalValues(), "coppice.yaml": fmt.Sprintf("registry: {git: {url: %q, plain_http: true}}", git.URL)}.write(t)
	expectPreflight(t, "a site with no registry", Preflight(t.Context(), load(t, onlyGit, "release_source=git"), nil, nil), "name it in os_image_server.image")
}

func TestPreflightLooksInGlanceForNewMachines(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
		}
		// One answer does for the login, the versions and the list of images.
		fmt.Fprintf(w, `{"images": [], "versions": [{"id": "v2.16", "status": "CURRENT"}],
			"token": {"project": {"id": "p"}, "catalog": [{"type": "image", "endpoints": [{"interface": "public", "url": "http://%s"}]}]}}`, r.Host)
	}))
	defer cloud.Close()
	dir := files{"coppice.yaml": fmt.Sprintf("registry: {push: %q, plain_http: true}", imagetest.NewRegistry(t).Host), "values.yaml": `
cluster_virtual_ip: 192.0.2.2
os_images: {disk: {uri: "https://images.example.net/a.raw", image-format: raw, sha256: ` + strings.Repeat("a", 64) + `}}
cluster:
  k8s_version: v1.34.3
  capi_providers: {infra_provider: capo}
  machine_deployments: {md0: {replicas: 2}}
  capo:
    image_key: disk
    ssh_key_name: operators
    network_id: 00000000-0000-4000-8000-000000000001
    clouds_yaml: {clouds: {capo_cloud: {auth: {auth_url: "` + cloud.URL + `/v3", application_credential_id: id, application_credential_secret: hunter2}}}}
`}.write(t)
	site := load(t, dir, "")
	expectPreflight(t, "a bootstrap", Preflight(t.Context(), site, nil, nil), "run `coppice images sync`\nNothing was changed")
	for edit, want := range map[string]string{"cluster.machine_deployments.md0.replicas=1": "", "cluster.machine_deployments.md0.replicas=3": "management-cluster/md0 boots from"} {
		edited := load(t, dir, edit)
		expectPreflight(t, edit, Preflight(t.Context(), edited, &offline(t, site, edited, "").Plan, nil), want)
	}
	cloud.Close()
	var said strings.Builder
	expectPreflight(t, "a cloud out of reach", Preflight(t.Context(), site, nil, progress.New(&said)), "")
	if !strings.Contains(said.String(), "warning: cannot tell whether Glance has") {
		t.Errorf("a cloud out of reach gives %q", &said)
	}
}
