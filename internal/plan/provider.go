package plan

import (
	"cmp"
	"fmt"
	"maps"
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
	// provider is its name in a cluster's values, and unit the one that installs it afterwards, if any does.
	provider, unit string
	from, to       string
	// suspects are set if no unit is known to install the provider. They are the changing units that may.
	suspects []string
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
	before, after := management.Before, management.After
	var applied *values.Node
	if last := len(before.History) - 1; last >= 0 {
		applied = before.History[last].Values
	}
	oldUnits := withNewSecretNames(before.Units, after.Units, release.Salt{Key: after.resolved(applied, values.Path{saltKey}).AsText()})
	old, next := installersOf(oldUnits, applied, after), installersOf(after.Units, after.Values, after)
	var found []upgrade
	for _, name := range slices.Sorted(maps.Keys(old)) {
		was, will := old[name], next[name]
		if len(behaviour(was).Diff(behaviour(will))) == 0 && len(will) > 0 && !losesInput(will, before.Pruned) {
			continue
		}
		u := upgrade{provider: name}
		if len(will) > 0 {
			u.compare(was, will, applied, after)
		}
		found = append(found, u)
	}
	// The pivot has no values on its old side, and leaves out the providers' units.
	if applied == nil && !before.Live {
		return found
	}
	for _, name := range slices.Sorted(maps.Values(providerNames)) {
		if old[name] != nil {
			continue
		}
		suspects := opaqueChanges(oldUnits, after.Units, old, next)
		if next[name] != nil {
			suspects = predecessors(before.Units, after.Units, old, next[name])
		}
		if len(suspects) > 0 {
			found = append(found, upgrade{provider: name, suspects: suspects})
		}
	}
	return found
}

// compare finds the versions on both sides, and the edit between them.
func (u *upgrade) compare(was, will []Content, applied *values.Node, after *After) {
	// Of several units, the one whose version changes counts.
	i := max(0, slices.IndexFunc(will, func(next Content) bool {
		return !slices.ContainsFunc(was, func(old Content) bool { return providerVersion(old) == providerVersion(next) })
	}))
	next := will[i]
	old := cmp.Or(FindUnit(was, next.Name), &was[0])
	u.unit, u.from, u.to = next.Name, providerVersion(*old), providerVersion(next)
	if applied == nil {
		return
	}
	oldPath, path := values.Path{"units", old.Name, "version"}, values.Path{"units", next.Name, "version"}
	u.from, u.to = cmp.Or(u.from, literal(after.resolved(applied, oldPath))), cmp.Or(u.to, literal(after.resolved(after.Values, path)))
	for _, c := range values.Diff(applied.At(oldPath...), after.Values.At(path...)) {
		if u.from != u.to || u.to == "" {
			u.cause = &Cause{Value: path.String(), Before: u.from, After: u.to, Source: c.Where().String(), Fields: versionFields(next)}
		}
	}
}

// reaches reports whether a cluster with these providers may use the one that changes. With none named, any may be its own.
func (u upgrade) reaches(providers []string) bool {
	return u.provider == coreProvider || slices.Contains(providers, u.provider) || providers == nil && u.suspects == nil
}

func (u upgrade) String() string {
	switch {
	case u.suspects != nil:
		return fmt.Sprintf("may come from the unit %s, which changes", strings.Join(u.suspects, " or "))
	case u.unit == "":
		return "loses its unit"
	case u.from == u.to || u.from == "" || u.to == "":
		return "is reconfigured"
	}
	return fmt.Sprintf("goes from %s to %s", u.from, u.to)
}

// literal returns a value that is a version as it stands, or "".
func literal(n *values.Node) string {
	text, _ := n.Masked().(string)
	if _, err := version.ParseSemantic(text); err != nil {
		return ""
	}
	return text
}

// behaviour is what decides which code a provider runs, and how. Its proxy does not, nor which units have it.
func behaviour(units []Content) rollout.Fields {
	fields := rollout.Fields{}
	for _, u := range units {
		addBehaviour(fields, u)
	}
	return fields
}

func addBehaviour(fields rollout.Fields, u Content) {
	for _, key := range editingFields {
		fields.Add(u.Name+"."+key, release.At(u.Objects[0].Object, "spec", key))
	}
	fields.Add("inputs", u.inputs)
	if isHashed(u) {
		// The live objects are not the rendered ones, and were not read.
		fields.Add(u.Name+".content", u.Objects[0].GetAnnotations()[release.ContentAnnotation])
		return
	}
	for _, o := range u.Objects[1:] {
		id := RefOf(o).String()
		if !isProvider(o) {
			fields.Add(id, essence(o))
			continue
		}
		spec, _, _ := unstructured.NestedMap(o.Object, "spec")
		containers, _, _ := unstructured.NestedSlice(spec, "deployment", "containers")
		unstructured.RemoveNestedField(spec, "deployment", "containers")
		fields.Add(id, spec)
		for _, item := range containers {
			container, _ := item.(map[string]any)
			env, _ := container["env"].([]any)
			container["env"] = slices.DeleteFunc(env, func(v any) bool {
				variable, _ := v.(map[string]any)
				return strings.HasSuffix(fmt.Sprint(variable["name"]), "_PROXY")
			})
			name := fmt.Sprint(container["name"])
			delete(container, "name")
			fields.Add(id+"."+name, container)
		}
	}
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

// expose marks a pool whose controllers change.
func (p *planner) expose(out *Pool, staying int, providers []string) {
	for _, u := range p.upgrades {
		if staying <= 0 || !u.reaches(providers) {
			continue
		}
		out.uncertain(staying, fmt.Sprintf("the provider %s %s, and may then judge the same machines outdated", u.provider, u))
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
