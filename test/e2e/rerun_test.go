package e2e

import "testing"

// TestBootstrapWithEditedValues stops a bootstrap once it has its machines, and continues it with other values.
func TestBootstrapWithEditedValues(t *testing.T) {
	const (
		guilty = "cluster.machine_deployments.workers.kubelet_extra_args.v"
		edit   = guilty + "=2,cluster.machine_deployments.extra=null"
	)
	l := newLab(t, "testdata/site")
	l.killIn(t, "Installing the providers")
	source := l.api(t, "bootstrap")
	before, kept := source.names(machines), source.poolMachines("control-plane")

	contains(t, l.fail(t, "bootstrap", "--set", edit), "1 machine will be replaced", "1 machine will be deleted", "Because "+guilty, "refused")
	equal(t, "machines after the refusal", source.names(machines), before)

	l.run(t, "bootstrap", "--set", edit, "--allow-replace")
	after := l.api(t, clusterName).names(machines)
	equal(t, "machines that survive", less(after, less(after, before)), kept)
	l.requireEmptyPlan(t, "--set", edit)
}
