package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/watch"
)

const (
	// format is the version of the policies, and of the marks that they read.
	format           = "1"
	formatAnnotation = "coppice.dev/guard-format"
	// offAnnotation says who turned the guard off, and when.
	offAnnotation = "coppice.dev/guard-off"
	// loadTime is how long an API server may take to enforce a new policy.
	loadTime = time.Minute
)

// State says whether a cluster is guarded.
type State string

// The states of the guard.
const (
	On State = "on"
	// Off lasts until someone turns the guard on.
	Off State = "off"
	// Absent and Altered last until the next bootstrap or apply. An altered guard may still refuse.
	Absent  State = "absent"
	Altered State = "altered"
)

// Refuses reports whether the guard may stand in a controller's way.
func (s State) Refuses() bool { return s == On || s == Altered }

// Status is the guard as it was read.
type Status struct {
	State State `json:"state"`
	// TurnedOff says by whom and when.
	TurnedOff string `json:"turnedOff,omitempty"`
}

var errTooOld = errors.New("the guard needs Kubernetes 1.30 or later, and this cluster has no ValidatingAdmissionPolicy: upgrade it first")

// Read tells the state of the guard.
func Read(ctx context.Context, api client.Client) (Status, error) {
	wanted, err := wantedPolicies(api)
	if meta.IsNoMatchError(err) || errors.Is(err, errTooOld) {
		return Status{State: Absent}, nil
	} else if err != nil {
		return Status{}, err
	}
	found, intact := 0, 0
	for _, want := range wanted {
		var have policy
		for _, o := range []client.Object{&have.ValidatingAdmissionPolicy, &have.binding} {
			if err := api.Get(ctx, client.ObjectKey{Name: want.Name}, o); client.IgnoreNotFound(err) != nil {
				return Status{}, fmt.Errorf("cannot read the guard: %w", err)
			}
			if version := o.GetAnnotations()[formatAnnotation]; version != "" && version != format {
				return Status{}, fmt.Errorf("the guard has format %.20s, and this coppice knows %s: use the version that turned it on", version, format)
			}
		}
		if by, off := have.binding.Annotations[offAnnotation]; off {
			return Status{State: Off, TurnedOff: by}, nil
		}
		if have.binding.Name != "" {
			found++
		}
		if equality.Semantic.DeepEqual(have.Spec, want.Spec) && equality.Semantic.DeepEqual(have.binding.Spec, want.binding.Spec) {
			intact++
		}
	}
	switch {
	case intact == len(wanted):
		return Status{State: On}, nil
	case found == 0:
		return Status{State: Absent}, nil
	}
	return Status{State: Altered}, nil
}

// KnownToRefuse is Read for a command that only explains a wait, and whose user may not be allowed to read policies.
func KnownToRefuse(ctx context.Context, api client.Client) (bool, error) {
	status, err := Read(ctx, api)
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return status.State.Refuses(), err
}

// wantedPolicies returns the guard as this cluster should have it.
func wantedPolicies(api client.Client) ([]policy, error) {
	_, err := api.RESTMapper().RESTMapping(schema.GroupKind{Group: admissionv1.GroupName, Kind: "ValidatingAdmissionPolicy"}, "v1")
	if meta.IsNoMatchError(err) {
		return nil, errTooOld
	} else if err != nil {
		return nil, err
	}
	kind, err := clusterKind(api)
	return policies(kind.Version), err
}

func clusterKind(api client.Client) (schema.GroupVersionKind, error) {
	mapping, err := api.RESTMapper().RESTMapping(clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind).GroupKind())
	if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("the guard is for a Cluster API management cluster: %w", err)
	}
	return mapping.GroupVersionKind, nil
}

// Ensure turns the guard on, unless it is on or someone has turned it off.
func Ensure(ctx context.Context, api client.Client, report *progress.Reporter) error {
	var status Status
	if err := watch.RetryAWhile(ctx, report, func(ctx context.Context) (err error) {
		status, err = Read(ctx, api)
		return err
	}); err != nil {
		return err
	}
	switch status.State {
	case Off:
		report.Note("warning: the guard was turned off %s, so only the plan protects machines. To turn it on: coppice guard on", status.TurnedOff)
		return nil
	case On:
		return nil
	}
	report.Step("Turning the guard on: the cluster will refuse to delete a machine without consent. See `coppice guard --help`")
	return TurnOn(ctx, api, report)
}

// TurnOn writes the policies, and waits until the API server enforces them.
func TurnOn(ctx context.Context, api client.Client, report *progress.Reporter) error {
	err := watch.RetryAWhile(ctx, report, func(ctx context.Context) error {
		wanted, err := writable(ctx, api)
		for _, p := range wanted {
			if err == nil {
				err = p.write(ctx, api)
			}
		}
		return err
	})
	if err == nil {
		err = awaitEnforcement(ctx, api, report, true)
	}
	if err != nil {
		return fmt.Errorf("cannot turn the guard on: %w", err)
	}
	return nil
}

// TurnOff removes the bindings, and waits until the API server has noticed.
//
// The binding of the expiry policy stays, refusing nothing, and records the decision.
// An API server that has stopped following a built-in kind of parameter never starts again.
func TurnOff(ctx context.Context, api client.Client, report *progress.Reporter) error {
	by := NewGiver(api).who(ctx)
	err := watch.RetryAWhile(ctx, report, func(ctx context.Context) error {
		wanted, err := writable(ctx, api)
		// The record comes last, so that a guard that is said to be off refuses nothing.
		for _, p := range slices.Backward(wanted) {
			switch {
			case err != nil:
			case p.Name == expiryPolicy:
				p.binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Audit}
				p.binding.Annotations[offAnnotation] = fmt.Sprintf("at %s by %s", time.Now().UTC().Format(time.RFC3339), by)
				err = p.write(ctx, api)
			default:
				err = client.IgnoreNotFound(api.Delete(ctx, &p.binding))
			}
		}
		return err
	})
	if err == nil {
		err = awaitEnforcement(ctx, api, report, false)
	}
	if err != nil {
		return fmt.Errorf("cannot turn the guard off: %w", err)
	}
	return nil
}

// writable returns the policies to write, unless the cluster has those of a later coppice.
func writable(ctx context.Context, api client.Client) ([]policy, error) {
	if _, err := Read(ctx, api); err != nil {
		return nil, err
	}
	return wantedPolicies(api)
}

// write replaces whole specs. An apply would keep an exception that someone has added.
func (p *policy) write(ctx context.Context, api client.Client) error {
	var live policy
	live.Name, live.binding.Name = p.Name, p.Name
	if _, err := controllerutil.CreateOrUpdate(ctx, api, &live.ValidatingAdmissionPolicy, func() error {
		live.Annotations, live.Spec = p.Annotations, p.Spec
		return nil
	}); err != nil {
		return err
	}
	_, err := controllerutil.CreateOrUpdate(ctx, api, &live.binding, func() error {
		live.binding.Annotations, live.binding.Spec = p.binding.Annotations, p.binding.Spec
		return nil
	})
	return err
}

// awaitEnforcement asks for a dry run of a Cluster's deletion, until the answer is the wanted one.
// An API server loads policies in the background, and says nowhere when it has.
func awaitEnforcement(ctx context.Context, api client.Client, report *progress.Reporter, refuses bool) error {
	ctx, cancel := watch.WithTimeout(ctx, loadTime)
	defer cancel()
	return watch.Until(ctx, report, func(ctx context.Context) (string, error) {
		kind, err := clusterKind(api)
		if err != nil {
			return "", err
		}
		clusters, err := kube.List(ctx, api, kind)
		i := slices.IndexFunc(clusters, func(c *unstructured.Unstructured) bool { return c.GetDeletionTimestamp() == nil && !hasMark(c) })
		if i < 0 {
			return "", err
		}
		err = api.Delete(ctx, clusters[i], &client.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		switch refused := err != nil && Refused(err.Error()); {
		case refused == refuses:
			return "", nil
		case err != nil && !refused && !apierrors.IsNotFound(err):
			return "the API server to load the guard: " + err.Error(), nil
		}
		return "the API server to load the guard", nil
	})
}
