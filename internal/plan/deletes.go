package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// HookAnnotation says at which steps Helm makes an object, which is then no part of the release.
const HookAnnotation = "helm.sh/hook"

var (
	// deletion matches a command that deletes something, or has a machine replaced.
	deletion = regexp.MustCompile(`\b(kubectl\b(.|\\\n)*\b(delete|remediate-machine)|helm\b(.|\\\n)*\b(uninstall|delete)|clusterctl\b(.|\\\n)*\b(rollout|delete))\b`)
	// kubectlEdit matches a command that changes an object, and machineName a name for a pool or a host.
	kubectlEdit = regexp.MustCompile(`\bkubectl\b(.|\\\n)*\b(scale|patch|replace|apply|annotate|label|set)\b`)
	machineName = regexp.MustCompile(`(?i)\b(machine\w*|\w*controlplanes?|baremetalhosts?|bmh|md|kcp)\b`)
	// timeToLive matches the label by which Kyverno deletes an object. A spec may put it on others.
	timeToLive = regexp.MustCompile(`cleanup\.kyverno\.io(/|~1)ttl\W+(value\W+)?[\w:-]*`)
)

// deletes reports whether a script may delete something, or change machines.
func deletes(script string) bool {
	if !strings.Contains(script, "ctl") && !strings.Contains(script, "helm") {
		return false
	}
	script = listItem.ReplaceAllString(script, " ")
	return deletion.MatchString(script) || kubectlEdit.MatchString(script) && machineName.MatchString(script)
}

// DeletesMore reports whether a unit's objects get or change a script, a job or a policy of Kyverno's that deletes objects.
// A new job with credentials counts too, since its image or a script elsewhere may do that.
func DeletesMore(was, will []*unstructured.Unstructured) bool {
	known, old := deletionsIn(was), byRef(was)
	startsJob := slices.ContainsFunc(will, func(o *unstructured.Unstructured) bool {
		return isJob(o) && hasCredentials(o) && old[RefOf(o)] == nil
	})
	return startsJob || slices.ContainsFunc(deletionsIn(will), func(text string) bool { return !slices.Contains(known, text) })
}

// Deletes reports whether some objects have a script, a job or a policy that is seen to delete objects.
func Deletes(objects []*unstructured.Unstructured) bool { return len(deletionsIn(objects)) > 0 }

func isJob(o *unstructured.Unstructured) bool {
	return slices.Contains([]string{"Job", "CronJob", "Pod"}, o.GetKind())
}

func isCleanupPolicy(o *unstructured.Unstructured) bool {
	return strings.HasSuffix(o.GetKind(), "CleanupPolicy") || strings.HasSuffix(o.GetKind(), "DeletingPolicy")
}

// mutatesMachines reports whether an object is a policy or a webhook that edits pools or hosts.
func mutatesMachines(o *unstructured.Unstructured) bool {
	if kind := o.GetKind(); !strings.HasSuffix(kind, "Policy") && kind != "MutatingWebhookConfiguration" {
		return false
	}
	rules := fmt.Sprint(o.GetKind(), o.Object["spec"], o.Object["webhooks"])
	return strings.Contains(strings.ToLower(rules), "mutat") && machineName.MatchString(rules)
}

// credentials matches the fields by which a printed pod gets an account or a Secret.
var credentials = regexp.MustCompile(`\b(serviceAccount(Name)?|secret(Name|Ref|KeyRef)?|hostPath):`)

func hasCredentials(o *unstructured.Unstructured) bool {
	return credentials.MatchString(fmt.Sprint(o.Object["spec"]))
}

// deletionsIn returns each whole, since any part may decide what goes.
func deletionsIn(objects []*unstructured.Unstructured) (found []string) {
	for _, o := range objects {
		switch kind := o.GetKind(); {
		case isCleanupPolicy(o):
			found = append(found, fmt.Sprint(o.Object["spec"]))
		case mutatesMachines(o):
			found = append(found, fmt.Sprint(o.Object["spec"], o.Object["webhooks"]))
		case isJob(o):
			if spec := fmt.Sprint(o.Object["spec"]); slices.ContainsFunc(append(textsOf(o), spec), deletes) {
				found = append(found, spec+o.GetAnnotations()[HookAnnotation])
			}
		case kind != crdKind.Kind:
			for _, text := range textsOf(o) {
				if deletes(text) {
					found = append(found, text)
				}
			}
		}
		for _, ttl := range timeToLive.FindAllString(fmt.Sprint(o.GetLabels(), o.Object["spec"]), -1) {
			found = append(found, RefOf(o).String()+ttl)
		}
	}
	// A script takes what it deletes from the job that runs it.
	for _, o := range objects {
		if spec := release.Map(o.Object, "spec"); len(found) > 0 && isJob(o) {
			found = append(found, fmt.Sprint(release.At(spec, "jobTemplate", "spec", "template", "spec"), release.At(spec, "template", "spec"), spec["containers"]))
		}
	}
	return found
}

// listItem matches what parts the words of a command that is a list in YAML.
var listItem = regexp.MustCompile(`\n\s*(- |args:)`)

// textsOf returns an object's strings, a Secret's decoded, and each of its lists of words as one.
func textsOf(o *unstructured.Unstructured) (texts []string) {
	if kind := RefOf(o).GroupKind(); kind == secretKind || kind == configMapKind {
		return slices.Sorted(maps.Values(dataOf(o)))
	}
	var collect func(v any)
	collect = func(v any) {
		switch v := v.(type) {
		case string:
			texts = append(texts, v)
		case []any:
			for _, item := range v {
				collect(item)
			}
		case map[string]any:
			if v["command"] != nil || v["args"] != nil {
				texts = append(texts, fmt.Sprint(v["image"], " ", v["command"], v["args"]))
			}
			for _, field := range v {
				collect(field)
			}
		}
	}
	collect(o.Object)
	return texts
}

// machineVersion matches the apiVersion of an object of Cluster API or of Metal3, in printed values.
var machineVersion = regexp.MustCompile(`apiVersion\W+([\w.]*cluster\.x-k8s|metal3)\.io/`)

// SpellsOutMachines reports whether a chart's values, or an object that may give it some, hold objects that machines are made from.
func SpellsOutMachines(o *unstructured.Unstructured) bool {
	switch RefOf(o).GroupKind() {
	case helmReleaseKind:
		return machineVersion.MatchString(fmt.Sprint(release.At(o.Object, "spec", "values")))
	case secretKind, configMapKind:
		return slices.ContainsFunc(textsOf(o), machineVersion.MatchString)
	}
	return false
}

// markRetargeted records a unit whose deletions differ once Flux has built it. Only an offline plan has both sides built.
func (r *remover) markRetargeted(unit string) {
	old, offline := r.state.(assumed)
	if !offline || r.unassisted {
		return
	}
	objects := func(c *contents) (all []*unstructured.Unstructured) {
		for _, o := range c.objects[unit] {
			all = append(all, o.Unstructured)
		}
		return all
	}
	was, will := objects(old.contents), objects(r.next)
	if !sameObjects(was, will) && DeletesMore(was, will) {
		r.out.retargeted = append(r.out.retargeted, unit)
	}
}

// limitSpelledMachines names the units that change and have such a chart.
func (p *planner) limitSpelledMachines() {
	for _, u := range p.out.Units {
		has := func(side *Content) bool { return side != nil && slices.ContainsFunc(side.Objects, SpellsOutMachines) }
		if p.meetsExisting(u.Name) && (has(FindUnit(p.before.Units, u.Name)) || has(FindUnit(p.after.Units, u.Name))) {
			p.out.AddLimits(Limit{Code: "machines-in-chart", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s changes, and has values with objects of Cluster API or Metal3. What those do to machines is not judged", u.Name)})
		}
	}
}

// limitScripts names the units that get such a command or policy.
func (p *planner) limitScripts() {
	units := slices.Clone(p.before.retargeted)
	for _, u := range p.out.Units {
		var old []*unstructured.Unstructured
		if was := FindUnit(p.before.Units, u.Name); was != nil {
			old = was.Objects
		}
		will := FindUnit(p.after.Units, u.Name)
		if will != nil && p.meetsExisting(u.Name) && (will.DeletesMore || DeletesMore(old, will.Objects)) {
			units = append(units, u.Name)
		}
	}
	if len(units) > 0 {
		p.out.AddLimits(Limit{Code: "job-deletes", MayHideChange: true,
			Message: "these units get or change a job, a script or a policy that may delete objects, and only running it would tell which: " + Names(slices.Compact(slices.Sorted(slices.Values(units))))})
	}
}
