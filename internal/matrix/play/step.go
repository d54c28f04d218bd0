package play

import (
	"context"
	"errors"
	"fmt"
	"io"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/report"
)

// performance is a job being played on clusters.
type performance struct {
	opts Options
	site *site
	lab  lab
	// hasWorkload is set from the moment that the workload cluster may exist.
	hasWorkload bool
}

// step carries out one step, and holds it to what it says of machines.
// artifacts is the path of its files, less their extension.
func (p *performance) step(ctx context.Context, step matrix.Step, log io.Writer, artifacts string) (gone []string, err error) {
	site, err := p.site.load(ctx, step.Values)
	if err != nil {
		return nil, err
	}
	target := site.cluster(step.Cluster)
	expect, withWorkload := expectation{step, target.Namespace}, p.hasWorkload || step.Cluster == matrix.Workload
	whole := site.only(withWorkload)
	bootstrap := step.Do == matrix.Deploy && step.Cluster == matrix.Management

	var before census
	if !bootstrap {
		if before, err = p.lab.census(ctx, whole); err != nil {
			return nil, err
		}
	}
	if !bootstrap && step.Do != matrix.Delete {
		planned, err := p.lab.plan(ctx, whole)
		if err != nil {
			return nil, err
		}
		if err := expect.checkPlan(planned); err != nil {
			fmt.Fprint(log, report.Text(planned))
			return nil, fmt.Errorf("%w\nNothing was applied", err)
		}
	}

	p.hasWorkload = withWorkload
	if err := p.lab.run(ctx, log, p.command(step, site, artifacts)...); err != nil {
		return nil, err
	}
	after, err := p.lab.census(ctx, whole)
	if err != nil {
		return nil, err
	}
	if gone, err = expect.checkMachines(before, after); err != nil || step.Do == matrix.Delete {
		p.hasWorkload = p.hasWorkload && step.Do != matrix.Delete
		return gone, err
	}

	left, err := p.lab.plan(ctx, whole)
	if err != nil {
		return gone, err
	}
	if c := left.Cluster(target.Namespace); c == nil || c.Changes() || left.Disrupts() {
		fmt.Fprint(log, report.Text(left))
		return gone, errors.New("the step is over, and a new plan still has changes")
	}
	return gone, nil
}

// command returns the arguments of the command that carries out a step.
func (p *performance) command(step matrix.Step, site *staged, artifacts string) []string {
	var args []string
	switch namespace := site.cluster(step.Cluster).Namespace; {
	case step.Do == matrix.Delete:
		args = []string{"delete", site.dir, "--cluster", namespace, "--yes"}
	case step.Do == matrix.Deploy && step.Cluster == matrix.Management:
		args = []string{"bootstrap", site.dir}
		if p.opts.Mode == Real {
			// The run has consent to take the machines, whatever they run now.
			args = append(args, "--rebuild", "--allow-replace")
		}
	default:
		// The plan has been held to the step, which is the consent.
		args = []string{"apply", site.dir, "--cluster", namespace, "--allow-replace"}
	}
	args = append(args, "--timeout", p.opts.Timeout.String(), "--save", artifacts+".html")
	if p.opts.Record {
		args = append(args, "--record", artifacts+".jsonl")
	}
	return args
}
