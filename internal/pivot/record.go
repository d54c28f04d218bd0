package pivot

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	recordName   = "coppice-pivot"
	recordKey    = "record.json"
	recordFormat = 1
)

// Phase is the last thing that a pivot is known to have reached.
type Phase string

// The phases of a pivot, in order.
const (
	// Copying means that the source is whole and paused, and the target partial.
	Copying Phase = "copying"
	// Copied means that the target is whole and paused. The source may be partial.
	Copied Phase = "copied"
	// Released means that the source is empty. The target may still be paused.
	Released Phase = "released"
	// Moved means that the target runs the cluster.
	Moved Phase = "moved"
	// Finished means that the target's Flux has taken the objects over.
	Finished Phase = "finished"
)

// Record is the state of a pivot. It is kept on the target, which outlives the source.
type Record struct {
	Format    int    `json:"format"`
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	// Source is the UID of the source's kube-system namespace.
	Source types.UID `json:"source"`
	Phase  Phase     `json:"phase"`
	// Objects is the inventory, owners first.
	Objects []Object `json:"objects"`
}

// Object is an entry of the inventory.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o Object) String() string { return o.Kind + " " + o.Name }

func identify(o *unstructured.Unstructured) Object {
	return Object{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// stub returns an object that holds only its identity.
func (o Object) stub() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(o.APIVersion)
	u.SetKind(o.Kind)
	u.SetNamespace(o.Namespace)
	u.SetName(o.Name)
	return u
}

func (o Object) read(ctx context.Context, api client.Reader) (*unstructured.Unstructured, error) {
	u := o.stub()
	if err := api.Get(ctx, client.ObjectKeyFromObject(u), u); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", o, err)
	}
	return u, nil
}

// ReadRecord returns the record that a cluster holds, or nil if no pivot to it has copied anything.
func ReadRecord(ctx context.Context, target client.Reader) (*Record, error) {
	var cm corev1.ConfigMap
	key := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: recordName}
	if err := target.Get(ctx, key, &cm); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the pivot's record: %w", err)
	}
	// The format comes first: another one may give the other fields other types.
	var version struct{ Format int }
	content := []byte(cm.Data[recordKey])
	if json.Unmarshal(content, &version) == nil && version.Format != recordFormat {
		return nil, fmt.Errorf("the pivot's record, ConfigMap %s, has format %d, and this coppice knows %d: use the version that wrote it", key, version.Format, recordFormat)
	}
	var r Record
	if err := json.Unmarshal(content, &r); err != nil {
		return nil, fmt.Errorf("the pivot's record, ConfigMap %s, is damaged: %w", key, err)
	}
	switch r.Phase {
	case Copying, Copied, Released, Moved, Finished:
		return &r, nil
	default:
		return nil, fmt.Errorf("the pivot's record, ConfigMap %s, has the unknown phase %q", key, r.Phase)
	}
}

// Finish records that nothing is left for the source to do.
func (r *Record) Finish(ctx context.Context, target client.Writer) error {
	return r.advance(ctx, target, Finished)
}

// advance stores the record at a phase. On failure the record keeps its previous one.
func (r *Record) advance(ctx context.Context, target client.Writer, phase Phase) error {
	next := *r
	next.Phase = phase
	content, err := json.Marshal(next)
	if err != nil {
		return err
	}
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: recordName},
		Data:       map[string]string{recordKey: string(content)},
	}
	if err = target.Update(ctx, cm); apierrors.IsNotFound(err) {
		err = target.Create(ctx, cm)
	}
	if err != nil {
		return fmt.Errorf("cannot write the pivot's record: %w", err)
	}
	r.Phase = phase
	return nil
}

// Machines returns the names of the Machines in the inventory.
func (r *Record) Machines() []string {
	var names []string
	for _, o := range r.Objects {
		if isCore(o.stub(), "Machine") {
			names = append(names, o.Name)
		}
	}
	return names
}

// From reports whether the record is of a pivot from that cluster.
func (r *Record) From(ctx context.Context, source client.Reader) (bool, error) {
	id, err := identity(ctx, source)
	return id == r.Source, err
}

func identity(ctx context.Context, api client.Reader) (types.UID, error) {
	var system corev1.Namespace
	if err := api.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return "", fmt.Errorf("cannot identify the bootstrap cluster: %w", err)
	}
	return system.UID, nil
}
