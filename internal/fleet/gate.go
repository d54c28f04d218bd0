package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/plan"
)

// Gate decides whether a plan is carried out.
type Gate struct {
	// Show prints the plan, before anything is decided.
	Show func(*Result) error
	// Saved is a plan that was approved earlier, if any. It is consent only to itself.
	Saved *plan.Saved
	// Allow is consent to whatever the plan says.
	Allow bool
	// Ask puts a question to the user. It is nil when there is nobody to ask.
	Ask func(ctx context.Context, question string) (bool, error)
}

// pass shows a plan, and returns an error unless it may go ahead. replan is
// called after a question, since the answer may have taken long.
func (g Gate) pass(ctx context.Context, r *Result, replan func() (*Result, error)) (*Result, error) {
	if err := g.Show(r); err != nil {
		return nil, err
	}
	if r.Summary.Blockers > 0 {
		return nil, errors.New("the plan is blocked, so nothing was changed")
	}
	if g.Saved != nil {
		if err := g.Saved.Check(&r.Saved); err != nil {
			return nil, fmt.Errorf("the saved plan is stale: %w. Nothing was changed: plan again", err)
		}
		return r, nil
	}
	if g.Allow || !r.NeedsConsent() {
		return r, nil
	}
	if err := g.Consent(ctx, r.losses(), "--allow-replace or a saved --plan"); err != nil {
		return nil, err
	}
	fresh, err := replan()
	if err != nil {
		return nil, err
	}
	if err := r.stillHolds(fresh); err != nil {
		return nil, fmt.Errorf("the cluster changed while the plan was waiting: %w. Nothing was changed: run the command again", err)
	}
	return fresh, nil
}

// losses says what of a plan needs consent.
func (r *Result) losses() string {
	var parts []string
	if r.Disrupts() {
		parts = append(parts, "replaces or deletes machines")
	}
	if certain, possible := r.Volumes(); certain > 0 {
		parts = append(parts, "loses the volumes on them")
	} else if possible > 0 {
		parts = append(parts, "may lose volumes on them")
	}
	if len(r.Grave()) > 0 {
		parts = append(parts, "deletes CRDs, volumes, namespaces or Secrets, or uninstalls software that the cluster relies on")
	}
	return strings.Join(parts, ", and ")
}

// approval returns what a plan that has passed lets go in the cluster of a namespace.
func (r *Result) approval(namespace string) deploy.Approval {
	approval := deploy.Approval{Machines: r.seen[namespace].machines}
	if planned := r.Cluster(namespace); planned != nil {
		approval.Cluster = *planned
	}
	return approval
}

// stillHolds returns an error unless consent to a plan is consent to a later one.
func (r *Result) stillHolds(later *Result) error {
	if later.Summary.Blockers > 0 {
		return errors.New("it is now blocked")
	}
	return r.Covers(&later.Plan)
}

// Consent returns an error unless the user allows what a command does. flags
// are those that give consent where there is nobody to ask.
func (g Gate) Consent(ctx context.Context, does, flags string) error {
	if g.Allow {
		return nil
	}
	if g.Ask == nil {
		return fmt.Errorf("refused: this %s, so nothing was changed. To consent, run it at a terminal, or give %s", does, flags)
	}
	yes, err := g.Ask(ctx, fmt.Sprintf("This %s. Type yes to go ahead:", does))
	if err == nil && !yes {
		return errors.New("the answer was not yes, so nothing was changed")
	}
	return err
}
