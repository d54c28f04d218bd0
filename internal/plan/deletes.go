package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// HookAnnotation says at which steps Helm makes an object, which is then no part of the release.
const HookAnnotation = "helm.sh/hook"

// deletion matches a command that deletes something, or has a machine replaced.
var deletion = regexp.MustCompile(`\b(kubectl\b(.|\\\n)*\b(delete|remediate-machine|` + machineEdit + `)|helm\b(.|\\\n)*\b(uninstall|delete))\b`)

// machineEdit matches kubectl's ways to change a pool or a host.
const machineEdit = `(scale|patch|replace)\b(.|\\\n)*\b(?i:machine\w*|\w*controlplanes?|baremetalhosts?|bmh|md|kcp)`

// DeletesMore reports whether a unit's objects get or change a script, a job or a policy of Kyverno's that deletes objects.
func DeletesMore(was, will []*unstructured.Unstructured) bool {
	known := deletionsIn(was)
	return slices.ContainsFunc(deletionsIn(will), func(text string) bool { return !slices.Contains(known, text) })
}

// deletionsIn returns each whole, since any part may decide what goes.
func deletionsIn(objects []*unstructured.Unstructured) (found []string) {
	for _, o := range objects {
		switch kind := o.GetKind(); {
		case strings.HasSuffix(kind, "CleanupPolicy"), strings.HasSuffix(kind, "DeletingPolicy"):
			found = append(found, fmt.Sprint(o.Object["spec"]))
		case kind == "Job", kind == "CronJob", kind == "Pod":
			// A container's args are printed before its command.
			if spec := fmt.Sprint(o.Object["spec"]); deletion.MatchString(spec + spec) {
				found = append(found, spec+o.GetAnnotations()[HookAnnotation])
			}
		case kind != crdKind.Kind:
			mapStrings(o.Object, func(text string) string {
				if (strings.Contains(text, "kubectl") || strings.Contains(text, "helm ")) && deletion.MatchString(text) {
					found = append(found, text)
				}
				return text
			})
		}
		if ttl := release.Text(o.Object, "metadata", "labels", "cleanup.kyverno.io/ttl"); ttl != "" {
			found = append(found, RefOf(o).String()+ttl)
		}
	}
	return found
}

// machineVersion matches the apiVersion of an object of Cluster API or of Metal3, in printed values.
var machineVersion = regexp.MustCompile(`apiVersion\W+([\w.]*cluster\.x-k8s|metal3)\.io/`)

// SpellsOutMachines reports whether a chart's values hold objects that machines are made from.
func SpellsOutMachines(o *unstructured.Unstructured) bool {
	return RefOf(o).GroupKind() == helmReleaseKind && machineVersion.MatchString(fmt.Sprint(release.At(o.Object, "spec", "values")))
}

// limitSpelledMachines names the units that change and have such a chart.
func (p *planner) limitSpelledMachines() {
	for _, u := range p.out.Units {
		has := func(side *Content) bool { return side != nil && slices.ContainsFunc(side.Objects, SpellsOutMachines) }
		if len(p.before.Units) > 0 && (has(FindUnit(p.before.Units, u.Name)) || has(FindUnit(p.after.Units, u.Name))) {
			p.out.AddLimits(Limit{Code: "machines-in-chart", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s changes, and its chart's values have objects of Cluster API or Metal3. What those do to machines is not judged", u.Name)})
		}
	}
}

// limitScripts names the units of an existing cluster that get such a command or policy.
func (p *planner) limitScripts() {
	var units []string
	for _, u := range p.out.Units {
		var old []*unstructured.Unstructured
		if was := FindUnit(p.before.Units, u.Name); was != nil {
			old = was.Objects
		}
		// The commands of the unit cluster run on new machines only.
		will := FindUnit(p.after.Units, u.Name)
		if len(p.before.Units) > 0 && will != nil && u.Name != release.ClusterUnit && (will.DeletesMore || DeletesMore(old, will.Objects)) {
			units = append(units, u.Name)
		}
	}
	if len(units) > 0 {
		p.out.AddLimits(Limit{Code: "job-deletes", MayHideChange: true,
			Message: "these units get or change a script or a policy that deletes objects, and only running it would tell which: " + Names(units)})
	}
}
