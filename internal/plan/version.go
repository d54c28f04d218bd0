package plan

import (
	"cmp"
	"fmt"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/release"
)

// VersionChange is a chart, a source or a provider that gets another version.
type VersionChange struct {
	// Kind is chart, source or provider.
	Kind string `json:"kind"`
	// Before and After are as Flux takes them: a version, a range, a tag, a branch, a commit or a digest.
	Before string `json:"before"`
	After  string `json:"after"`
}

func (v VersionChange) String() string { return fmt.Sprintf("%s %s -> %s", v.Kind, v.Before, v.After) }

// side is an object before or after a change, and a way to read the source that it names.
type side struct {
	Located
	find finder
}

// versionOf returns the version that an object installs. kind is empty if it has none.
func versionOf(o side) (kind, text string, err error) {
	spec := release.Map(o.Object, "spec")
	var ref map[string]any
	switch groupKind := o.Ref().GroupKind(); {
	case groupKind.Group == operatorGroup:
		return "provider", cmp.Or(release.Text(spec, "version"), "latest"), nil
	case groupKind == kustomizationKind:
		kind, ref = "source", release.Map(spec, "sourceRef")
	case groupKind != helmReleaseKind:
		return "", "", nil
	case spec["chartRef"] != nil:
		kind, ref = "chart", release.Map(spec, "chartRef")
	case fromHelmRepository(o.Unstructured):
		return "chart", cmp.Or(release.Text(spec, "chart", "spec", "version"), "latest"), nil
	default:
		kind, ref = "source", release.Map(spec, "chart", "spec", "sourceRef")
	}
	source, err := o.find(Ref{
		Group: sourcev1.GroupVersion.Group, Kind: release.Text(ref, "kind"), Name: release.Text(ref, "name"),
		Namespace: cmp.Or(release.Text(ref, "namespace"), o.GetNamespace()), Remote: o.Remote,
	})
	if err != nil || source == nil {
		return "", "", err
	}
	// In the order in which source-controller prefers them. A HelmChart has a version.
	for _, key := range []string{"digest", "commit", "name", "semver", "tag", "branch"} {
		text = cmp.Or(text, release.Text(source.Object, "spec", "ref", key))
	}
	return kind, cmp.Or(text, release.Text(source.Object, "spec", "version"), "latest"), nil
}

func fromHelmRepository(o *unstructured.Unstructured) bool {
	return release.Text(o.Object, "spec", "chart", "spec", "sourceRef", "kind") == sourcev1.HelmRepositoryKind
}

// deployedVersion returns that of the chart that Helm last installed with success, if a live HelmRelease says so.
func deployedVersion(o *unstructured.Unstructured) string {
	for _, snapshot := range release.Maps(o.Object, "status", "history") {
		if snapshot["status"] == "deployed" {
			return release.Text(snapshot, "chartVersion")
		}
	}
	return ""
}

// versionChange returns nil if an object installs the same version on both sides.
func versionChange(was, will side) (*VersionChange, error) {
	_, from, err := versionOf(was)
	if err != nil {
		return nil, err
	}
	kind, to, err := versionOf(will)
	if err != nil || from == "" || to == "" {
		return nil, err
	}
	// The spec may ask for a range, or for an upgrade that failed. Setting that back is no downgrade.
	if deployed := deployedVersion(was.Unstructured); deployed != "" && fromHelmRepository(was.Unstructured) && (from != to || exact(to) != nil) {
		from = deployed
		if a, b := exact(from), exact(to); a != nil && b != nil && a.EqualTo(b) {
			return nil, nil
		}
	}
	if from == to {
		return nil, nil
	}
	return &VersionChange{Kind: kind, Before: from, After: to}, nil
}

// exact returns nil for what is no single version. Rancher's charts have the application's after +up.
func exact(text string) *version.Version {
	if _, upstream, found := strings.Cut(text, "+up"); found {
		text = upstream
	}
	v, _ := version.ParseSemantic(text) // nil with an error
	return v
}

// judgeStep holds a change of version to the steps that its unit declares.
func (e *UnitEdit) judgeStep(v VersionChange, rules release.Upgrade) {
	forward := rules.Downgrade != nil && !*rules.Downgrade
	from, to, step := exact(v.Before), exact(v.After), uint(rules.MaxMinorStep)
	refuse := func(format string, args ...any) {
		e.refused = append(e.refused, refusal{code: "version-step", message: fmt.Sprintf(format, args...), value: v.After})
	}
	switch {
	case !forward && step == 0:
	case to == nil:
		refuse("it can only take some steps from %s, and %s may be any version: give an exact one", v.Before, v.After)
	case from == nil:
		e.unknown = append(e.unknown, fmt.Sprintf("it can only take some steps, and %s is no exact version: this plan cannot tell whether %s is one of them", v.Before, v.After))
	case forward && to.LessThan(from):
		refuse("it cannot go back from %s to %s: keep %s, or a later version", v.Before, v.After, v.Before)
	case step == 0:
	case to.Major() == from.Major() && to.Minor() > from.Minor()+step:
		refuse("it cannot go from %s to %s in one step: apply a version %d.%d first", v.Before, v.After, from.Major(), from.Minor()+step)
	case to.Major() > from.Major()+1 || to.Major() > from.Major() && to.Minor() >= step:
		refuse("it cannot go from %s to %s in one step: apply the versions up to %d.0 first", v.Before, v.After, from.Major()+1)
	}
}
