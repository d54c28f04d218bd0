package rollout

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// certificateLife is how long kubeadm and RKE2 make a machine's certificates last.
const certificateLife = 365 * 24 * time.Hour

// Expiry is when the first of a control plane's certificates ends.
type Expiry struct {
	Time    time.Time `json:"time"`
	Machine string    `json:"machine"`
	// Estimate is set when the provider reports no date. Time is then a year after the machine was made, and a renewal is not seen.
	Estimate bool `json:"estimate,omitempty"`
}

// Date returns the day, in UTC.
func (e Expiry) Date() string { return e.Time.UTC().Format(time.DateOnly) }

// FirstExpiry returns the expiry of the control plane among a cluster's machines, or nil if none of its machines has joined.
func FirstExpiry(machines []*clusterv1.Machine) *Expiry {
	var first *Expiry
	for _, m := range machines {
		_, controlPlane := m.Labels[clusterv1.MachineControlPlaneLabel]
		if !controlPlane || m.DeletionTimestamp != nil || !m.Status.NodeRef.IsDefined() {
			continue
		}
		e := Expiry{Time: m.Status.CertificatesExpiryDate.UTC(), Machine: m.Name}
		if e.Time.IsZero() {
			e.Time, e.Estimate = m.CreationTimestamp.UTC().Add(certificateLife), true
		}
		if first == nil || e.Time.Before(first.Time) {
			first = &e
		}
	}
	return first
}
