package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// lockList holds entries of locked or unlocked, by the name or namespace that each starts with.
type lockList map[string][]string

func byCluster(entries []string) lockList {
	list := lockList{}
	for _, entry := range entries {
		cluster, _, _ := strings.Cut(entry, "/")
		list[cluster] = append(list[cluster], entry)
	}
	return list
}

func (l lockList) of(name, namespace string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l[name], l[namespace]))))
}

// covers reports whether one of a cluster's entries is for all that a lock of it is for.
func covers(entries []string, lock string) bool {
	_, pool, _ := strings.Cut(lock, "/")
	return slices.ContainsFunc(entries, func(entry string) bool {
		_, listed, _ := strings.Cut(entry, "/")
		return listed == "" || listed == pool
	})
}

// assumedLocks returns those that the clusters of an old side are taken to have. A cluster keeps
// a lock that a site merely lacks, so it may have each that the new side starts to lift.
func assumedLocks(from, to *render.Site) []string {
	locked, assumed := byCluster(to.Settings.Locked), slices.Clone(from.Settings.Locked)
	for _, lock := range to.Settings.Unlocked {
		name, _, _ := strings.Cut(lock, "/")
		c, err := to.Find(name)
		if staysLocked := err == nil && covers(locked.of(c.Name, c.Namespace), lock); !staysLocked && !slices.Contains(from.Settings.Unlocked, lock) {
			assumed = append(assumed, lock)
		}
	}
	return assumed
}

// clusterLocks sorts the locks of one cluster.
type clusterLocks struct {
	// listed are the site's, and added those of them that the cluster has no record of.
	listed, added []string
	// kept and lifted are those that only the cluster has. The site lifts the latter.
	kept, lifted []string
}

// locks are by namespace.
type locks map[string]clusterLocks

// locksOf joins a site's locks with those that its clusters keep. A lock that the site merely lacks stays.
func locksOf(site *render.Site, records map[string]live.Record) locks {
	locked, unlocked := byCluster(site.Settings.Locked), byCluster(site.Settings.Unlocked)
	names := map[string]string{}
	for namespace, record := range records {
		names[namespace] = record.Cluster
	}
	for _, c := range site.Clusters {
		names[c.Namespace] = c.Name
	}
	all := locks{}
	for namespace, name := range names {
		l, recorded := clusterLocks{listed: locked.of(name, namespace)}, records[namespace].Locked
		l.added = slices.DeleteFunc(slices.Clone(l.listed), func(lock string) bool { return covers(recorded, lock) })
		for _, lock := range recorded {
			switch {
			case covers(l.listed, lock):
			case covers(unlocked.of(name, namespace), lock):
				l.lifted = append(l.lifted, lock)
			default:
				l.kept = append(l.kept, lock)
			}
		}
		all[namespace] = l
	}
	return all
}

// of returns the locks that hold for a cluster.
func (l locks) of(namespace string) []string {
	return slices.Concat(l[namespace].listed, l[namespace].kept)
}

func (l locks) all() (all []string) {
	for _, namespace := range slices.Sorted(maps.Keys(l)) {
		all = append(all, l.of(namespace)...)
	}
	return all
}

// notes say how a cluster's locks differ from the site's. known is set if the plan has an old side of it.
func (l locks) notes(namespace string, known bool) (notes []string) {
	for _, lock := range l[namespace].lifted {
		notes = append(notes, fmt.Sprintf("apply lifts the lock %s, as coppice.yaml lists it under unlocked", lock))
	}
	for _, lock := range l[namespace].kept {
		notes = append(notes, fmt.Sprintf("the cluster keeps the lock %s, which coppice.yaml lacks. Put it back, or %s", lock, plan.HowToUnlock(lock)))
	}
	if known && len(l[namespace].added) > 0 {
		notes = append(notes, "apply records its locks in the cluster, where they then hold for every clone of the site")
	}
	return notes
}

// checkLocks refuses a lock that protects nothing, which is most likely a typo.
func checkLocks(site *render.Site) error {
	for _, lock := range site.Settings.Locked {
		name, pool, _ := strings.Cut(lock, "/")
		c, err := site.Find(name)
		if err != nil || name == "" {
			return fmt.Errorf("coppice.yaml: locked names %q, but %w", lock, cmp.Or(err, errors.New("a lock is CLUSTER or CLUSTER/POOL")))
		}
		pools := append(c.Value("cluster", "machine_deployments").Keys(), rollout.ControlPlane)
		if pool != "" && !slices.Contains(pools, pool) {
			return fmt.Errorf("coppice.yaml: locked names %q, but %s has no such pool. To delete a pool, lift its lock. %s", lock, c.Name, values.Suggest(pool, pools))
		}
	}
	return nil
}
