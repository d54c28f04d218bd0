package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// upgrade is a change to a Cluster API provider. A new controller may judge the
// same machines outdated, with no change to any object.
type upgrade struct {
	unit string
	// core is set when every cluster uses the provider.
	core     bool
	from, to string
	// cause is the edit of its version, if there was one.
	cause *Cause
}

const operatorGroup = "operator.cluster.x-k8s.io"

func isProvider(o *unstructured.Unstructured) bool {
	return o.GroupVersionKind().Group == operatorGroup
}

func upgrades(management Pair) []upgrade {
	if management.Before == nil {
		return nil
	}
	var found []upgrade
	for _, after := range management.After.Units {
		before := FindUnit(management.Before.Units, after.Name)
		// Of a unit with patches, a live plan has no objects, so the values tell too.
		declared := management.After.Values.At("units", after.Name, "providers").Keys()
		if before == nil || len(declared) == 0 && !slices.ContainsFunc(after.Objects, isProvider) || len(behaviour(*before).Diff(behaviour(after))) == 0 {
			continue
		}
		u := upgrade{unit: after.Name, from: providerVersion(*before), to: providerVersion(after)}
		u.core = slices.Contains(declared, "CoreProvider") || slices.ContainsFunc(after.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "CoreProvider" })
		if history := management.Before.History; len(history) > 0 {
			path := values.Path{"units", u.unit, "version"}
			for _, c := range values.Diff(history[len(history)-1].Values.At(path...), management.After.Values.At(path...)) {
				u.from, u.to = cmp.Or(u.from, literal(c.Before)), cmp.Or(u.to, literal(c.After))
				u.cause = &Cause{Value: path.String(), Before: u.from, After: u.to, Source: c.Where().String(), Fields: versionFields(after)}
			}
		}
		found = append(found, u)
	}
	return found
}

// literal returns a value that is a version as it stands, or "".
func literal(n *values.Node) string {
	text, _ := n.Masked().(string)
	if _, err := version.ParseSemantic(text); err != nil {
		return ""
	}
	return text
}

// behaviour is what decides which code a unit's providers run, and how. Their proxy does not.
func behaviour(u Content) rollout.Fields {
	fields := rollout.Fields{}
	for _, key := range []string{"patches", "images", "postBuild"} {
		v, _, _ := unstructured.NestedFieldNoCopy(u.Objects[0].Object, "spec", key)
		fields.Add(key, v)
	}
	if content := u.Objects[0].GetAnnotations()[release.ContentAnnotation]; len(fields) > 0 || content != "" {
		// The live objects are not the rendered ones, and were not read.
		return fields.Add("content", content)
	}
	for _, o := range u.Objects {
		if !isProvider(o) {
			continue
		}
		spec, _, _ := unstructured.NestedMap(o.Object, "spec")
		containers, _, _ := unstructured.NestedSlice(spec, "deployment", "containers")
		unstructured.RemoveNestedField(spec, "deployment", "containers")
		fields.Add(o.GetKind(), spec)
		for _, item := range containers {
			container, _ := item.(map[string]any)
			env, _ := container["env"].([]any)
			container["env"] = slices.DeleteFunc(env, func(v any) bool {
				variable, _ := v.(map[string]any)
				return strings.HasSuffix(fmt.Sprint(variable["name"]), "_PROXY")
			})
			name := fmt.Sprint(container["name"])
			delete(container, "name")
			fields.Add(o.GetKind()+"."+name, container)
		}
	}
	return fields
}

func providerVersion(u Content) string {
	if i := slices.IndexFunc(u.Objects, isProvider); i >= 0 {
		v, _, _ := unstructured.NestedString(u.Objects[i].Object, "spec", "version")
		return v
	}
	return ""
}

func versionFields(u Content) []string {
	fields := []string{}
	for _, o := range u.Objects {
		if isProvider(o) {
			fields = append(fields, o.GetKind()+".spec.version")
		}
	}
	return fields
}

// expose marks a pool whose controllers change. With no providers named, any may be the pool's.
func (p *planner) expose(out *Pool, staying int, providers []string) {
	for _, u := range p.upgrades {
		if staying <= 0 || !u.core && providers != nil && !slices.Contains(providers, u.unit) {
			continue
		}
		what := fmt.Sprintf("goes from %s to %s", u.from, u.to)
		if u.from == u.to || u.from == "" || u.to == "" {
			what = "is reconfigured"
		}
		out.uncertain(staying, fmt.Sprintf("the provider %s %s, and may then judge the same machines outdated", u.unit, what))
		if u.cause != nil {
			out.addCauses([]Cause{*u.cause})
		}
	}
}

func (p *planner) providerBlockers() {
	for _, u := range p.upgrades {
		from, fromErr := version.ParseSemantic(u.from)
		to, toErr := version.ParseSemantic(u.to)
		if content := FindUnit(p.after.Units, u.unit); content != nil && fromErr == nil && toErr == nil && to.LessThan(from) {
			p.block("provider-downgrade", p.where("units."+u.unit+".version"), "the Cluster API operator refuses to take %s back from %s to %s", u.unit, u.from, u.to)
		}
	}
}

// ChangesProviders reports whether the unit installs, changes or removes a Cluster API provider.
func (u Unit) ChangesProviders() bool {
	return slices.ContainsFunc(u.Objects, func(o Object) bool { return o.Group == operatorGroup })
}
