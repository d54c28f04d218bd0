package live

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// Deletion works out what removing every unit of a workload cluster takes from other clusters.
// site says what the other clusters' releases hold.
func Deletion(ctx context.Context, api client.Client, cluster client.ObjectKey, site plan.Holdings) (plan.Removal, error) {
	empty := &release.Release{Cluster: cluster.Name, Namespace: cluster.Namespace, Context: release.Workload}
	rd := &reader{api: api, release: empty}
	if _, err := rd.begin(ctx, cluster.Namespace, cluster.Name); err != nil {
		return plan.Removal{}, err
	}
	now := elsewhere{&state{Servers: ServersOf(api), release: empty, cluster: cluster.Name, units: rd.kustomizations}}
	return plan.Remove(ctx, now, empty, func(ref plan.Ref) plan.Holding {
		if ref == (plan.Ref{Kind: "Namespace", Name: cluster.Namespace}) {
			// It must outlast the machines.
			return plan.Holding{By: "the last step of the deletion"}
		}
		return site(ref)
	})
}

// elsewhere is a state without the release's own cluster. All that is on it goes, and it may no longer answer.
type elsewhere struct{ *state }

func (e elsewhere) Secrets(context.Context) ([]plan.Located, error) { return nil, nil }

func (e elsewhere) Find(ctx context.Context, ref plan.Ref) (*unstructured.Unstructured, error) {
	if ref.Remote == plan.Described(e.release.Namespace, e.cluster) {
		return nil, nil
	}
	return e.state.Find(ctx, ref)
}
