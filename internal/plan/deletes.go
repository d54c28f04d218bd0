package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// deletion matches a line of a script that deletes something, or has a machine replaced.
var deletion = regexp.MustCompile(`(?m)\b(kubectl\b.*\b(delete|remediate-machine)|helm\b.*\b(uninstall|delete))\b.*$`)

// DeletesMore reports whether a unit's objects get a command, or a policy of Kyverno's, that deletes objects.
func DeletesMore(was, will []*unstructured.Unstructured) bool {
	known := deletionsIn(was)
	return slices.ContainsFunc(deletionsIn(will), func(command string) bool { return !slices.Contains(known, command) })
}

func deletionsIn(objects []*unstructured.Unstructured) (found []string) {
	for _, o := range objects {
		if kind := o.GetKind(); strings.HasSuffix(kind, "CleanupPolicy") || strings.HasSuffix(kind, "DeletingPolicy") {
			found = append(found, fmt.Sprint(o.Object["spec"]))
		}
		mapStrings(o.Object, func(text string) string {
			if strings.Contains(text, "kubectl") || strings.Contains(text, "helm ") {
				found = append(found, deletion.FindAllString(text, -1)...)
			}
			return text
		})
	}
	return found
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
			Message: "these units get a script or a policy that deletes objects, and only running it would tell which: " + Names(units)})
	}
}
