package fleet

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// nextRecord returns what an apply is to keep beside a cluster, or nil if that is there already.
func nextRecord(site *render.Site, c *render.Cluster, records map[string]live.Record, locks locks) *live.Record {
	old := records[c.Namespace]
	next := live.Record{Cluster: c.Name, Locked: locks.of(c.Namespace)}
	if c == site.Management() {
		next.ID, next.Directory = cmp.Or(site.Settings.ID, old.ID), release.Hash(site.Dir)
	}
	if len(locks[c.Namespace].added)+len(locks[c.Namespace].lifted) == 0 && next.ID == old.ID && next.Directory == old.Directory {
		return nil
	}
	return &next
}

// addRecorded makes a change of what apply only records, so that a pipeline does not skip that apply.
func addRecorded(c *plan.Cluster, locks clusterLocks, newID bool) {
	if newID {
		c.Recorded, c.Notes = append(c.Recorded, "id"), append(c.Notes, "apply records the site's id in the cluster")
	}
	if len(locks.added) > 0 {
		c.Recorded = append(c.Recorded, "locked")
	}
	if len(locks.lifted) > 0 {
		c.Recorded = append(c.Recorded, "unlocked")
	}
}

// keepRecord stores the locks of a planned cluster, and which site it belongs to.
func (r *Result) keepRecord(ctx context.Context, api client.Client, namespace string) error {
	if record := r.seen[namespace].record; record != nil {
		return live.KeepRecord(ctx, api, namespace, *record)
	}
	return nil
}

// missingSecrets blocks a cluster whose last apply had a secrets file that the site lacks.
func missingSecrets(c *render.Cluster, history []plan.Applied) (blockers []plan.Blocker) {
	if len(history) == 0 {
		return nil
	}
	for _, file := range c.MissingSecrets(history[len(history)-1].Values) {
		blockers = append(blockers, plan.Blocker{Code: "secrets-missing", Message: fmt.Sprintf(
			"the last apply had secrets from %s, which is missing or empty here, so they would be lost or set back: get that file. If it is gone on purpose, list it under retired_secrets in coppice.yaml", file)})
	}
	return blockers
}
