package deployment

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Installed returns the releases that the site's facts show, by namespace. catalogAt returns the checkout of a
// revision of sylva-core, which may be "". If it returns nil, a release is taken to be from the site's own.
func (s *Site) Installed(catalogAt func(revision string) (*Catalog, error)) (map[string]*Release, error) {
	list, err := s.Facts(kustomizeAPI, "Kustomization", "", "")
	if err != nil {
		return nil, err
	}
	releases := map[string]*Release{}
	for _, item := range release.Maps(list, "items") {
		o := &unstructured.Unstructured{Object: item}
		ns := o.GetNamespace()
		// A preview is suspended in a namespace of its own.
		ofChart := o.GetLabels()[unitLabel] != "" || o.GetAnnotations()["meta.helm.sh/release-name"] == releaseName
		if !ofChart || o.GetDeletionTimestamp() != nil || ns == "sylva-units-preview" {
			continue
		}
		if releases[ns] == nil {
			releases[ns] = &Release{Namespace: ns, Installed: true, facts: s.Facts}
		}
		releases[ns].Objects = append(releases[ns].Objects, o)
	}
	management := releases[s.Management().Namespace]
	if management == nil {
		return nil, fmt.Errorf("this is no management cluster that Sylva's scripts built: its namespace %s has none of their units", s.Management().Namespace)
	}
	for _, r := range releases {
		if r != management {
			r.management = management
		}
		if err := r.readValues(s.Management().Values.At(osimage.LockKey)); err != nil {
			return nil, err
		}
		if err := r.readDelivery(); err != nil {
			return nil, err
		}
		if r.Revision, err = r.installedRevision(); err != nil {
			return nil, err
		}
		if r.Catalog, err = catalogAt(r.Revision); err != nil {
			return nil, err
		}
		if r.Catalog == nil {
			r.Catalog, r.CatalogAssumed = s.Catalog, true
		}
	}
	return releases, nil
}

func (r *Release) readValues(lock *values.Node) error {
	final, err := r.find("v1", "Secret", valuesObject)
	if err != nil {
		return err
	}
	r.Values = codec.FromYAML(Data(final)["values"])
	// Until its hook has run, the gate of an earlier revision stays beside the newest.
	slices.SortStableFunc(r.Objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(revision(b), revision(a)) })
	helmRelease, err := r.find(helmAPI, "HelmRelease", releaseName)
	if helmRelease == nil {
		return err
	}
	var layers []*values.Node
	for _, ref := range release.Maps(helmRelease.Object, "spec", "valuesFrom") {
		if name := release.Text(ref, "name"); name == "mgmt-cluster-state-values" || name == "shared-workload-clusters-settings" {
			continue
		}
		layer, err := r.referenceLayer(ref)
		if err != nil {
			return err
		}
		layers = append(layers, layer)
	}
	inline := values.From(release.Map(helmRelease.Object, "spec", "values"), r.position("HelmRelease", releaseName), false)
	r.Given = values.Merge(append(layers, inline)...).With(values.Path{osimage.LockKey}, lock)
	return nil
}

func revision(o *unstructured.Unstructured) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(o.GetName(), "root-dependency-")) // any other has none
	return n
}

func (r *Release) position(kind, name string) values.Position {
	return values.Position{Source: &values.Source{Name: fmt.Sprintf("%s %s/%s", kind, r.Namespace, name)}}
}

func (r *Release) referenceLayer(ref map[string]any) (*values.Node, error) {
	layer, err := r.addReference(nil, ref)
	return values.From(helm.WholeNumbers(layer), r.position(release.Text(ref, "kind"), release.Text(ref, "name")), ref["kind"] == "Secret"), err
}

// withClusterValues adds to a cluster's values those that only its HelmRelease
// in the facts has: what jobs found, and what Sylva's scripts put in place of their placeholders.
func (c *Cluster) withClusterValues(tree *values.Node) (*values.Node, error) {
	r := &Release{Namespace: c.Namespace, facts: c.site.Facts}
	helmRelease, err := r.find(helmAPI, "HelmRelease", releaseName)
	if err != nil {
		return nil, err
	} else if helmRelease == nil {
		helmRelease = &unstructured.Unstructured{}
	}
	for _, ref := range release.Maps(helmRelease.Object, "spec", "valuesFrom") {
		if release.Text(ref, "targetPath") != "" {
			layer, err := r.referenceLayer(ref)
			if err != nil {
				return nil, err
			}
			tree = values.Merge(tree, layer)
		}
	}
	inline := values.From(release.Map(helmRelease.Object, "spec", "values"), r.position("HelmRelease", releaseName), false)
	if !c.input.Sylva {
		return values.Merge(inline, tree), nil
	}
	return c.site.Catalog.FillPlaceholders(tree, inline), nil
}

// anyCommit matches the placeholder of the commit, and what stands in for it offline.
var anyCommit = regexp.MustCompile(CommitPlaceholder + `|\b0{40}\b`)

// HasCommit reports whether Sylva's scripts put the checkout's commit into a text.
func HasCommit(text string) bool { return anyCommit.MatchString(text) }

// FillPlaceholders replaces what Sylva's scripts do in an environment: by the installed value, or else by the chart's default.
func (c *Catalog) FillPlaceholders(tree, installed *values.Node) *values.Node {
	defaults := strings.NewReplacer(
		CommitPlaceholder, strings.Repeat("0", 40),
		"SYLVA_CORE_REPO", release.Text(c.Chart.Defaults, "source_templates", "sylva-core", "spec", "url"),
		"SYLVA_BASE_OCI_REGISTRY", strings.TrimPrefix(release.Text(c.Chart.Defaults, "sylva_base_oci_registry"), "oci://"),
	)
	tree.Leaves(func(path values.Path, leaf *values.Node) {
		if filled := defaults.Replace(leaf.Text); filled != leaf.Text {
			tree = tree.With(path, cmp.Or(installed.At(path...), values.From(filled, leaf.Pos, leaf.Secret)))
		}
	})
	return tree
}
