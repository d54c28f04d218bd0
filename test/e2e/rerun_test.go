package e2e

import (
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// bootstrapSteps start the lines with which bootstrap announces its steps, up to the move.
var bootstrapSteps = []string{"Checking the registry", "Creating the bootstrap", "Installing Flux", "Creating the management", "Installing the providers"}

// TestBootstrapWithEditedValues kills a bootstrap in each step until it has its machines, and continues it with other values.
func TestBootstrapWithEditedValues(t *testing.T) {
	const (
		guilty = "cluster.machine_deployments.workers.kubelet_extra_args.v"
		edit   = guilty + "=2,cluster.machine_deployments.extra=null,metallb.l2_lbs.address_pools.a.addresses[0]=192.0.2.64/28"
	)
	l := newLab(t, "testdata/site")
	const early = "units: {early: {%s}}"
	withNamespace := valuesFile(t, early, holding("", appNamespace))
	hasNamespace := func() bool {
		return l.api(t, clusterName).Get(t.Context(), client.ObjectKey{Name: "app"}, &corev1.Namespace{}) == nil
	}
	for i, step := range bootstrapSteps {
		// An earlier run may have got past the step.
		p := l.start(t, "bootstrap", "-f", withNamespace)
		p.until(t, step, func() bool {
			return slices.ContainsFunc(bootstrapSteps[i:], func(s string) bool { return strings.Contains(p.String(), s) })
		})
		if i == len(bootstrapSteps)-1 {
			p.until(t, "the new cluster has the unit's namespace", hasNamespace)
		}
		p.kill()
	}
	contains(t, l.fail(t, "bootstrap", "-f", valuesFile(t, early, holding(""))), "Namespace app", "needs consent", "refused")
	if !hasNamespace() {
		t.Error("the namespace went without consent")
	}
	source := l.api(t, "bootstrap")
	check(t, source.Get(t.Context(), client.ObjectKey{Namespace: "kube-system", Name: "coppice-bootstrap"}, &coordinationv1.Lease{}))
	source.requireSecretsInSecretsOnly("coppice-proxy-", "-node-")
	before, kept := source.names(machines), source.poolMachines("control-plane")

	contains(t, l.fail(t, "bootstrap", "--set", edit), "1 machine will be replaced", "1 machine will be deleted", "Because "+guilty, "refused")
	equal(t, "machines after the refusal", source.names(machines), before)

	l.run(t, "bootstrap", "--set", edit, "--allow-replace")
	after := l.api(t, clusterName).names(machines)
	equal(t, "machines that survive", less(after, less(after, before)), kept)
	l.requireEmptyPlan(t, "--set", edit)
	requireNoSecret(t, "the output", l.everything.String())
}
