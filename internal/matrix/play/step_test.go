package play

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
)

// scriptedLab has clusters of one machine, whose plans say what rolling-update
// expects. A test makes them misbehave, as real ones cannot be made to.
type scriptedLab struct {
	home     string
	machines census
	commands []string
	// pending is the namespace whose machine the next apply replaces.
	pending string
	// misbehave is called after each command, with its number.
	misbehave func(l *scriptedLab, number int) error
}

const managementNamespace = "sylva-system"

func (l *scriptedLab) replace(namespace string) {
	name := namespace + "-" + string(rune('0'+len(l.commands)))
	l.machines[namespace] = []rollout.Machine{{Name: name, UID: name, Pool: rollout.ControlPlane}}
}

func (l *scriptedLab) run(_ context.Context, _ io.Writer, args ...string) error {
	namespace := managementNamespace
	if i := slices.Index(args, "--cluster"); i >= 0 {
		namespace = args[i+1]
	}
	l.commands, l.pending = append(l.commands, args[0]+" "+namespace), ""
	if l.replace(namespace); args[0] == "delete" {
		delete(l.machines, namespace)
	}
	return errors.Join(os.WriteFile(kubeconfigIn(l.home), nil, 0o600), l.misbehave(l, len(l.commands)))
}

func (l *scriptedLab) plan(_ context.Context, site *render.Site) (*plan.Plan, error) {
	var clusters []plan.Cluster
	for _, c := range site.Clusters {
		pool := plan.Pool{Name: rollout.ControlPlane, Action: plan.None, Size: 1}
		if c.Namespace == l.pending {
			pool.Action, pool.Replace = plan.Replace, 1
		}
		clusters = append(clusters, plan.Cluster{Name: c.Name, Namespace: c.Namespace, Pools: []plan.Pool{pool}})
	}
	// The plan after a command is followed by that of the next step.
	if l.pending == "" {
		l.pending = map[int]string{2: managementNamespace, 3: "edge"}[len(l.commands)]
	}
	return plan.Of(clusters), nil
}

func (l *scriptedLab) census(context.Context, *render.Site) (census, error) {
	found := census{}
	for namespace, machines := range l.machines {
		found[namespace] = slices.Clone(machines)
	}
	return found, nil
}

func (*scriptedLab) clear(context.Context) error { return nil }

func TestStepsAreHeldToWhatHappens(t *testing.T) {
	const deployed = "bootstrap sylva-system, apply edge, apply sylva-system, "
	for name, test := range map[string]struct {
		// misbehave follows the update of the management cluster.
		misbehave         func(*scriptedLab) error
		commands, failure string
	}{
		"as it says": {func(*scriptedLab) error { return nil }, deployed + "apply edge, delete edge", ""},
		"a workload machine goes that no plan named": {
			func(l *scriptedLab) error { l.replace("edge"); return nil }, deployed + "delete edge", "machines went that the step may not replace: edge-2"},
		"a machine stays": {
			func(l *scriptedLab) error {
				l.machines[managementNamespace] = append(l.machines[managementNamespace], rollout.Machine{UID: "sylva-system-1"})
				return nil
			}, deployed + "delete edge", "still there that had to go: sylva-system-1"},
		"the workload cluster is left outdated": {
			func(l *scriptedLab) error { l.pending = "edge"; return nil }, deployed + "delete edge", "a new plan still has changes"},
		"the command fails": {func(*scriptedLab) error { return errors.New("timed out") }, deployed + "delete edge", "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := options(t, Real)
			opts.Site = ownSite(t)
			r, err := newRun(jobFor(t, "☁capd 🚀kadm 🐧suse 🎬rolling-update", ""), opts)
			check(t, err)
			lab := &scriptedLab{home: r.work, machines: census{}, misbehave: func(l *scriptedLab, number int) error {
				if number != 3 {
					return nil
				}
				return test.misbehave(l)
			}}
			r.lab = lab
			check(t, r.play(t.Context()))
			if got := strings.Join(lab.commands, ", "); got != test.commands {
				t.Errorf("ran %s\nwant %s", got, test.commands)
			}
			if test.failure == "" {
				requirePass(t, r.result)
			} else {
				requireFailure(t, r.result, 2, test.failure)
			}
			if err := r.play(t.Context()); err == nil || !strings.Contains(err.Error(), "left a management cluster") {
				t.Errorf("a second run on the same machines gave %v", err)
			}
		})
	}
}

func TestAScenarioThatCannotPassCreatesNothing(t *testing.T) {
	r, err := newRun(jobFor(t, "☁capd 🚀kadm 🐧suse 🎬rolling-update", "layers: {rolling-trigger: {values: {cluster_domain: a.example.net}, workload: {cluster: {kubelet_extra_args: {v: 2}}}}}"), options(t, Sandbox))
	check(t, err)
	lab := &scriptedLab{}
	r.lab = lab
	check(t, r.play(t.Context()))
	if requireFailure(t, r.result, 2, "workload/md0", "nothing was created"); len(lab.commands) > 0 || r.result.Steps[0].Status != Unfinished {
		t.Errorf("it ran %v, and its first step is %s", lab.commands, r.result.Steps[0].Status)
	}
}
