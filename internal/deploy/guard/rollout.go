package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

const (
	// settleTime is how long a machine must be held before that counts. A pool's objects are neither written nor read at one moment.
	settleTime = 3 * time.Second
	// claimTime is how long a new machine may lack a host or an address although one is free.
	claimTime = 20 * time.Second
)

// Allowance is what a plan that has passed the gate lets go in one pool.
type Allowance struct {
	// Named are the machines that the plan names.
	Named []types.UID
	// Others are the rest of those that the plan saw. Cluster API may choose Choose of them.
	Others []types.UID
	Choose int
	// Grows is set if the pool gets more machines.
	Grows bool
}

// Rollout turns a plan into consent, just in time: to the control plane for its
// whole rollout, and then to each worker when the pool can spare it.
type Rollout struct {
	giver  *Giver
	report *progress.Reporter
	// allowances are by pool. Choosing a machine moves it from Others to Named.
	allowances map[string]*Allowance
	// heldSince has the machines that are held although the plan does not let them go.
	heldSince map[types.UID]time.Time
	// starvedSince is zero unless a control-plane machine lacks a host or an address.
	starvedSince time.Time
}

// NewRollout returns the rollout of a plan, which has an allowance for each pool.
func NewRollout(api client.Client, allowances map[string]Allowance, report *progress.Reporter) *Rollout {
	r := &Rollout{giver: NewGiver(api), report: report, allowances: map[string]*Allowance{}}
	for pool, a := range allowances {
		a.Named = slices.Clone(a.Named)
		r.allowances[pool] = &a
	}
	return r
}

func (r *Rollout) allowance(pool string) *Allowance {
	if r.allowances[pool] == nil {
		return &Allowance{}
	}
	return r.allowances[pool]
}

// take reports whether a machine may go, and counts it if it is one of Cluster API's choice.
func (a *Allowance) take(uid types.UID) bool {
	if !slices.Contains(a.Named, uid) && a.Choose > 0 && slices.Contains(a.Others, uid) {
		a.Named, a.Choose = append(a.Named, uid), a.Choose-1
	}
	return slices.Contains(a.Named, uid)
}

// Begin is called before the control plane gets its new spec. Its controller then adds a machine at once, and
// must not be left there if the command is killed. One that is held on its way to another spec waits for Step.
func (r *Rollout) Begin(ctx context.Context, c *watch.Cluster) error {
	controlPlane := c.Pools()[0]
	a := r.allowance(controlPlane.Name)
	switch {
	case c.ControlPlane == nil || len(a.Named)+a.Choose == 0:
		return nil
	case c.ControlPlane.GetKind() == canonicalKind:
		return r.giver.keepUp(ctx, c.ControlPlane, Update, forControlPlane, false)
	case slices.ContainsFunc(removals(c, controlPlane), removal.held):
		return nil
	}
	return r.allowControlPlane(ctx, controlPlane)
}

// allowControlPlane gives consent to all that the plan lets go there, and takes it from the others.
func (r *Rollout) allowControlPlane(ctx context.Context, p watch.Pool) error {
	a, machines := r.allowance(p.Name), staying(p)
	others := slices.DeleteFunc(slices.Clone(machines), func(m *clusterv1.Machine) bool {
		return slices.Contains(a.Named, m.UID) || !slices.Contains(a.Others, m.UID)
	})
	// Where only some of them may go, the controller has to pick those.
	steer := a.Choose < len(others)
	// The newest has the least on it, and is the surge machine if an edit was set back.
	for _, m := range firstOfControlPlane(others, a.Choose, func(a, b *clusterv1.Machine) int { return byAge(b, a) }) {
		if err := r.giver.keepUp(ctx, m, Delete, forControlPlane, steer); err != nil {
			return err
		}
		a.take(m.UID)
	}
	for _, m := range machines {
		var err error
		switch {
		case slices.Contains(others, m) && slices.Contains(a.Named, m.UID):
		case slices.Contains(a.Named, m.UID):
			err = r.giver.keepUp(ctx, m, Delete, forControlPlane, false)
		default:
			err = withdraw(ctx, r.giver.api, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Step gives the consent that is due. It is called again and again once the pools, which
// start with the control plane, have their new spec. It fails if the guard holds a
// machine that the plan does not let go.
func (r *Rollout) Step(ctx context.Context, c *watch.Cluster, pools watch.Pools) error {
	controlPlane, workers := pools[0], pools[1:]
	for _, p := range workers {
		if err := r.restoreSet(ctx, c, p); err != nil {
			return err
		}
	}
	if sound, err := r.check(ctx, c, pools); !sound {
		return err
	}
	var err error
	switch {
	case c.ControlPlane == nil:
	case c.ControlPlane.GetKind() == canonicalKind:
		err = withdraw(ctx, r.giver.api, c.ControlPlane)
	default:
		err = r.allowControlPlane(ctx, controlPlane)
	}
	if err != nil {
		return err
	}
	a := r.allowance(controlPlane.Name)
	changes := len(a.Named)+a.Choose > 0 || a.Grows || controlPlane.Leaving > 0
	waiting, starved := changes && !controlPlane.Settled, r.starved(controlPlane)
	if waiting && !starved {
		return nil
	}
	for _, p := range workers {
		if err := r.allowWorkers(ctx, c, p, waiting); err != nil {
			return err
		}
	}
	return nil
}

// starved reports whether the control plane waits in vain for a host or an address. A pool's surge machine may have taken it.
func (r *Rollout) starved(controlPlane watch.Pool) bool {
	if !slices.ContainsFunc(controlPlane.Members, func(m watch.Member) bool { return m.Starved }) {
		r.starvedSince = time.Time{}
		return false
	}
	if r.starvedSince.IsZero() {
		r.starvedSince = time.Now()
	}
	return time.Since(r.starvedSince) > claimTime
}

// allowWorkers gives consent to the machines that a pool's sets are trying to delete, as far as it
// keeps enough available. With surplusOnly, it keeps its full size whatever its maxUnavailable.
func (r *Rollout) allowWorkers(ctx context.Context, c *watch.Cluster, p watch.Pool, surplusOnly bool) error {
	if p.Deployment.DeletionTimestamp != nil || !p.Observed {
		return nil
	}
	spare, err := maxUnavailable(p.Deployment)
	if err != nil {
		return err
	}
	if surplusOnly {
		spare = 0
	}
	spare -= p.Desired
	for _, m := range staying(p) {
		if available(m) {
			spare++
		}
	}
	a, allowed := r.allowance(p.Name), map[types.UID]bool{}
	for _, m := range removals(c, p) {
		if !m.due || available(m.Machine) && spare <= 0 || !a.take(m.UID) {
			continue
		}
		if available(m.Machine) {
			spare--
		}
		allowed[m.UID] = true
		if err := r.giver.keepUp(ctx, m.Machine, Delete, forWorker, true); err != nil {
			return err
		}
	}
	for _, m := range staying(p) {
		if allowed[m.UID] {
			continue
		}
		if err := withdraw(ctx, r.giver.api, m); err != nil {
			return err
		}
	}
	return nil
}

func available(m *clusterv1.Machine) bool {
	return meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition)
}

func maxUnavailable(md *clusterv1.MachineDeployment) (int, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(md)
	if err != nil {
		return 0, err
	}
	owner := &unstructured.Unstructured{Object: fields}
	owner.SetKind("MachineDeployment")
	_, down := rollout.Pools([]*unstructured.Unstructured{owner})[0].Pace()
	return down, nil
}

// restoreSet undoes what an edit that was held, and then set back, has left. The deployment counts
// the held machine as one too many, so it never scales that machine's set up again by itself.
func (r *Rollout) restoreSet(ctx context.Context, c *watch.Cluster, p watch.Pool) error {
	set := keptSet(c, p.Deployment)
	if set == nil || !p.Observed || p.Deployment.DeletionTimestamp != nil {
		return nil
	}
	size := int32(min(len(machinesOf(set, p)), p.Desired))
	if ptr.Deref(set.Spec.Replicas, 0) >= size {
		return nil
	}
	patch := client.MergeFromWithOptions(set.DeepCopy(), client.MergeFromWithOptimisticLock{})
	set.Spec.Replicas = &size
	if err := r.giver.api.Patch(ctx, set, patch); err != nil {
		return fmt.Errorf("cannot scale MachineSet %s back up: %w", set.Name, err)
	}
	r.report.Note("scaled MachineSet %s back to its %d machines", set.Name, size)
	return nil
}

// check reports whether all that the controllers want gone is in the plan. Once it is sure that it is not, it returns an error too.
func (r *Rollout) check(ctx context.Context, c *watch.Cluster, pools watch.Pools) (sound bool, err error) {
	var sentences []string
	heldSince, sure := map[types.UID]time.Time{}, false
	for _, p := range pools {
		trial := *r.allowance(p.Name)
		trial.Named = slices.Clone(trial.Named)
		unplanned := slices.DeleteFunc(removals(c, p), func(m removal) bool { return !protected(m.Machine) || trial.take(m.UID) })
		for _, m := range unplanned {
			since, known := r.heldSince[m.UID]
			if !known {
				since = time.Now()
			}
			heldSince[m.UID], sure = since, sure || time.Since(since) > settleTime
			// Consent that an earlier run has left must not outlast this plan.
			if err := withdraw(ctx, r.giver.api, m.Machine); err != nil {
				return false, err
			}
		}
		for _, hold := range holdsOf(c, p, unplanned) {
			sentences = append(sentences, hold.String())
		}
	}
	r.heldSince = heldSince
	if !sure {
		return len(heldSince) == 0, nil
	}
	return false, fmt.Errorf("stopped, since machines that the plan did not name are wanted gone:\n  %s\n"+
		"No machine was lost. Run `coppice plan`. If nobody has edited the cluster, and it does not name them either, this is a fault in coppice: please report it",
		strings.Join(sentences, "\n  "))
}

// UnderWay returns the machines of a control plane that have consent, and that it wants gone.
func UnderWay(c *watch.Cluster) (machines []client.Object) {
	for _, m := range removals(c, c.Pools()[0]) {
		if hasConsent(m, Delete, time.Now()) {
			machines = append(machines, m.Machine)
		}
	}
	return machines
}

// Consenting returns the objects whose marks would let a control plane roll: its machines, or itself.
func Consenting(c *watch.Cluster) (marked []client.Object) {
	if c.ControlPlane != nil && hasMark(c.ControlPlane) {
		marked = append(marked, c.ControlPlane)
	}
	for _, m := range staying(c.Pools()[0]) {
		if hasMark(m) {
			marked = append(marked, m)
		}
	}
	return marked
}

// Unstoppable reports whether a control plane is in a rollout that needs no further consent.
func Unstoppable(c *watch.Cluster) bool {
	return c.ControlPlane != nil && c.ControlPlane.GetKind() == canonicalKind &&
		watch.Number(c.ControlPlane, "status", "updatedReplicas") < watch.Number(c.ControlPlane, "status", "replicas")
}
