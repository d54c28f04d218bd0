// Package play runs the jobs of a CI block, in sandboxes or on a site's
// infrastructure, and holds each step to what it says of machines.
package play

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/progress"
)

// Mode says what a job is played on.
type Mode string

// The modes.
const (
	// Sandbox has simulated machines.
	Sandbox Mode = "sandbox"
	// Real is the infrastructure that the site describes.
	Real Mode = "real"
	// Offline only renders and plans each step.
	Offline Mode = "offline"
)

// Options says how to play jobs.
type Options struct {
	Mode Mode
	// Site is the user's, or empty for the built-in ones. Workload chooses its workload cluster.
	Site, Workload string
	// Out gets a directory for each job, with its result, logs and timelines. They hold no secret.
	Out string
	// Home is where jobs keep their sites, sandboxes and kubeconfigs.
	Home string
	// Executable is coppice itself, and Version its version.
	Executable, Version string
	// Resume skips the jobs that Out has a pass for, unless they have changed.
	Resume bool
	// Record keeps a recording of each step, beside its timeline.
	Record bool
	// Keep leaves the clusters as they are when a job ends.
	Keep     bool
	Parallel int
	// Timeout bounds each step.
	Timeout time.Duration
	// Consent is asked once, before anything is created on real infrastructure.
	Consent func(ctx context.Context, sites []string) error
	// Prepare readies the sandbox's programs. A job calls it once it has passed offline.
	Prepare  func() error
	Progress *progress.Reporter
	// Echo, if set, gets the commands' output as it is written.
	Echo io.Writer
}

// Run plays jobs, and returns a result for each. A job that fails does not stop
// the others, and is no error.
func Run(ctx context.Context, jobs []*matrix.Job, opts Options) ([]*Result, error) {
	if err := admit(ctx, jobs, opts); err != nil {
		return nil, err
	}
	runs := make([]*run, len(jobs))
	for i, job := range jobs {
		var err error
		if runs[i], err = newRun(job, opts); err != nil {
			return nil, err
		}
	}
	results := make([]*Result, len(jobs))
	var group errgroup.Group
	group.SetLimit(max(1, opts.Parallel))
	for i, r := range runs {
		group.Go(func() (err error) {
			if results[i] = r.result; ctx.Err() == nil {
				err = r.play(ctx)
			}
			return err
		})
	}
	return results, group.Wait()
}

// admit refuses what would make two management clusters of one site's machines, and asks for consent.
func admit(ctx context.Context, jobs []*matrix.Job, opts Options) error {
	var sites []string
	users := map[string]*matrix.Job{}
	for _, job := range jobs {
		if opts.Mode != Real || job.Offline() {
			continue
		}
		dir := siteFor(opts.Site, job.Variant)
		if other := users[dir]; other != nil {
			return fmt.Errorf("%s and %s would both deploy %s, and coppice cannot remove a management cluster in between. Play one at a time, and clear the infrastructure after each",
				other.Variant.Name(), job.Variant.Name(), dir)
		}
		sites, users[dir] = append(sites, dir), job
	}
	if len(sites) == 0 {
		return nil
	}
	return opts.Consent(ctx, sites)
}

// run is one job on its way.
type run struct {
	Options
	job *matrix.Job
	// out is the job's directory under Out, and work that under Home.
	out, work string
	result    *Result
	// earlier is the result that out held, if any.
	earlier *Result
	lab     lab
	// performed is set once the job has had clusters to play on.
	performed bool
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

func newRun(job *matrix.Job, opts Options) (r *run, err error) {
	name := job.ID
	if len(name) > 200 {
		name = name[:180] + "+" + digest(name)
	}
	if job.Offline() {
		opts.Mode = Offline
	} else if opts.Mode != Sandbox {
		// Each mode keeps its own result, and its own place under Home.
		name += "@" + string(opts.Mode)
	}
	r = &run{Options: opts, job: job, out: filepath.Join(opts.Out, name)}
	// A real site has one place whatever the job, so that no job misses the cluster that another left there.
	place := r.out
	if r.Mode == Real {
		place = siteFor(opts.Site, job.Variant)
	}
	if place, err = filepath.Abs(place); err != nil {
		return nil, err
	}
	r.work = filepath.Join(opts.Home, "ci", digest(place))
	r.result, r.Progress = newResult(job, r.Mode, r.out), opts.Progress.About(job.Variant.Name())
	r.lab = commandLab{executable: opts.Executable, home: r.work, sandbox: r.Mode == Sandbox}
	if opts.Resume {
		r.earlier, err = readResult(r.out)
	}
	return r, err
}

// play fills in the result. Its error is for what is no fault of the job.
func (r *run) play(ctx context.Context) error {
	if err := errors.Join(os.MkdirAll(r.work, 0o700), os.MkdirAll(r.out, 0o755)); err != nil {
		return err
	}
	lock := flock.New(r.work + ".lock")
	if free, err := lock.TryLock(); err != nil {
		return err
	} else if !free {
		return fmt.Errorf("another command is playing %s with the same --out or --site: wait for it", r.job.Variant.Name())
	}
	defer lock.Close()

	var rehearsed rehearsal
	s, err := openSite(ctx, r.job, r.Options, r.work)
	if rehearsed.err = err; err == nil {
		rehearsed = rehearse(ctx, r.job, s, r.Version)
	}
	r.result.Fingerprint = rehearsed.fingerprint
	if r.earlier.covers(r.result) && !r.lacksRecording() {
		r.result.resume(r.earlier)
		r.Progress.Step("passed earlier")
		return r.tidy(ctx)
	}
	if r.Mode == Real && exists(r.bootstrapped()) && exists(kubeconfigIn(r.work)) {
		return fmt.Errorf("an earlier run left a management cluster on this site. Remove its machines, then its kubeconfig %s", kubeconfigIn(r.work))
	}
	if err := errors.Join(clearArtifacts(r.out), r.result.save()); err != nil {
		return err
	}
	if rehearsed.err != nil || r.Mode == Offline {
		err = r.recordRehearsal(rehearsed)
	} else {
		err = r.perform(ctx, s, rehearsed)
	}
	r.result.conclude(ctx.Err() != nil)
	r.Progress.Step("%s", r.result.Status)
	return errors.Join(err, r.result.save(), r.tidy(ctx))
}

// lacksRecording reports whether the job is to be recorded, and its last run was not.
func (r *run) lacksRecording() bool {
	first := slices.IndexFunc(r.job.Steps, func(s matrix.Step) bool { return s.Do != matrix.Preview })
	return r.Record && r.Mode != Offline && first >= 0 && !exists(r.artifacts(first)+".jsonl")
}

// bootstrapped is a file that says that the kubeconfig is of a finished cluster, and not of one to continue with.
func (r *run) bootstrapped() string { return filepath.Join(r.work, "bootstrapped") }

// artifacts returns the path of a step's files, less their extension.
func (r *run) artifacts(i int) string {
	return filepath.Join(r.out, fmt.Sprintf("%02d-%s-%s", i+1, r.job.Steps[i].Do, r.job.Steps[i].Cluster))
}

// recordRehearsal makes the rehearsal the result. If the job wanted clusters, only its failure counts.
func (r *run) recordRehearsal(rehearsed rehearsal) (err error) {
	for i, text := range rehearsed.plans {
		if err = errors.Join(err, os.WriteFile(r.artifacts(i)+".log", []byte(text), 0o644)); r.Mode == Offline {
			r.result.Steps[i].end(nil)
		}
	}
	if rehearsed.err != nil {
		r.result.Steps[rehearsed.failed].end(fmt.Errorf("%w\nThis was found offline, and nothing was created", rehearsed.err))
	}
	return err
}

func (r *run) perform(ctx context.Context, s *site, rehearsed rehearsal) error {
	if r.Mode == Sandbox {
		if err := r.Prepare(); err != nil {
			return err
		}
	}
	// A run that was killed may have left its sandbox.
	if err := errors.Join(r.lab.clear(ctx), os.RemoveAll(r.bootstrapped())); err != nil {
		return err
	}
	p := &performance{opts: r.Options, site: s, lab: r.lab}
	r.performed = true
	failed := false
	for i, step := range r.job.Steps {
		// Real machines are given back even after a failure.
		cleansUp := step.Do == matrix.Delete && p.hasWorkload && r.Mode == Real && !r.Keep
		if ctx.Err() != nil || failed && !cleansUp {
			continue
		}
		r.Progress.Step("%s", step.Title())
		for _, note := range step.Notes {
			r.Progress.Note("%s", note)
		}
		log, err := os.Create(r.artifacts(i) + ".log")
		if err != nil {
			return err
		}
		out, start := io.Writer(log), time.Now()
		if r.Echo != nil {
			out = io.MultiWriter(log, r.Echo)
		}
		result := &r.result.Steps[i]
		if step.Do == matrix.Preview {
			_, err = io.WriteString(out, rehearsed.plans[i])
		} else {
			result.Gone, err = p.step(ctx, step, out, r.artifacts(i))
		}
		result.Seconds, failed = time.Since(start).Round(time.Second).Seconds(), failed || err != nil
		if err != nil {
			err = withEndOfLog(err, log.Name())
		} else if step.Do == matrix.Deploy {
			err = os.WriteFile(r.bootstrapped(), nil, 0o600)
		}
		if err == nil || ctx.Err() == nil {
			result.end(err)
		}
		if err := errors.Join(log.Close(), r.result.save()); err != nil {
			return err
		}
	}
	return nil
}

// tidy removes the job's sandbox and site, unless someone may still want them.
func (r *run) tidy(ctx context.Context) error {
	switch {
	case r.Mode == Real && exists(kubeconfigIn(r.work)):
		r.Progress.Note("the management cluster is still there, and coppice cannot remove it. Its kubeconfig is %s", kubeconfigIn(r.work))
		return nil
	case r.Keep && r.Mode == Sandbox && r.performed:
		r.Progress.Note("kept. To go on: export COPPICE_HOME=%q; coppice plan %q --sandbox; coppice sandbox down", r.work, filepath.Join(r.work, "site"))
		return nil
	case r.Keep:
		return nil
	}
	// After a failure the site stays, since messages name its lines.
	if err := r.lab.clear(ctx); err != nil || r.result.Status == Failed {
		return err
	}
	return os.RemoveAll(r.work)
}
