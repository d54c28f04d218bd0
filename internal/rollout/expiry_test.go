package rollout

import (
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestTheFirstCertificateOfAControlPlaneToEnd(t *testing.T) {
	day := func(text string) time.Time {
		parsed, _ := time.Parse(time.DateOnly, text)
		return parsed
	}
	member := func(name, made, expires string) *clusterv1.Machine {
		m := &clusterv1.Machine{}
		m.Name, m.Labels, m.Status.NodeRef.Name = name, map[string]string{clusterv1.MachineControlPlaneLabel: ""}, name
		m.CreationTimestamp.Time, m.Status.CertificatesExpiryDate.Time = day(made), day(expires)
		return m
	}
	renewed, younger, unreported := member("renewed", "2025-01-01", "2030-01-01"), member("younger", "2026-03-01", "2027-03-01"), member("unreported", "2026-02-01", "")
	worker, unjoined := member("worker", "2020-01-01", ""), member("unjoined", "2020-01-01", "")
	worker.Labels, unjoined.Status.NodeRef.Name = nil, ""
	for want, machines := range map[Expiry][]*clusterv1.Machine{
		{Time: day("2027-03-01"), Machine: "younger"}:                    {renewed, younger, worker, unjoined},
		{Time: day("2027-02-01"), Machine: "unreported", Estimate: true}: {younger, unreported},
	} {
		if got := FirstExpiry(machines); got == nil || *got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got := FirstExpiry([]*clusterv1.Machine{worker, unjoined}); got != nil {
		t.Errorf("got %v for no control plane", got)
	}
}
