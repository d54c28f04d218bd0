package metal3

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
	"coppice.dev/coppice/internal/sandbox/simulator/ipam"
)

// claimAddresses is Pending until a machine has an address from each pool that
// its data template names, and its host has that template's cards. Claims are named HOST-POOL, as preallocations are.
func (p *provider) claimAddresses(ctx context.Context, m infra.Machine, host *baremetal.Host, dataTemplate string) error {
	if dataTemplate == "" {
		return nil
	}
	template := simulator.Object(group().WithKind("Metal3DataTemplate"))
	if err := simulator.Require(ctx, p.client, m.GetNamespace(), dataTemplate, template); err != nil {
		return err
	}
	var waiting error
	var failure string
	for _, pool := range slices.Compact(slices.Sorted(slices.Values(poolsIn("", template.Object["spec"])))) {
		claim := simulator.Object(ipam.Kind("IPClaim"))
		claim.SetNamespace(m.GetNamespace())
		claim.SetName(host.GetName() + "-" + pool)
		err := p.client.Get(ctx, client.ObjectKeyFromObject(claim), claim)
		if apierrors.IsNotFound(err) {
			claim.SetLabels(map[string]string{clusterv1.ClusterNameLabel: m.Cluster.Name})
			claim.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(m, m.GroupVersionKind())})
			claim.Object["spec"] = simulator.Fields{"pool": simulator.Fields{"namespace": m.GetNamespace(), "name": pool}}
			err = p.client.Create(ctx, claim)
		}
		if err != nil {
			return err
		}
		if message := simulator.Text(claim, "status", "errorMessage"); message != "" {
			failure = "IPPool " + pool + " gave no address: " + message
		}
		if simulator.Text(claim, "status", "address", "name") == "" {
			waiting = errNoData
		}
	}
	if waiting == nil {
		failure = missingCard(template, host.Unstructured)
	}
	return cmp.Or(p.reportData(ctx, m, dataTemplate, failure), waiting)
}

// poolsIn returns the pools that a data template's field names, at any depth.
func poolsIn(field string, value any) (pools []string) {
	switch value := value.(type) {
	case string:
		if value != "" && strings.HasSuffix(strings.ToLower(field), "fromippool") {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			pools = append(pools, poolsIn(field, item)...)
		}
	case simulator.Fields:
		if name, _ := value["name"].(string); name != "" && (field == "fromPoolRef" || strings.HasSuffix(field, "FromPool")) {
			return []string{name}
		}
		for key, child := range value {
			pools = append(pools, poolsIn(key, child)...)
		}
	}
	return pools
}

// releaseAddresses is Pending until a machine's claims are gone, since the next machine on its host needs their names.
func (p *provider) releaseAddresses(ctx context.Context, m infra.Machine) error {
	claims := simulator.List(ipam.Kind("IPClaim"))
	if err := p.client.List(ctx, claims, client.InNamespace(m.GetNamespace())); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	var waiting error
	for i := range claims.Items {
		if claim := &claims.Items[i]; metav1.IsControlledBy(claim, m) {
			if err := p.client.Delete(ctx, claim); client.IgnoreNotFound(err) != nil {
				return err
			}
			waiting = simulator.Pendingf("waiting for IPClaim %s to be released", claim.GetName())
		}
	}
	return waiting
}
