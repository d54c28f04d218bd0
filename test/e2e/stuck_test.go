package e2e

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// requireCalmProgress checks the output of a command in which no machine had any trouble.
func requireCalmProgress(t *testing.T, output string) {
	t.Helper()
	for _, alarm := range []string{"outdated", "old to go", "needs a free host", "InspectionFailed"} {
		if strings.Contains(output, alarm) {
			t.Errorf("the output says %q of healthy machines:\n%s", alarm, output)
		}
	}
}

// requireBrokenMachinesReplaced applies values with which no machine joins, and then mends them without taking the edit back.
func (l *lab) requireBrokenMachinesReplaced(t *testing.T, infra string, args []string) {
	t.Helper()
	broken, successors := "cluster: {additional_commands: {pre_bootstrap_commands: [exit 1]}}", 2
	if infra == "capm3" {
		// A host that has just booted may be joining etcd, so apply would wait: with this, it never boots. The workers have no spare host.
		broken, successors = "cluster: {additional_files: {/etc/motd: {content_k8s_secret: {name: absent, key: motd}}}}", 1
	} else {
		args = append(slices.Clip(args), "-f", valuesFile(t,
			"cluster: {machine_deployments: {md0: {machine_deployment_spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}}}"))
	}
	with := func(values string) []string { return slices.Concat(args, []string{"-f", valuesFile(t, "%s", values)}) }
	management := l.api(t, clusterName)
	before, plane := management.names(machines), management.poolMachines("control-plane")

	stuck := l.start(t, "apply", append(with(broken), "--allow-replace")...)
	stuck.until(t, "there are machines that cannot join", func() bool { return len(less(management.names(machines), before)) == successors })
	stuck.kill()
	check(t, client.IgnoreNotFound(management.Delete(t.Context(), kind("Lease.v1.coordination.k8s.io").named("coppice-apply"))))
	before, successor := management.names(machines), less(management.poolMachines("control-plane"), plane)[0]

	mended := with("cluster: {additional_commands: {pre_bootstrap_commands: [echo mended]}}")
	contains(t, l.run(t, "plan", mended...), "machine "+successor+" has not joined", "apply removes it first")
	contains(t, l.run(t, "apply", append(mended, "--allow-replace")...), "removing machine "+successor+" first")
	equal(t, "the machines that are left of those", management.remaining(before), nil)
	l.run(t, "plan", append(mended, "--detailed-exitcode")...)
}

// requireFailingChartStops has a chart's template look for a namespace: first in vain, then while another unit brings it.
// It returns the arguments for what is applied then.
func (l *lab) requireFailingChartStops(t *testing.T, args []string) []string {
	t.Helper()
	const looks = "units:\n  cert-manager: {helmrelease_spec: {values: {sandbox: {requireNamespace: late}}}}\n"
	const brings = "  early: {enabled: true, objects: {a: {apiVersion: v1, kind: Namespace, metadata: {name: early}}}}\n" +
		"  late: {enabled: true, depends_on: {early: true}, objects: {a: {apiVersion: v1, kind: Namespace, metadata: {name: late}}}}\n"
	contains(t, l.fail(t, "apply", slices.Concat(args, []string{"-f", valuesFile(t, looks)})...), "unit cert-manager failed", "there is no namespace late")
	args = slices.Concat(args, []string{"-f", valuesFile(t, looks+brings)})
	l.run(t, "apply", args...)
	return args
}
