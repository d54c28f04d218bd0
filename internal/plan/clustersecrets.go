package plan

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// judgeUsersSecrets judges the user's own Secrets that the objects of the unit cluster name.
func (p *planner) judgeUsersSecrets() {
	i := slices.IndexFunc(p.out.Units, func(u Unit) bool { return u.Name == release.ClusterUnit })
	if i < 0 || len(p.before.History) == 0 || p.after.Resolve == nil {
		return
	}
	p.out.Units[i].Pruned = append(p.ownedByRemovedHosts(), p.out.Units[i].Pruned...)
	named := sync.OnceValue(func() map[string]bool {
		texts := textsIn(p.before.Objects)
		p.after.resolved(p.after.Values, values.Path{"cluster"}).Leaves(func(_ values.Path, leaf *values.Node) { texts[leaf.AsText()] = true })
		return texts
	})
	for _, o := range p.out.Units[i].Objects {
		if o.Action == Create && o.GroupKind() == secretKind && !p.before.Live && named()[o.Name] {
			p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: fmt.Sprintf(
				"unit cluster starts to write the %s, which may exist already. What that holds now is not read, and is lost", o.Ref)})
		}
	}
}

// textsIn returns the strings of some objects, among which are the names that they refer to.
func textsIn(objects []*unstructured.Unstructured) map[string]bool {
	texts := map[string]bool{}
	for _, o := range objects {
		for _, text := range textsOf(o) {
			texts[text] = true
		}
	}
	return texts
}

// ownedByRemovedHosts returns what goes with a host: the objects to which the site gives it as
// an owner, and the Secrets that it is the last to name, which the Bare Metal Operator gives it.
func (p *planner) ownedByRemovedHosts() (lost []Pruned) {
	staying := clusterObjects(p.after.Units)
	removed := slices.DeleteFunc(slices.Clone(p.before.Objects), func(o *unstructured.Unstructured) bool { return len(hostSecrets(o)) == 0 })
	kept, isUsers := Refs([]Content{{Objects: staying}}), map[string]bool{}
	if removed = slices.DeleteFunc(removed, func(host *unstructured.Unstructured) bool { return kept[RefOf(host)] }); len(removed) == 0 {
		return nil
	}
	p.after.resolved(p.before.History[len(p.before.History)-1].Values, values.Path{"cluster"}).Leaves(func(path values.Path, leaf *values.Node) {
		if slices.Contains(path, "credentialsName") || slices.Contains(path, "preprovisioningNetworkDataName") {
			isUsers[leaf.AsText()] = true
		}
	})
	for _, host := range staying {
		for _, name := range hostSecrets(host) {
			delete(isUsers, name)
		}
	}
	for _, host := range removed {
		owned := Pruned{Grave: true, Uncertain: true, Loss: "the host " + host.GetName() + " owns it, so Kubernetes deletes it with that host"}
		if p.after.Site != nil {
			for _, owned.Ref = range p.after.Site(RefOf(host)).dependents {
				lost = append(lost, owned)
			}
		}
		for _, name := range hostSecrets(host) {
			if isUsers[name] {
				delete(isUsers, name)
				owned.Ref = Ref{Kind: secretKind.Kind, Namespace: host.GetNamespace(), Name: name}
				lost = append(lost, owned)
			}
		}
	}
	return lost
}

func hostSecrets(o *unstructured.Unstructured) []string {
	if o.GetKind() != "BareMetalHost" {
		return nil
	}
	names := []string{release.Text(o.Object, "spec", "bmc", "credentialsName"), release.Text(o.Object, "spec", "preprovisioningNetworkDataName")}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
