package deployment

import (
	"encoding/base64"
	"errors"
	"maps"
	"runtime"
	"slices"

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
func Upgrade(from, to *Site) (old, next *Site, err error) {
	applied, err := from.over(from)
	if err != nil {
		return nil, nil, err
	}
	if old, err = from.over(applied); err != nil {
		return nil, nil, err
	}
	next, err = to.renderWith(old.left, old)
	return old, next, err
}

// over renders the site again, over what another has left in the cluster.
func (s *Site) over(installed *Site) (*Site, error) {
	left := map[string]helm.Facts{}
	for _, c := range installed.Clusters {
		facts, err := c.Release.leaves()
		if err != nil {
			return nil, err
		}
		left[c.Namespace] = facts
	}
	return s.renderWith(left, installed)
}

func (s *Site) renderWith(left map[string]helm.Facts, installed *Site) (*Site, error) {
	next := *s
	next.left, next.Clusters = left, nil
	for _, c := range s.Clusters {
		copied := *c
		copied.site = &next
		next.Clusters = append(next.Clusters, &copied)
	}
	if err := next.Management().upgrade(installed); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range next.Clusters[1:] {
		group.Go(func() error { return c.upgrade(installed) })
	}
	return &next, group.Wait()
}

func (c *Cluster) upgrade(installed *Site) error {
	// Load has held these values to the schema.
	r, err := c.Render(Variation{Values: c.Values})
	if _, isRefusal := errors.AsType[*engine.Error](err); !isRefusal {
		c.Release = r
		return err
	}
	secrets, fresh := c.Release.Secrets(), c.Release
	if i := slices.IndexFunc(installed.Clusters, func(old *Cluster) bool { return old.Namespace == c.Namespace }); i >= 0 {
		c.Release = installed.Clusters[i].Release
	}
	c.Refusal = c.refusal(err, secrets.With(c.Release.Secrets()), values.Diff(c.Release.Given, fresh.Given))
	c.Values = c.Release.Given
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
		if o.GetKind() != "Kustomization" || o.GetName() != statusUnit || known {
			continue
		}
		// Its patch is the ConfigMap that says which one-shot units are done.
		for _, patch := range release.Maps(o.Object, "spec", "patches") {
			data := release.Map(codec.FromYAML(release.Text(patch, "patch")), "data")
			facts = append(facts, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
		}
	}
	return facts, err
}

// HasStatusFact reports whether the facts say how far the release's installation has come.
func (r *Release) HasStatusFact() (bool, error) {
	status, err := r.facts(kustomizeAPI, "Kustomization", r.Namespace, statusUnit)
	return len(status) > 0, err
}

// asStored returns an object as an API server gives it back.
func asStored(o *unstructured.Unstructured) map[string]any {
	if o.GetKind() != "Secret" {
		return o.Object
	}
	stored, data := maps.Clone(o.Object), map[string]any{}
	for key, value := range Data(o) {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(stored, "stringData")
	stored["data"] = data
	return stored
}
