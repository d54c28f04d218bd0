package plan

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Expires matches what has a finished job deleted. Flux then makes it again, and it runs again.
var Expires = regexp.MustCompile(`ttlSecondsAfterFinished|cleanup\.kyverno\.io(/|~1)ttl`)

// limitExpiringJobs names the units with such a job. An apply has Flux reconcile every unit, changed or not.
func (p *planner) limitExpiringJobs() {
	var units []string
	for _, u := range p.after.Units {
		expires := func(o *unstructured.Unstructured) bool {
			mayRun := o.GetKind() == "Job" || o.GetKind() == "Pod" || o == u.kustomization()
			return mayRun && Expires.MatchString(fmt.Sprint(o.GetLabels(), o.Object["spec"]))
		}
		if !p.before.Live && p.meetsExisting(u.Name) && (u.Expires || slices.ContainsFunc(u.Objects, expires)) {
			units = append(units, u.Name)
		}
	}
	if len(units) > 0 {
		p.out.AddLimits(Limit{Code: "job-expires", MayHideChange: true,
			Message: "these units have a job that is deleted when it is done, so any apply may run it again, and what it does is not listed: " + Names(units)})
	}
}
