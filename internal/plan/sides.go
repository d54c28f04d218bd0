package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Content is a unit as objects: its Kustomization, then its Secrets and its folder.
type Content struct {
	Name    string
	Objects []*unstructured.Unstructured
	// Installs is what the unit's chart makes, if that is where its Cluster API objects come from.
	Installs []*unstructured.Unstructured
	// DeletesMore is the verdict of DeletesMore on a folder that is not among Objects.
	DeletesMore bool
	// Expires is set when such a folder may have a job that is deleted when it is done.
	Expires bool
	// Judged is set when the caller knows all that follows from the unit's change.
	Judged bool
	// inputs is, for a provider's unit, the content of the ConfigMaps and Secrets that it reads.
	inputs map[string]any
	// remote has, offline, the Remote of each Secret that coppice writes on a workload cluster.
	remote map[Ref]string
}

// Before is a cluster as it is.
type Before struct {
	Name, Namespace string
	Units           []Content
	// Objects are the Cluster API objects. In a live cluster they include what the new release lacks.
	Objects  []*unstructured.Unstructured
	Machines []rollout.Machine
	// OldTemplates has the templates of earlier releases that machines were made from.
	OldTemplates []*unstructured.Unstructured
	// ForeignHosts are the bare-metal hosts in its namespace that no release describes.
	ForeignHosts []*unstructured.Unstructured
	// ReadNodes reads what the cluster has on its nodes. It is nil offline.
	ReadNodes func() (*Nodes, error)
	// Source is as in Cluster.
	Source []string
	// Limits say what the reader could not see.
	Limits []Limit
	// Removal is what goes on the way to the new release.
	Removal
	// History has the values that the machines were made from, oldest first.
	History []Applied
	// Live is set when all this was read from a cluster.
	Live bool
	// Holds say what is paused or suspended.
	Holds []string
	// Deleting is set when a deletion of the cluster has begun.
	Deleting bool
	// Held are the machines that the guard holds.
	Held []rollout.Hold
	// Unfinished names the units that Flux has not brought to the release of an earlier apply.
	Unfinished []string
	// Notes are what else the reader saw.
	Notes []string
}

// Applied is a cluster's values at one apply.
type Applied struct {
	Values *values.Node
	// Earlier names the machines that were there already.
	Earlier []string
}

// After is a cluster as the site describes it.
type After struct {
	Name, Namespace string
	// Units have their objects as the API server would store them, if one was asked.
	Units []Content
	// Refusals are the API server's.
	Refusals []Blocker
	Values   *values.Node
	// Variant returns the Cluster API objects for other values.
	Variant func(*values.Node) []*unstructured.Unstructured
	// Resolve returns a value of some values, with its templates evaluated. It may be nil.
	Resolve func(*values.Node, values.Path) *values.Node
	// Providers names the providers that the cluster uses.
	Providers []string
	// Idle holds the units that are suspended in the values, and those that depend on them.
	Idle map[string]bool
	// Mends are the faults of earlier coppices for which this one replaces machines.
	Mends []Mend
	// Doubts are the changes that the objects cannot show.
	Doubts []Doubt
	// Site is what all the site's releases hold. It may be nil.
	Site Holdings
}

// Doubt is a change that may replace machines, or may not.
type Doubt struct {
	// Pools names those that it may reach. Without any, it may reach all.
	Pools  []string
	Reason string
	// Cause is the edit, if it is one.
	Cause *Cause
}

// Pair is one cluster on both sides. A new cluster has no Before, and an orphan no After.
type Pair struct {
	Before *Before
	After  *After
	// Untouched is set when After is not going to be applied.
	Untouched bool
}

// Digest identifies what units say, and which machines there are.
func Digest(units []Content, machines []rollout.Machine) string {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, u := range units {
		for _, o := range u.Objects {
			_ = encoder.Encode(essence(o)) // it was JSON a moment ago, and a hash takes any write
		}
	}
	for _, m := range machines {
		fmt.Fprintln(hash, m.UID, m.Leaving)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// RefOf names an object.
func RefOf(o *unstructured.Unstructured) Ref {
	gvk := o.GroupVersionKind()
	return Ref{Group: gvk.Group, Kind: gvk.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// ContentOf returns a release's units.
func ContentOf(r *release.Release) ([]Content, error) {
	units := make([]Content, len(r.Units))
	for i, u := range r.Units {
		// Every release has a source of its own, so that is no change to a unit.
		kustomization, err := r.Kustomization(u, "release")
		if err != nil {
			return nil, err
		}
		units[i] = Content{Name: u.Name, Objects: u.Manifest(kustomization), remote: map[Ref]string{}}
		for _, s := range u.Secrets {
			if s.Remote {
				units[i].remote[RefOf(s.Object)] = Described(r.Namespace, r.Cluster)
			}
		}
	}
	return units, nil
}

// FindUnit returns the unit of that name, or nil.
func FindUnit(units []Content, name string) *Content {
	if i := slices.IndexFunc(units, func(u Content) bool { return u.Name == name }); i >= 0 {
		return &units[i]
	}
	return nil
}

func clusterObjects(units []Content) []*unstructured.Unstructured {
	if u := FindUnit(units, release.ClusterUnit); u != nil && u.Installs != nil {
		return u.Installs
	} else if u != nil {
		return u.Objects
	}
	return nil
}

// Assume returns a cluster as it is once its units are applied and have settled.
func Assume(name, namespace string, units []Content, tree *values.Node) *Before {
	b := &Before{Name: name, Namespace: namespace, Units: units, Objects: clusterObjects(units)}
	if tree != nil {
		b.History = []Applied{{Values: tree}}
	}
	for _, p := range rollout.Pools(b.Objects) {
		b.Machines = append(b.Machines, p.Assumed()...)
	}
	return b
}

// Refs returns the names of all that the units hold.
func Refs(units []Content) map[Ref]bool {
	refs := map[Ref]bool{}
	for _, u := range units {
		for _, o := range u.Objects {
			refs[RefOf(o)] = true
		}
	}
	return refs
}

// Prunes reports whether Flux deletes what a Kustomization no longer applies.
// next is what the new release makes of it. Without one, the Kustomization is
// deleted, and the settings that it has now decide: it never gets new ones.
func Prunes(kustomization, next *unstructured.Unstructured) bool {
	if next != nil {
		kustomization = next
	}
	spec, _ := kustomization.Object["spec"].(map[string]any)
	switch policy := spec["deletionPolicy"]; {
	case spec["suspend"] == true:
		return false
	case next != nil || policy == nil || policy == kustomizev1.DeletionPolicyMirrorPrune:
		return spec["prune"] == true
	default:
		return policy != kustomizev1.DeletionPolicyOrphan
	}
}

// Marked reports whether an object has one of Flux's switches, as a label or an annotation.
func Marked(o *unstructured.Unstructured, key, value string) bool {
	key = kustomizev1.GroupVersion.Group + "/" + key
	return strings.EqualFold(o.GetLabels()[key], value) || strings.EqualFold(o.GetAnnotations()[key], value)
}

// Ignored reports whether Flux is told to leave an object alone.
func Ignored(o *unstructured.Unstructured) bool {
	return Marked(o, "reconcile", kustomizev1.DisabledValue) || Marked(o, "ssa", kustomizev1.IgnoreValue)
}

// Spared reports whether Flux never prunes an object.
func Spared(o *unstructured.Unstructured) bool {
	return Ignored(o) || Marked(o, "prune", kustomizev1.DisabledValue)
}

func kindOf(objects []*unstructured.Unstructured, kind string) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind }); i >= 0 {
		return objects[i]
	}
	return nil
}

func allOfKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
}

// byRef is for many calls of find.
func byRef(objects []*unstructured.Unstructured) map[Ref]*unstructured.Unstructured {
	index := make(map[Ref]*unstructured.Unstructured, len(objects))
	for _, o := range objects {
		index[RefOf(o)] = o
	}
	return index
}

func find(objects []*unstructured.Unstructured, ref Ref) *unstructured.Unstructured {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == ref.Name && RefOf(o) == ref }); i >= 0 {
		return objects[i]
	}
	return nil
}
