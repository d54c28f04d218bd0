package e2e

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	"coppice.dev/coppice/test/secrets/marker"
)

// oneMachine also leaves out MetalLB, to save time.
const oneMachine = `
cluster: {control_plane_replicas: 1, machine_deployments: {md0: {replicas: 0}}}
units: {metallb: {enabled: false}, metallb-resources: {enabled: false}}
`

// quotingUnit has Flux put a secret where the API server refuses it, and quotes it.
const quotingUnit = `
units:
  quoting:
    enabled: true
    kustomization_substitute_secrets: {PASSWORD: '{{ .Values._internal.token }}'}
    objects:
      refused: {apiVersion: v1, kind: ConfigMap, metadata: {name: refused, namespace: default, labels: {password: "x${PASSWORD}"}}}
`

// TestSecretsInTheSandbox takes a site with a secret on every route
// through the commands that reach a cluster. test/secrets has the others.
func TestSecretsInTheSandbox(t *testing.T) {
	site, out := filepath.Join(t.TempDir(), "site"), t.TempDir()
	l := newLab(t, site)
	if said, err := exec.Command(binary, "init", site, "--infra", "capd", "--bootstrap", "cabpk").CombinedOutput(); err != nil {
		t.Fatalf("coppice init: %v\n%s", err, said)
	}
	const salt = "a salt that is long enough"
	planted := func(file, tag string) []byte {
		content, err := os.ReadFile(filepath.Join("..", "secrets", "testdata", file))
		check(t, err)
		return []byte(marker.Plant(string(content), tag, salt))
	}
	// values plants the secrets anew: those that reach machines by one tag, and one that does not by another.
	values := func(tag, loginTag string, more ...string) []string {
		all := bytes.Replace(planted("common.yaml", tag), []byte("stringData: {password: "), []byte("stringData: {pin: "+marker.Word+loginTag+", password: "), 1)
		check(t, os.WriteFile(filepath.Join(site, "secrets.yaml"), all, 0o600))
		return append([]string{"-f", valuesFile(t, "%s", planted("public.yaml", tag)), "-f", valuesFile(t, oneMachine)}, more...)
	}
	kept := func(name string) []string {
		return []string{"--record", filepath.Join(out, name+".jsonl"), "--save", filepath.Join(out, name+".html")}
	}

	l.run(t, "bootstrap", values("a", "a", kept("bootstrap")...)...)
	for _, format := range []string{"text", "json", "markdown"} {
		contains(t, l.run(t, "plan", values("b", "b", "--diff", "-o", format, "--out", filepath.Join(out, format+".plan"))...), "proxies.http_proxy", "(secret), changed")
	}
	contains(t, l.fail(t, "apply", values("b", "b", "--diff")...), "--allow-replace")
	l.run(t, "plan", values("a", "b", "--out", filepath.Join(out, "login.plan"))...)
	l.run(t, "apply", values("a", "b", append(kept("apply"), "--plan", filepath.Join(out, "login.plan"))...)...)
	l.api(t, clusterName).requireSecretsInSecretsOnly("coppice-values", "coppice-proxy-", "-node-", "chart-", "folder-variables-", "login")

	contains(t, l.fail(t, "apply", values("a", "b", append(kept("failure"), "-f", valuesFile(t, quotingUnit))...)...), "unit quoting failed", "(secret)")
	if status, err := l.api(t, clusterName).get(kustomizations, "quoting").MarshalJSON(); err != nil || marker.Find(status) == "" {
		t.Fatalf("Flux does not quote the secret, so nothing was hidden: %v\n%s", err, status)
	}
	// These read no site.
	contains(t, l.run(t, "status"), "Kustomization/sylva-system/quoting", "(secret)")
	contains(t, l.run(t, "status", "-o", "json"), "(secret)")
	l.site = "Kustomization/sylva-system/quoting"
	contains(t, l.fail(t, "watch", append(kept("watch"), "--exit-condition", "message=Invalid value")...), "(secret)")

	requireNoSecret(t, "the output", l.everything.String())
	written, err := os.ReadDir(out)
	if err != nil || len(written) != 12 {
		t.Errorf("the commands wrote %v: %v", written, err)
	}
	for _, file := range written {
		content, err := os.ReadFile(filepath.Join(out, file.Name()))
		check(t, err)
		requireNoSecret(t, file.Name(), content)
	}
	l.requireNoSecretInRegistry(t)
}

// requireNoSecret looks for marker.Word, which every secret of these tests holds.
func requireNoSecret[T string | []byte](t *testing.T, where string, content T) {
	t.Helper()
	if found := marker.Find([]byte(content)); found != "" {
		t.Errorf("%s holds a secret: %s", where, found)
	}
}

// requireSecretsInSecretsOnly reads every object of a cluster, and takes a Secret's metadata for public.
// Each of the names must be part of that of a Secret that holds one.
func (a api) requireSecretsInSecretsOnly(names ...string) {
	a.t.Helper()
	finder, err := discovery.NewDiscoveryClientForConfig(a.config)
	check(a.t, err)
	groups, err := finder.ServerPreferredResources()
	check(a.t, err)
	var holders []string
	for _, group := range groups {
		for _, resource := range group.APIResources {
			// Listing component statuses makes an API server dial ports that are not the sandbox's.
			if !slices.Contains(resource.Verbs, "watch") || resource.Kind == "CustomResourceDefinition" {
				continue
			}
			var list unstructured.UnstructuredList
			list.SetAPIVersion(group.GroupVersion)
			list.SetKind(resource.Kind + "List")
			check(a.t, a.List(a.t.Context(), &list))
			for _, o := range list.Items {
				content, err := o.MarshalJSON()
				check(a.t, err)
				if resource.Kind == "Secret" && marker.Find(content) != "" {
					holders = append(holders, o.GetName())
					delete(o.Object, "data")
					content, err = o.MarshalJSON()
					check(a.t, err)
				}
				requireNoSecret(a.t, resource.Kind+" "+o.GetName(), content)
			}
		}
	}
	contains(a.t, strings.Join(holders, " "), names...)
}

func (l *lab) requireNoSecretInRegistry(t *testing.T) {
	t.Helper()
	own, err := l.box.Registry(t.Context())
	check(t, err)
	repository, err := name.NewRepository(own.Push + "/" + namespace + "/" + clusterName)
	check(t, err)
	login := remote.WithAuth(&authn.Basic{Username: own.Username, Password: own.Password})
	tags, err := remote.List(repository, login)
	if err != nil || len(tags) < 2 {
		t.Fatalf("the registry holds %v: %v", tags, err)
	}
	for _, tag := range tags {
		image, err := remote.Image(repository.Tag(tag), login)
		check(t, err)
		manifest, manifestErr := image.RawManifest()
		config, configErr := image.RawConfigFile()
		layers, err := image.Layers()
		check(t, errors.Join(manifestErr, configErr, err))
		archive, err := layers[0].Uncompressed()
		check(t, err)
		content, err := io.ReadAll(archive)
		check(t, errors.Join(err, archive.Close()))
		if len(layers) != 1 || !strings.Contains(string(content), "KubeadmControlPlane") {
			t.Errorf("%s was not read whole", tag)
		}
		requireNoSecret(t, tag, slices.Concat(manifest, config, content))
	}
}
