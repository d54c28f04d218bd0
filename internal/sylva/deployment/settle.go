package deployment

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Upgrade returns two sites as Helm renders them over a cluster on which the first is installed,
// and has been applied again since, so that its one-shot units are done. The facts of the
// user's come first. A cluster whose edit the chart refuses keeps its old release, and gets a Refusal.
// sameClusterChart says whether both sides have the same sylva-capi-cluster.
func Upgrade(from, to *Site, sameClusterChart bool) (old, next *Site, err error) {
	old, next = from.copy(), to.copy()
	if err := upgrade(old.Management(), next.Management(), sameClusterChart); err != nil {
		return nil, nil, err
	}
	sameHeritage := sameClusterChart && handsDownAlike(from, to) && handsDownAlike(old, next)
	byNamespace := map[string]*Cluster{}
	for _, c := range old.Clusters[1:] {
		byNamespace[c.Namespace] = c
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range next.Clusters[1:] {
		if was := byNamespace[c.Namespace]; was != nil {
			group.Go(func() error { return upgrade(was, c, sameHeritage) })
		}
	}
	return old, next, group.Wait()
}

func (s *Site) copy() *Site {
	copied := *s
	copied.Clusters = nil
	for _, c := range s.Clusters {
		cluster := *c
		cluster.site = &copied
		copied.Clusters = append(copied.Clusters, &cluster)
	}
	return &copied
}

// handsDownAlike reports whether two management clusters give their workload clusters the same.
func handsDownAlike(a, b *Site) bool {
	was, will := a.Management().Release, b.Management().Release
	before, oldErr := was.Images()
	after, newErr := will.Images()
	return oldErr == nil && newErr == nil && codec.Equal(before, after) && codec.Equal(was.Inheritance(), will.Inheritance())
}

// upgrade renders one cluster's two sides. Where they have the same input, no lookup can set them apart, and that time is saved.
// restAlike says that of the input that neither side holds.
func upgrade(was, will *Cluster, restAlike bool) error {
	chart := was.site.Catalog.Folder(chartDir).Digest
	sameChart := chart != "" && chart == will.site.Catalog.Folder(chartDir).Digest && slices.Equal(was.files(false), will.files(false))
	if sameChart && restAlike && sameFolders(was.Release, will.Release) && sameOwnPaths(was, will) && len(values.Diff(was.Values, will.Values)) == 0 && codec.Equal(was.Release.Values, will.Release.Values) {
		return nil
	}
	// The first apply after the installation runs the one-shot units, and the second finds them done.
	for range 2 {
		left, err := was.Release.leaves()
		if err != nil {
			return err
		}
		if err := was.renderOver(left, was.Release); err != nil {
			return err
		}
	}
	return will.renderOver(was.site.left[was.Namespace], was.Release)
}

// sameFolders reports whether two checkouts have the same for the units, those that only an upgrade enables included.
func sameFolders(a, b *Release) bool {
	if a.Catalog == b.Catalog {
		return true
	}
	was, oldErr := a.Units()
	will, newErr := b.Units()
	return oldErr == nil && newErr == nil && a.Catalog.Folder("kustomize-units").Digest == b.Catalog.Folder("kustomize-units").Digest &&
		slices.EqualFunc(was, will, func(x, y *Unit) bool { return x.Folder.Digest+x.Unbuilt == y.Folder.Digest+y.Unbuilt })
}

func sameOwnPaths(was, will *Cluster) bool {
	a, b := was.site.Catalog, will.site.Catalog
	return a == b || !slices.ContainsFunc(slices.Concat(was.ownPaths(), will.ownPaths()), func(name string) bool { return a.tree(name).Digest != b.tree(name).Digest })
}

// renderOver renders the cluster again, over what an installed release has left.
func (c *Cluster) renderOver(left helm.Facts, installed *Release) error {
	// Clusters are rendered side by side, so each has its own view of the site.
	view := *c.site
	view.left, c.site = map[string]helm.Facts{c.Namespace: left}, &view
	// Load has held these values to the schema.
	r, err := c.Render(Variation{Values: c.Values})
	if _, isRefusal := errors.AsType[*engine.Error](err); !isRefusal {
		c.Release = r
		return err
	}
	c.Refusal = c.refusal(err, c.Release.Secrets().With(installed.Secrets()), values.Diff(installed.Given, c.Values))
	c.Release, c.Values = installed, installed.Given
	return nil
}

// refusal returns the chart's words for a failure. It is at the user's line if there is only one edit.
func (c *Cluster) refusal(err error, secrets Secrets, edits []values.Change) *values.Problem {
	var problems values.Problems
	_ = c.report(err, false, &problems) // it only returns what is no failure of the chart
	refusal := *problems.All()[0]
	refusal.Message, refusal.Pos = secrets.Hide(refusal.Message), values.Position{}
	if len(edits) == 1 {
		refusal.Pos = edits[0].Where()
	}
	return &refusal
}

// lookup is the chart's: it finds the facts, and else what an earlier release has left.
func (s *Site) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	found, err := s.Facts(apiVersion, kind, namespace, name)
	if len(found) > 0 || err != nil {
		return found, err
	}
	return s.left[namespace].Lookup(apiVersion, kind, namespace, name)
}

// leaves returns what a cluster holds once Flux has reconciled all of the release.
func (r *Release) leaves() (helm.Facts, error) {
	metadata := map[string]any{"name": statusUnit, "namespace": r.Namespace, "annotations": map[string]any{revisionAnnotation: "2"}}
	entry := map[string]any{"id": r.Namespace + "_" + statusUnit + "__ConfigMap", "v": "v1"}
	facts := helm.Facts{{
		"apiVersion": kustomizeAPI, "kind": "Kustomization", "metadata": metadata,
		"status": map[string]any{"inventory": map[string]any{"entries": []any{entry}}},
	}}
	known, err := r.HasStatusFact()
	for _, o := range r.Objects {
		facts = append(facts, asStored(o))
	}
	if record := r.record(); record != nil && !known {
		facts = append(facts, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": record})
	}
	return facts, err
}

// OneShots returns the units that the release records as done, so that the next one leaves them out.
func (r *Release) OneShots() []string {
	return codec.SortedKeys(codec.FromYAML(release.Text(r.record(), "one-shot-units")))
}

// record returns the data of the ConfigMap that says which one-shot units are done. It may be nil.
func (r *Release) record() map[string]any {
	for _, o := range r.Objects {
		if patches := release.Maps(o.Object, "spec", "patches"); o.GetKind() == "Kustomization" && o.GetName() == statusUnit && len(patches) > 0 {
			return release.Map(codec.FromYAML(release.Text(patches[0], "patch")), "data")
		}
	}
	return nil
}

// HasStatusFact reports whether the facts say how far the release's installation has come.
func (r *Release) HasStatusFact() (bool, error) {
	status, err := r.facts(kustomizeAPI, "Kustomization", r.Namespace, statusUnit)
	return len(status) > 0, err
}

// pinnedPassword matches a password that the chart has drawn. With randomness pinned, all are the same.
var pinnedPassword = regexp.MustCompile(`(?m)^ +[\w-]+: a{64}$`)

// asStored returns an object as an API server gives it back. Each password that the chart keeps gets a value of its own.
func asStored(o *unstructured.Unstructured) map[string]any {
	if o.GetKind() != "Secret" {
		return o.Object
	}
	stored, data := maps.Clone(o.Object), map[string]any{}
	for key, value := range Data(o) {
		if o.GetName() == valuesObject {
			value = pinnedPassword.ReplaceAllStringFunc(value, func(line string) string {
				name, _, _ := strings.Cut(line, ":")
				return fmt.Sprintf("%s: p%x", name, sha256.Sum256([]byte(o.GetNamespace()+name)))
			})
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(stored, "stringData")
	stored["data"] = data
	return stored
}
