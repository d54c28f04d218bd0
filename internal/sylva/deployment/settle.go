package deployment

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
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
func Upgrade(from, to *Site) (old, next *Site, err error) {
	old, next = from.copy(), to.copy()
	if err := upgrade(old.Management(), next.Management()); err != nil {
		return nil, nil, err
	}
	byNamespace := map[string]*Cluster{}
	for _, c := range old.Clusters[1:] {
		byNamespace[c.Namespace] = c
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range next.Clusters[1:] {
		if was := byNamespace[c.Namespace]; was != nil {
			group.Go(func() error { return upgrade(was, c) })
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

// upgrade renders one cluster's two sides.
func upgrade(was, will *Cluster) error {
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
	return will.renderOver(was.site.left, was.Release)
}

// NextApply renders the cluster as the apply after this one would: at another commit, revision, time and chance,
// and over what this one leaves. management is that apply's release of the management cluster, or nil.
func (c *Cluster) NextApply(management *Release) (*Release, error) {
	v := Variation{Management: management, OtherPin: true, nextApply: true}
	if c.site.left != nil {
		var err error
		if v.left, err = c.Release.leaves(); err != nil {
			return nil, err
		}
	}
	return c.Render(v)
}

// renderOver renders the cluster again, over what an installed release has left.
func (c *Cluster) renderOver(left helm.Facts, installed *Release) error {
	// Clusters are rendered side by side, so each has its own view of the site.
	view := *c.site
	view.left, c.site = left, &view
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

// lookupOver returns the chart's lookup: it finds the facts, and else what an earlier release has left in the cluster's namespace.
func (c *Cluster) lookupOver(left helm.Facts) Lookup {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := c.site.Facts(apiVersion, kind, namespace, name)
		if len(found) > 0 || err != nil || namespace != c.Namespace {
			return found, err
		}
		return left.Lookup(apiVersion, kind, namespace, name)
	}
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
