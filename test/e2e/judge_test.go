package e2e

import (
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// judge asks the API servers, and nothing of coppice, what each apply has taken away.
type judge struct {
	management api
	// servers are by the Remote that a plan has for their objects.
	servers map[string]api
	last    map[types.UID]stored
}

// stored is an object that an API server has.
type stored struct {
	ref plan.Ref
	metav1.ObjectMeta
}

func newJudge(t *testing.T, l *lab, workloads ...string) *judge {
	t.Helper()
	j := &judge{management: l.api(t, clusterName)}
	j.servers = map[string]api{"": j.management}
	for _, name := range workloads {
		j.servers[name+"/"+name+"-kubeconfig"] = l.api(t, name)
	}
	j.last = j.everything(t)
	return j
}

// everything reads every object of every kind, once no namespace or CRD is half deleted.
func (j *judge) everything(t *testing.T) (all map[types.UID]stored) {
	t.Helper()
	eventually(t, "namespaces and CRDs have finished going", func() bool {
		all = map[types.UID]stored{}
		for remote, server := range j.servers {
			if !server.readAll(t, remote, all) {
				return false
			}
		}
		return true
	})
	return all
}

// readAll adds the server's objects, and reports whether its kinds and namespaces stood still.
func (a api) readAll(t *testing.T, remote string, all map[types.UID]stored) bool {
	t.Helper()
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(a.config).ServerPreferredResources()
	if discovery.IsGroupDiscoveryFailedError(err) {
		return false
	}
	check(t, err)
	lister := metadata.NewForConfigOrDie(a.config)
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		check(t, err)
		for _, resource := range group.APIResources {
			// These expire by themselves.
			if resource.Kind == "Event" || resource.Kind == "Lease" {
				continue
			}
			list, err := lister.Resource(version.WithResource(resource.Name)).List(t.Context(), metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				return false
			}
			check(t, err)
			for _, o := range list.Items {
				if o.DeletionTimestamp == nil {
					all[o.UID] = stored{plan.Ref{Group: version.Group, Kind: resource.Kind, Namespace: o.Namespace, Name: o.Name, Remote: remote}, o.ObjectMeta}
				} else if resource.Kind == "Namespace" || resource.Kind == "CustomResourceDefinition" {
					return false
				}
			}
		}
	}
	return true
}

// compare requires that nothing has lost its UID since the last call unless the plan
// named it, that what it named is gone, and that no data went without a call for consent.
func (j *judge) compare(t *testing.T, p savedPlan, tally *editTally) {
	t.Helper()
	before, after := j.last, j.everything(t)
	j.last = after
	named, recreated := map[plan.Ref]bool{}, map[plan.Ref]bool{}
	for _, c := range p.Clusters {
		for _, u := range c.Units {
			tally.kept += len(u.Kept)
			for _, o := range u.Pruned {
				named[o.Ref], recreated[o.Ref] = !o.Reinstalled, o.Recreated
			}
			for _, o := range u.Objects {
				named[o.Ref] = named[o.Ref] || o.Action == plan.Delete
			}
		}
	}
	there := map[plan.Ref]bool{}
	for _, o := range after {
		there[o.ref] = true
	}
	for uid, o := range before {
		_, remains := after[uid]
		switch {
		case remains && named[o.ref]:
			t.Errorf("the plan named %+v, which is still there", o.ref)
		case remains:
		case named[o.ref]:
			tally.removed++
			if there[o.ref] && !recreated[o.ref] {
				t.Errorf("%+v was deleted and made again, where it should have been handed over", o.ref)
			}
			if holdsData(o) && p.status != 3 {
				t.Errorf("%+v went after a plan that exited with %d", o.ref, p.status)
			}
		case !derives(o, p.Plan, named, before):
			tally.unnamed++
			t.Errorf("%+v lost its UID, and the plan did not name it. Its owners: %v", o.ref, o.OwnerReferences)
		}
	}
}

func holdsData(o stored) bool {
	if o.ref.Kind == "Secret" {
		return strings.HasPrefix(o.Labels[release.UnitLabel], ownUnit)
	}
	return slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "CustomResourceDefinition"}, o.ref.Kind)
}

// derives reports whether an object counts as named through its owner. These do, and no others:
//   - a Machine of a cluster whose plan replaces or deletes some. editTally.compare checks which, and how many;
//   - a Node of such a cluster, and the static Pods of a Node that counts or was gone already;
//   - a pool's MachineSets and templates, when the plan changes the unit cluster;
//   - the source of a cluster's previous release, when the plan changes that cluster;
//   - the APIService of a named CRD;
//   - an object with an owner reference to one that counts, or that was gone already. Volumes and namespaces never count so.
func derives(o stored, p *plan.Plan, named map[plan.Ref]bool, before map[types.UID]stored) bool {
	cluster := p.Cluster(o.Namespace)
	switch {
	case holdsData(o):
		return false
	case o.ref.Kind == "Machine":
		return cluster != nil && cluster.Disrupts()
	case o.ref.Kind == "Node":
		cluster = p.Cluster(o.Annotations["cluster.x-k8s.io/cluster-namespace"])
		return cluster != nil && cluster.Disrupts()
	case o.ref.Kind == "Pod" && o.Namespace == metav1.NamespaceSystem && len(o.OwnerReferences) == 0:
		for _, node := range before {
			if node.ref.Kind == "Node" && node.ref.Remote == o.ref.Remote && strings.HasSuffix(o.Name, "-"+node.Name) {
				return derives(node, p, named, before)
			}
		}
		return true
	case o.ref.Kind == "MachineSet", strings.HasSuffix(o.ref.Kind, "Template") && o.Labels[release.PoolLabel] != "":
		return cluster != nil && slices.ContainsFunc(cluster.Units, func(u plan.Unit) bool { return u.Name == release.ClusterUnit })
	case o.ref.Kind == "APIService":
		_, group, _ := strings.Cut(o.Name, ".")
		for ref, goes := range named {
			if goes && ref.Kind == "CustomResourceDefinition" && ref.Remote == o.ref.Remote && strings.HasSuffix(ref.Name, "."+group) {
				return true
			}
		}
	case o.ref.Kind == "OCIRepository" && strings.HasPrefix(o.Name, "release-"):
		return cluster != nil && cluster.Changes()
	}
	return slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, existed := before[ref.UID]
		return !existed || named[owner.ref] || derives(owner, p, named, before)
	})
}
