package sylva

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/helm/helmtest"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/helpers"
	"coppice.dev/coppice/internal/values"
)

var parityRevisions = []string{"fd968edcf", "1.3.10", "1.2.1"}

// revision is the chart at one revision.
type revision struct {
	name, root, dir string
	catalog         *deployment.Catalog
	helpers         engine.Options
}

func open(t *testing.T, name string) revision {
	t.Helper()
	r := revision{name: name, root: checkout(t, name)}
	r.dir = filepath.Join(r.root, chartDir)
	var err error
	if r.catalog, err = deployment.Open(r.root); err != nil {
		t.Fatal(err)
	}
	var uses []helpers.Use
	if r.helpers, uses = helpers.For(r.catalog.Chart.Templates); len(uses) != 3 || slices.ContainsFunc(uses, func(u helpers.Use) bool { return !u.Go }) {
		t.Fatalf("not every helper knows this revision: %+v", uses)
	}
	return r
}

func (r revision) read(t *testing.T, files ...string) map[string]any {
	t.Helper()
	merged, err := helm.ValueFlags{Files: files}.Read(nil)
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

// context returns the chart's values for a context, as Flux merges them.
func (r revision) context(t *testing.T, names ...string) map[string]any {
	t.Helper()
	files := []string{filepath.Join(r.dir, "values.yaml")}
	for _, name := range names {
		files = append(files, filepath.Join(r.dir, name+".values.yaml"))
	}
	return r.read(t, files...)
}

// helm returns Helm's result. That takes seconds, so HELM_RESULTS may name a directory to keep it in.
func (r revision) helm(t *testing.T, req helm.Request) (string, error) {
	t.Helper()
	var result struct{ Output, Error string }
	key := sha256.Sum256(fmt.Append(nil, r.name, req.Name, req.Namespace, req.SkipSchema, codec.ToJSON(req.Defaults), codec.ToJSON(req.Values)))
	kept := filepath.Join(os.Getenv("HELM_RESULTS"), fmt.Sprintf("%x.json", key))
	if content, err := os.ReadFile(kept); err != nil || json.Unmarshal(content, &result) != nil {
		if result.Output, err = helmtest.Helm(r.dir, req, nil); err != nil {
			result.Error = err.Error()
		}
		if os.Getenv("HELM_RESULTS") != "" {
			if err := os.WriteFile(kept, []byte(codec.ToJSON(result)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if result.Error != "" {
		return "", errors.New(result.Error)
	}
	return result.Output, nil
}

// compare checks coppice against Helm, and reports whether the chart renders.
func (r revision) compare(t *testing.T, req helm.Request, modes ...engine.Options) (renders bool) {
	t.Helper()
	helmtest.Pinned(t, func(t *testing.T) {
		want, wantErr := r.helm(t, req)
		for _, req.Engine = range modes {
			got, err := helmtest.Coppice(r.catalog.Chart, req, nil)
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("coppice: %v\nHelm: %v", err, wantErr)
			} else if difference := helmtest.Difference(got, want); difference != "" {
				t.Fatal(difference)
			}
			if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Deliberate && strings.HasPrefix(wantErr.Error(), "execution error") {
				if said := fmt.Sprintf("execution error at (%s): %s", failure.Location, failure.Cause); said != wantErr.Error() {
					t.Errorf("coppice: %s\nHelm: %v", said, wantErr)
				}
			}
			if _, invalid := errors.AsType[*helm.Invalid](err); err != nil && invalid != strings.Contains(wantErr.Error(), "specifications of the schema") {
				t.Errorf("coppice: %v\nHelm: %v", err, wantErr)
			} else if err != nil {
				t.Logf("both fail: %v", err)
			}
		}
		renders = wantErr == nil
	})
	return renders
}

func TestParityOnTestValues(t *testing.T) {
	for _, name := range parityRevisions {
		t.Run(name, func(t *testing.T) {
			r := open(t, name)
			dirs, _ := filepath.Glob(filepath.Join(r.dir, "test-values", "*"))
			for _, dir := range dirs {
				files, _ := filepath.Glob(filepath.Join(dir, "*.y*ml"))
				mustFail := false
				if i := slices.Index(files, filepath.Join(dir, "test-spec.yaml")); i >= 0 {
					mustFail = r.read(t, files[i])["require-failure"] == true
					files = slices.Delete(files, i, i+1)
				}
				if len(files) == 0 {
					continue
				}
				// Sylva's release script makes this file from the one beside the chart, which stands in for it.
				if i := slices.Index(files, filepath.Join(dir, "use-oci-artifacts-final.values.yaml")); i >= 0 {
					files[i] = filepath.Join(r.dir, "use-oci-artifacts.values.yaml")
				}
				t.Run(filepath.Base(dir), func(t *testing.T) {
					if r.compare(t, helm.Request{Name: "sylva-units", Namespace: "default", Values: r.read(t, files...)}, r.helpers) && mustFail {
						t.Error("it renders, and is marked require-failure")
					}
				})
			}
		})
	}
}

// environments returns the values of each of a revision's example environments, by name.
func (r revision) environments(t *testing.T) map[string]map[string]any {
	t.Helper()
	found, root := map[string]map[string]any{}, filepath.Join(r.root, "environment-values")
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, filepath.Dir(path))
		if err != nil || entry.Name() != "kustomization.yaml" || strings.Count(strings.TrimPrefix(name, "workload-clusters/"), "/") > 0 {
			return err
		}
		dir, opts := filepath.Dir(path), site.Options{}
		if strings.HasPrefix(name, "workload-clusters/") {
			dir, opts.Workloads = filepath.Join(root, "kubeadm-capd"), []string{dir}
		}
		s, err := site.Load(t.Context(), dir, opts, &values.Problems{})
		if err != nil {
			return err
		}
		if c := append([]*site.Cluster{s.Management}, s.Workloads...)[len(s.Workloads)]; !c.Incomplete && len(s.Workloads) == len(opts.Workloads) {
			found[name] = r.catalog.FillPlaceholders(values.Merge(c.Layers...), nil).AsFile()
		}
		return nil
	})
	if err != nil || len(found) < 10 {
		t.Fatalf("%d environments: %v", len(found), err)
	}
	return found
}

// inherited is the least that a workload cluster needs of its management cluster.
const inherited = `_internal:
  workload_clusters_cluster_subdomain: wclusters.sylva
  sylva_mgmt_enabled_units: {capd: true, capo: true, capm3: true, capv: true, cabpk: true, cabpr: true, cabpck: true, cabpoa: true}
`

func TestParityOnEnvironments(t *testing.T) {
	for _, name := range parityRevisions {
		t.Run(name, func(t *testing.T) {
			r := open(t, name)
			rendered := 0
			for name, given := range r.environments(t) {
				contexts := [][]string{{"management"}, {"management", "bootstrap"}}
				if strings.HasPrefix(name, "workload-clusters/") {
					contexts, given = [][]string{{"workload-cluster"}}, helm.Merge(codec.FromYAML(inherited), given)
				}
				for _, context := range contexts {
					t.Run(strings.ReplaceAll(name, "/", "-")+"-"+context[len(context)-1], func(t *testing.T) {
						if r.compare(t, helm.Request{Name: "sylva-units", Namespace: "sylva-system", Defaults: r.context(t, context...), Values: given}, r.helpers) {
							rendered++
						}
					})
				}
			}
			if rendered == 0 {
				t.Error("no environment renders")
			}
		})
	}
}
