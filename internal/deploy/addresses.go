package deploy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch"
)

// claimPatience is how long a claim keeps its error while its pool does not change.
// Metal3 may have answered the last try from a copy of the pool that was out of date.
const claimPatience = time.Minute

// claimRetries has the last time that each IPClaim's error was cleared.
type claimRetries map[types.UID]claimRetry

type claimRetry struct {
	poolVersion string
	at          time.Time
}

// retry clears the error of each of a cluster's IPClaims whose pool has changed. Metal3's address
// manager never looks again at a claim that has one, even when the pool has grown or an address is free.
func (r claimRetries) retry(ctx context.Context, api client.Client, cluster *watch.Cluster, now time.Time) error {
	for _, claim := range cluster.Claims {
		if watch.Text(&claim, "status", "errorMessage") == "" || claim.GetDeletionTimestamp() != nil {
			continue
		}
		key := client.ObjectKey{Namespace: claim.GetNamespace(), Name: watch.Text(&claim, "spec", "pool", "name")}
		pool, err := kube.Find(ctx, api, claim.GroupVersionKind().GroupVersion().WithKind("IPPool"), key)
		if err != nil {
			return err
		}
		if pool == nil || watch.Text(pool, "spec", "clusterName") != cluster.Object.Name {
			continue
		}
		if last := r[claim.GetUID()]; last.poolVersion == pool.GetResourceVersion() && now.Sub(last.at) < claimPatience {
			continue
		}
		err = api.Status().Patch(ctx, claim.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status":{"errorMessage":null}}`)))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot clear the error of %s: %w", kube.Describe(&claim), err)
		}
		r[claim.GetUID()] = claimRetry{poolVersion: pool.GetResourceVersion(), at: now}
	}
	return nil
}
