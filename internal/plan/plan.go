// Package plan says what a change does to a fleet: which machines it replaces
// and why, which units change, and what would be refused. It is a pure
// function of two sets of objects.
package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// Format is the version of a plan's JSON, printed or saved.
const Format = 1

// Plan is what a change would do. Every report is rendered from it. It holds no secret.
type Plan struct {
	Format int `json:"format"`
	// Estimate is set when the objects could not be rendered exactly.
	Estimate bool      `json:"estimate"`
	Summary  Summary   `json:"summary"`
	Clusters []Cluster `json:"clusters"`
	// KubeconfigExpires is when the client certificate that a live plan was made with ends.
	KubeconfigExpires time.Time `json:"kubeconfigExpires,omitzero"`
	// Limits are those of the whole plan. Each cluster has its own too.
	Limits []Limit `json:"limits,omitempty"`
}

// Summary is the totals of a plan.
type Summary struct {
	MachinesReplaced int `json:"machinesReplaced"`
	MachinesCreated  int `json:"machinesCreated"`
	MachinesDeleted  int `json:"machinesDeleted"`
	// MachinesUnknown may or may not be replaced.
	MachinesUnknown int `json:"machinesUnknown"`
	UnitsChanged    int `json:"unitsChanged"`
	Blockers        int `json:"blockers"`
	// Incomplete is set when a limit may hide a change.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Cluster is the plan for one cluster.
type Cluster struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Orphan is set when the cluster exists and the site no longer describes it. It is left alone.
	Orphan bool `json:"orphan,omitempty"`
	// Paused is set when someone has paused the cluster or suspended one of its units.
	Paused   bool      `json:"paused,omitempty"`
	Pools    []Pool    `json:"pools"`
	Units    []Unit    `json:"units"`
	Blockers []Blocker `json:"blockers"`
	Notes    []string  `json:"notes,omitempty"`
	Limits   []Limit   `json:"limits,omitempty"`
	// Volumes are those that are lost with machines, or may be. They need consent.
	Volumes []Volume `json:"volumes,omitempty"`
	// Certificates is when the first of the live control plane's ends.
	Certificates *rollout.Expiry `json:"certificates,omitempty"`
	// Secrets are the secrets among the values that change.
	Secrets []SecretChange `json:"secrets,omitempty"`
	// Recorded names the keys of coppice.yaml whose edit apply records in the cluster: id, locked or unlocked.
	Recorded []string `json:"recorded,omitempty"`
	// Source names what changes in how Flux reaches the release: address, branch, protocol or credentials.
	Source []string `json:"source,omitempty"`
	// Held are the machines that the guard holds now, whatever this plan does to them.
	Held []rollout.Hold `json:"held,omitempty"`
}

// Action is what happens to a pool, a unit or an object.
type Action string

// The actions. A unit or an object only has Create, Update and Delete.
const (
	None    Action = "none"
	Update  Action = "update"
	Scale   Action = "scale"
	Create  Action = "create"
	Replace Action = "replace"
	Delete  Action = "delete"
	Unknown Action = "unknown"
)

// Pool is the plan for the control plane or for one machine deployment.
type Pool struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Size is how many machines the pool will have.
	Size int `json:"size"`
	// Replace counts the outdated machines whose place remains.
	Replace int `json:"replace"`
	// Create and Delete count the change in size.
	Create int `json:"create"`
	Delete int `json:"delete"`
	// Unknown counts the other machines, if it cannot be told that they stay.
	Unknown int `json:"unknown,omitempty"`
	// Outdated counts the machines that stay outdated, in a pool whose strategy is OnDelete.
	Outdated int `json:"outdated,omitempty"`
	// DownAtOnce is how many machines the replacement takes out of service together.
	DownAtOnce int `json:"downAtOnce"`
	// Machines names the live machines that will go, as far as Cluster API leaves no choice.
	Machines []string `json:"machines,omitempty"`
	// Rolling names other live machines that a rollout under way may replace before this change reaches it.
	Rolling []string `json:"rolling,omitempty"`
	// Hosts is set on bare metal.
	Hosts  *Hosts  `json:"hosts,omitempty"`
	Causes []Cause `json:"causes"`
	// Reasons are the causes that are no edit of a value.
	Reasons []string `json:"reasons,omitempty"`
}

// Hosts is the spare bare-metal hosts of a pool.
type Hosts struct {
	Needed int `json:"needed"`
	Free   int `json:"free"`
}

// Cause is an edit for which machines are replaced or deleted.
type Cause struct {
	// Value is the path of a leaf. A list is a leaf.
	Value  string `json:"value"`
	Before any    `json:"before"`
	After  any    `json:"after"`
	// Source is the file and line, relative to the site. For a value that was removed, it is where the value was.
	Source string   `json:"source"`
	Fields []string `json:"fields"`
}

// Unit is a unit that changes.
type Unit struct {
	Name    string   `json:"name"`
	Action  Action   `json:"action"`
	Objects []Object `json:"objects,omitempty"`
	// Versions are those of its charts, sources and providers that change.
	Versions []VersionChange `json:"versions,omitempty"`
	// Order is set if it changes before the machines of this plan do, or after them.
	Order release.Order `json:"order,omitempty"`
	// Pruned is what will be deleted, the gravest first.
	Pruned []Pruned `json:"pruned,omitempty"`
	// Kept is what leaves the unit, and is not deleted.
	Kept []Kept `json:"kept,omitempty"`
}

// Ref names a Kubernetes object.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Remote is empty on the management cluster. Elsewhere, it names the Secret
	// with the cluster's kubeconfig: NAMESPACE/NAME, then /KEY if Flux is given one.
	Remote string `json:"remote,omitempty"`
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Object is an object of a unit that changes.
type Object struct {
	Ref
	Action Action `json:"action"`
	// Diff is a unified diff, if one was asked for.
	Diff string `json:"diff,omitempty"`
}

// Pruned is an object that will be deleted, or a HelmRelease whose chart will be uninstalled.
type Pruned struct {
	Ref
	// Grave is set when data, other objects, the network or storage go with it. It needs consent.
	Grave bool `json:"grave,omitempty"`
	// Loss says what makes it grave.
	Loss string `json:"loss,omitempty"`
	// With is the object that takes this one along.
	With Ref `json:"with,omitzero"`
	// Reinstalled is set on a HelmRelease that stays, while its chart is uninstalled and installed again.
	Reinstalled bool `json:"reinstalled,omitempty"`
	// Recreated is set on an object that Flux deletes and makes again, under force.
	Recreated bool `json:"recreated,omitempty"`
	// Uncertain is set on an object that may stay after all.
	Uncertain bool `json:"uncertain,omitempty"`
	// Direct is set on a Secret that apply deletes itself, since Flux does not know it.
	Direct bool `json:"direct,omitempty"`

	// ofMachines is set on a Cluster, on what its machines are made of, and on a host in use.
	ofMachines bool
	// heldBy names a unit that would fail, since it still applies the object.
	heldBy string
}

// Kept is an object that leaves its unit, and that apply keeps from being deleted.
type Kept struct {
	Ref
	How Keeping `json:"how"`
	// Reason says where it goes, or why it stays.
	Reason string `json:"reason"`
}

// Keeping is what apply does to keep an object.
type Keeping string

// The ways to keep an object.
const (
	// Shield tells Flux not to prune it, until its old unit has let it go.
	Shield Keeping = "shield"
	// Suspend is for a HelmRelease that is deleted, so that its chart stays installed.
	Suspend Keeping = "suspend"
	// Disown takes the unit's label off a Secret, so that no later plan removes it.
	Disown Keeping = "disown"
)

// Blocker is a change that would be refused, or would hang.
type Blocker struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Unit is set if it is a change that this unit cannot take, whatever the machines are.
	Unit string `json:"unit,omitempty"`
	// Source is the file and line to look at, if there is one.
	Source string `json:"source,omitempty"`
}

// Disrupts reports whether a machine of the pool is replaced or deleted, or may be.
func (p Pool) Disrupts() bool { return p.Replace+p.Delete+p.Unknown > 0 }

// Unnamed counts the machines that may go beside those that the plan names. Cluster API chooses them.
func (p Pool) Unnamed() int { return max(0, p.Replace+p.Delete+p.Unknown-len(p.Machines)) }

// Disrupts reports whether a machine of the cluster is replaced or deleted, or may be.
func (c Cluster) Disrupts() bool { return slices.ContainsFunc(c.Pools, Pool.Disrupts) }

// DeletedPools names the pools that go.
func (c Cluster) DeletedPools() []string {
	var names []string
	for _, p := range c.Pools {
		if p.Action == Delete {
			names = append(names, p.Name)
		}
	}
	return names
}

// Changes reports whether applying would do anything to the cluster.
func (c Cluster) Changes() bool {
	return len(c.Units)+len(c.Secrets)+len(c.Source)+len(c.Recorded) > 0 || slices.ContainsFunc(c.Pools, func(p Pool) bool { return p.Action != None })
}

// Changes reports whether applying would do anything.
func (p *Plan) Changes() bool { return slices.ContainsFunc(p.Clusters, Cluster.Changes) }

// Disrupts reports whether a machine is replaced or deleted, or may be.
func (p *Plan) Disrupts() bool { return slices.ContainsFunc(p.Clusters, Cluster.Disrupts) }

// NeedsConsent reports whether apply must ask before it carries the plan out.
func (p *Plan) NeedsConsent() bool { return p.Disrupts() || len(p.Grave()) > 0 }

// Grave lists what needs consent beside machines: CRDs, volumes, namespaces, the user's
// Secrets, the network, storage and reinstalled charts. Mind each one's Remote.
func (p *Plan) Grave() []Ref {
	var refs []Ref
	for _, c := range p.Clusters {
		for _, u := range c.Units {
			for _, o := range u.Pruned {
				if o.Grave {
					refs = append(refs, o.Ref)
				}
			}
		}
	}
	return refs
}

// Cluster returns the plan for the cluster in a namespace, or nil.
func (p *Plan) Cluster(namespace string) *Cluster {
	if i := slices.IndexFunc(p.Clusters, func(c Cluster) bool { return c.Namespace == namespace }); i >= 0 {
		return &p.Clusters[i]
	}
	return nil
}

// Of returns a plan with its totals.
func Of(clusters []Cluster) *Plan {
	p := &Plan{Format: Format, Clusters: clusters}
	for _, c := range clusters {
		p.Summary.UnitsChanged += len(c.Units)
		p.Summary.Blockers += len(c.Blockers)
		for _, pool := range c.Pools {
			p.Summary.MachinesReplaced += pool.Replace
			p.Summary.MachinesCreated += pool.Create
			p.Summary.MachinesDeleted += pool.Delete
			p.Summary.MachinesUnknown += pool.Unknown
		}
	}
	p.Summary.Incomplete = p.Incomplete()
	return p
}
