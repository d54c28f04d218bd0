package play

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/report"
)

// rehearsal is a job planned offline.
type rehearsal struct {
	// plans has the text of each step's plan, as far as the rehearsal came.
	plans []string
	// fingerprint is that of the Result.
	fingerprint string
	// failed is the step that err is about.
	failed int
	err    error
}

// rehearse plans each step against the one before. It needs no cluster, so a
// scenario that cannot pass fails in seconds.
func rehearse(ctx context.Context, job *matrix.Job, s *site, version string) rehearsal {
	var r rehearsal
	var applied render.Site
	hash := sha256.New()
	hash.Write([]byte(version))
	for i, step := range job.Steps {
		text, err := rehearseStep(ctx, step, s, &applied, hash)
		if r.plans = append(r.plans, text); err != nil {
			r.failed, r.err = i, err
			return r
		}
	}
	r.fingerprint = hex.EncodeToString(hash.Sum(nil))
	return r
}

// rehearseStep plans a step, and moves applied on to what the step leaves.
func rehearseStep(ctx context.Context, step matrix.Step, s *site, applied *render.Site, hash io.Writer) (text string, err error) {
	fmt.Fprintln(hash, step.Title(), step.Replaces)
	if step.Do == matrix.Delete {
		applied.Clusters = applied.Clusters[:1]
		return "", nil
	}
	next, err := s.load(ctx, step.Values)
	if err != nil {
		return "", err
	}
	for _, warning := range next.warnings {
		text += warning.Error() + "\n"
	}
	target := next.cluster(step.Cluster)
	// No step edits coppice.yaml.
	applied.Settings.Registry = next.Settings.Registry
	result, err := fleet.Offline(ctx, applied, fleet.Options{Site: next.only(len(applied.Clusters) > 1 || step.Cluster == matrix.Workload), Basis: true})
	if err != nil {
		return text, err
	}
	fmt.Fprintln(hash, result.Basis.Site)
	text += report.Text(&result.Plan)
	err = expectation{step, target.Namespace}.checkPlan(&result.Plan)
	if err == nil && step.Do != matrix.Update && step.Cluster == matrix.Management {
		err = fleet.CheckBootstrap(ctx, next.only(false), func(refused *fleet.Result) error { return errors.New(report.Text(&refused.Plan)) })
	}
	switch {
	case step.Do == matrix.Preview:
	case step.Cluster == matrix.Workload:
		applied.Clusters = append(applied.Clusters[:1], target)
	case len(applied.Clusters) == 0:
		applied.Clusters = []*render.Cluster{target}
	default:
		applied.Clusters[0] = target
	}
	return text, err
}
