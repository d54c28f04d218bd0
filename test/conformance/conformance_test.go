package conformance_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// withoutCRD are the groups whose CRDs come from neither ../shared nor a module. Any other must be known.
var withoutCRD = []string{"openstack.k-orc.cloud", "metallb.io", "cert-manager.io"}

// rendered collects objects, each once, under the first site that has it.
type rendered struct {
	bySite map[string][]*unstructured.Unstructured
	seen   map[string]bool
	kinds  map[string]bool
	units  map[string]bool
}

func (r *rendered) load(t *testing.T, name, dir string, opts render.Options) *render.Site {
	site, _, err := render.Load(t.Context(), dir, opts)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	releases := []*release.Release{site.Management().Bootstrap}
	for _, c := range site.Clusters {
		releases = append(releases, c.Release)
	}
	for _, rel := range releases {
		for _, o := range manifest(t, site, rel) {
			if hash := release.Hash(o.Object); !r.seen[hash] {
				r.seen[hash], r.kinds[o.GroupVersionKind().GroupKind().String()] = true, true
				r.bySite[name] = append(r.bySite[name], o)
			}
		}
		for _, u := range rel.Units {
			r.units[u.Name] = true
		}
	}
	return site
}

// loadCombinations renders each pair of providers with every unit enabled, and as it comes.
func (r *rendered) loadCombinations(t *testing.T) {
	sites, err := filepath.Abs("../../internal/render/testdata/sites")
	if err != nil {
		t.Fatal(err)
	}
	var units []string
	for _, infra := range []string{"capd", "capm3", "capo"} {
		for _, bootstrap := range []string{"cabpk", "cabpr", "cabpck"} {
			dir, name := t.TempDir(), infra+"-"+bootstrap
			if err := os.WriteFile(filepath.Join(dir, "values.yaml"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
			var opts render.Options
			for _, part := range []string{"common", infra, bootstrap} {
				opts.Files = append(opts.Files, filepath.Join(sites, part+".yaml"))
			}
			units = r.load(t, name, dir, opts).Management().Values.At("units").Keys()
			opts.Files = append(opts.Files, filepath.Join("testdata", "units.yaml"))
			for _, unit := range units {
				opts.Sets = append(opts.Sets, "units."+unit+".enabled=true")
			}
			r.load(t, name, dir, opts)
		}
	}
	for _, unit := range units {
		if !r.units[unit] {
			t.Errorf("no combination renders the unit %s", unit)
		}
	}
}

func TestARealAPIServerAcceptsEveryObject(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts an API server")
	}
	if _, err := os.Stat(filepath.Join(shared, "crds")); err != nil {
		t.Skip("the providers' CRDs are not in ../shared/crds, beside the repository")
	}
	r := &rendered{bySite: map[string][]*unstructured.Unstructured{}, seen: map[string]bool{}, kinds: map[string]bool{}, units: map[string]bool{}}
	r.loadCombinations(t)
	for _, name := range []string{"docker", "metal", "openstack"} {
		r.load(t, name, filepath.Join(shared, "sites", name), render.Options{})
	}
	environments := filepath.Join(shared, "sylva-environments")
	for _, name := range []string{"rke2-capm3-virt", "kubeadm-capm3-virt", "ck8s-capm3-virt"} {
		r.load(t, name, filepath.Join(environments, name), render.Options{Files: []string{filepath.Join(environments, "fill-in.yaml")}})
	}

	c, _ := startServer(t, r.kinds)
	unchecked := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(r.bySite)) {
		t.Run(name, func(t *testing.T) {
			for _, o := range r.bySite[name] {
				if err := submit(t, c, o); meta.IsNoMatchError(err) && slices.Contains(withoutCRD, o.GroupVersionKind().Group) {
					unchecked[o.GroupVersionKind().GroupKind().String()] = true
				} else if err != nil {
					t.Errorf("%s %s: %v", o.GetKind(), o.GetName(), err)
				}
			}
		})
	}
	t.Logf("%d objects. Not checked, for want of a CRD: %s", len(r.seen), strings.Join(slices.Sorted(maps.Keys(unchecked)), " "))

	t.Run("an unknown field is refused", func(t *testing.T) {
		objects := r.bySite["capm3-cabpr"]
		o := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "RKE2ControlPlane" })].DeepCopy()
		o.Object["spec"].(map[string]any)["replica"] = int64(1)
		if err := submit(t, c, o); err == nil || !strings.Contains(err.Error(), "replica") {
			t.Errorf("got %v", err)
		}
	})
}

// submit has the server judge an object, and store nothing but its namespace.
func submit(t *testing.T, c client.Client, o *unstructured.Unstructured) error {
	if name := o.GetNamespace(); name != "" {
		if err := c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	// The server validates before it looks for an object of the same name.
	return client.IgnoreAlreadyExists(c.Create(t.Context(), o.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
}

// manifest returns all that a release applies.
func manifest(t *testing.T, site *render.Site, r *release.Release) []*unstructured.Unstructured {
	delivery, err := r.Delivery(site.Origin())
	if err != nil {
		t.Fatal(err)
	}
	objects := append(slices.Clone(delivery.SourceSecrets), delivery.Source)
	for _, u := range r.Units {
		objects = append(objects, u.Manifest(delivery.Kustomizations[u.Name])...)
	}
	return objects
}
