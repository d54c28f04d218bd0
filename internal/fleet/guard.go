package fleet

import (
	"context"

	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch/overview"
)

// GuardReport is the guard of a management cluster, what it holds, and who has consent.
type GuardReport struct {
	Format int `json:"format"`
	guard.Status
	Held     []ClusterHold   `json:"held"`
	Consents []guard.Consent `json:"consents"`
}

// ClusterHold is a hold, and the cluster that it is in.
type ClusterHold struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	rollout.Hold
}

// ReadGuard reads the guard of any Cluster API management cluster.
func ReadGuard(ctx context.Context, config *rest.Config) (*GuardReport, error) {
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	report := &GuardReport{Format: 1, Held: []ClusterHold{}}
	if report.Status, err = guard.Read(ctx, api); err != nil {
		return nil, err
	}
	if report.Consents, err = guard.Consents(ctx, api); err != nil || !report.State.Refuses() {
		return report, err
	}
	all, err := overview.Read(ctx, config, "")
	if err != nil {
		return nil, err
	}
	for _, c := range all.Clusters {
		for _, hold := range c.Held {
			report.Held = append(report.Held, ClusterHold{c.Name, c.Namespace, hold})
		}
	}
	return report, nil
}
