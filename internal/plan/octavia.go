package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/release"
)

const (
	cloudControllerChart = "openstack-cloud-controller-manager"
	// balancerAnnotation is on each Service for which that controller has made a load balancer.
	balancerAnnotation = "loadbalancer.openstack.org/load-balancer-id"
)

// keepBalancers refuses to turn off the controller that tells Octavia's load balancers of new machines, while a Service has one.
func (r *remover) keepBalancers(ctx context.Context, e *UnitEdit, was, will Located) error {
	runs := func(o Located) bool {
		controllers, _ := release.At(o.Object, "spec", "values", "enabledControllers").([]any)
		return slices.Contains(controllers, any("service"))
	}
	if chartPath(was.Unstructured) != cloudControllerChart || !runs(was) || runs(will) {
		return nil
	}
	if r.offline() {
		e.unknown = append(e.unknown, "it stops serving Services of type LoadBalancer. Only a live plan can tell whether one has a load balancer from Octavia")
		return nil
	}
	services, err := r.state.List(ctx, Ref{Kind: "Service", Remote: remoteOf(r.next.release, was.Unstructured)})
	if errors.Is(err, ErrNoCluster) {
		return nil
	}
	for _, s := range services {
		if s.GetAnnotations()[balancerAnnotation] != "" && release.Text(s.Object, "spec", "type") == "LoadBalancer" {
			e.refused = append(e.refused, refusal{code: "still-needed", message: fmt.Sprintf(
				"%s has a load balancer from Octavia, which would no longer follow the machines: set openstack.octavia to true, or first delete the Service", RefOf(s))})
		}
	}
	return err
}
