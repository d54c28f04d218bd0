package rollout

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// OlderSettings is where an object that was converted to v1beta2 keeps the
// settings that this version lacks. The controller that reads the older one compares them.
const OlderSettings = "spec.v1beta1"

// OlderInit is where such a kubeadm control plane keeps its initConfiguration, for whose edit the older controller replaces the first machine.
const OlderInit = "spec.v1beta1Init"

// rolloutAfter returns the date at which the pool asks for new machines, if any, and its field.
func (p *Pool) rolloutAfter() (after time.Time, path string) {
	for _, path := range []string{"spec.rollout.after", "spec.rolloutAfter"} {
		if after, err := time.Parse(time.RFC3339, text(p.Owner.Object, path)); err == nil {
			return after, path
		}
	}
	return time.Time{}, ""
}

// Upcoming returns the date of a rollout that is still to come, or zero. Without a clock there is none.
func (p *Pool) Upcoming(now time.Time) time.Time {
	if after, _ := p.rolloutAfter(); !now.IsZero() && !after.Before(now) {
		return after
	}
	return time.Time{}
}

// scheduled returns the field of a rollout by date that takes a machine, or "".
// Without a clock, a date that is new counts as due: it comes sooner or later.
func (p *Pool) scheduled(m Machine, now time.Time) string {
	after, path := p.rolloutAfter()
	earlier := m.Created.Before(after)
	if m.settledIn != nil {
		was, _ := m.settledIn.rolloutAfter()
		earlier = !was.Equal(after)
	}
	if earlier && (now.IsZero() || after.Before(now)) {
		return path
	}
	return ""
}

// identity is what a machine cannot outlast, beside what its controller compares in v1beta2.
func (p *Pool) identity() Fields {
	kind := p.Owner.GetKind()
	// Under another name it is another pool, and the old one is deleted.
	return Fields{kind + ".metadata.name": p.Owner.GetName()}.Add(kind+"."+OlderSettings, at(p.Owner.Object, OlderSettings))
}

func (p *Pool) asksForRemediation() bool {
	for _, path := range []string{"spec.template.metadata.annotations", "spec.machineTemplate.metadata.annotations"} {
		if annotations, _ := at(p.Owner.Object, path).(map[string]any); annotations[clusterv1.RemediateMachineAnnotation] != nil {
			return true
		}
	}
	return false
}

func (p *Pool) certificateMargin() *intstr.IntOrString {
	return cmp.Or(amount(p.Owner.Object, "spec.rollout.before.certificatesExpiryDays"), amount(p.Owner.Object, "spec.rolloutBefore.certificatesExpiryDays"))
}

// doubt returns an error if a machine that matches the pool may go all the same.
func (p *Pool) doubt(m Machine) error {
	switch was := m.settledIn; {
	case p.asksForRemediation() && (was == nil || !was.asksForRemediation()):
		return errors.New("the annotation " + clusterv1.RemediateMachineAnnotation + " has any health check replace the machines")
	case was == nil:
	case !Equal(at(was.Owner.Object, OlderInit), at(p.Owner.Object, OlderInit)):
		return errors.New("initConfiguration changes, which replaces the cluster's first machine if that is still there")
	case was.OnDelete() && !p.OnDelete():
		return errors.New("the pool leaves the strategy OnDelete, and only its machines could tell whether earlier changes have left them outdated")
	case p.certificateMargin() != nil && !Equal(p.certificateMargin(), was.certificateMargin()):
		return errors.New("certificatesExpiryDays changes, and only the machines could tell when their certificates expire")
	}
	return nil
}
