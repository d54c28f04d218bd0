package trace

import (
	"fmt"
	"testing"
)

func TestAFirstMachineShowsItsProgress(t *testing.T) {
	const host = "BareMetalHost h {spec: {consumerRef: {kind: Metal3Machine, name: m}}, status: {provisioning: {state: %s}}}"
	for name, tc := range map[string]struct{ conditions, hostState, want string }{
		"its host is being written": {"", "provisioning", "BareMetalHost/ns/h of machine m: provisioning"},
		"its Node is not due yet": {
			"{type: NodeReady, status: Unknown, reason: InspectionFailed, message: Waiting for Cluster control plane to be initialized}",
			"provisioned", "Machine/ns/m: Waiting for Cluster control plane to be initialized",
		},
		"it is outdated before it has joined": {"{type: UpToDate, status: 'False'}", "provisioning", "BareMetalHost/ns/h of machine m: provisioning"},
	} {
		result := New(Options{Targets: []Ref{{Cluster, "ns", "c"}}}).Trace(simulate(t,
			"Cluster c {spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: RKE2ControlPlane, name: cp}}}",
			"RKE2ControlPlane cp {metadata: {uid: cp}, spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1, upToDateReplicas: 0}}",
			"Machine m {metadata: {ownerReferences: [{uid: cp, controller: true}]}, "+
				"spec: {clusterName: c, bootstrap: {dataSecretName: d}, infrastructureRef: {kind: Metal3Machine, name: m}}, status: {conditions: ["+tc.conditions+"]}}",
			fmt.Sprintf(host, tc.hostState),
		))
		if got := result.Summary.Blockers[0].Text; got != "machine 1 of 1, "+tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
