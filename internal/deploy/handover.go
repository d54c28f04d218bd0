package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// An object that leaves its unit and must stay carries a mark until that unit has let it go.
// The marked objects are recorded first, so that the next apply finds them if this one is killed.
const (
	handoverName   = "coppice-handover"
	handoverKey    = "objects.json"
	handoverFormat = 1
)

// retire keeps a free host that the plan removes from being given a machine meanwhile.
const retire plan.Keeping = "retire"

type storedHandover struct {
	Format  int      `json:"format"`
	Objects []marked `json:"objects"`
}

// marked is an object that may carry a mark.
type marked struct {
	plan.Ref
	How plan.Keeping `json:"how"`
	// Unit is the one that it leaves.
	Unit string `json:"unit"`
}

// keepObjects keeps what the plan says must stay. It comes before any unit gets the new release.
func (d *delivery) keepObjects(ctx context.Context) error {
	recorded, err := d.readHandover(ctx)
	if err != nil {
		return err
	}
	var planned []marked
	servers := live.ServersOf(d.api)
	for _, u := range d.approval.Units {
		for _, o := range u.Objects {
			if o.Kind == "BareMetalHost" && o.Action == plan.Delete {
				planned = append(planned, marked{o.Ref, retire, u.Name})
			}
		}
		for _, kept := range u.Kept {
			if kept.How != plan.Disown {
				planned = append(planned, marked{kept.Ref, kept.How, u.Name})
			} else if err := disown(ctx, servers, kept.Ref); err != nil {
				return err
			}
		}
	}
	all := slices.Clone(recorded)
	for _, m := range planned {
		if !slices.Contains(all, m) {
			all = append(all, m)
		}
	}
	if len(all) > len(recorded) {
		if err := d.writeHandover(ctx, all); err != nil {
			return err
		}
	}
	for _, m := range all {
		switch _, back := d.release.Unit(m.Unit); {
		case slices.Contains(planned, m):
			err = d.mark(ctx, servers, m, true)
		case m.How == retire:
			// The site has the host again, and a pool may be waiting for it.
			err = d.mark(ctx, servers, m, false)
		case m.How == plan.Suspend && back:
			// The rename of an interrupted apply is undone, and its unit would wait for ever.
			err = d.resumeIfHeld(ctx, servers, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resumeIfHeld ends the suspension of a HelmRelease, unless it is about to be deleted: that would uninstall its chart.
func (d *delivery) resumeIfHeld(ctx context.Context, servers *live.Servers, m marked) error {
	for _, u := range d.approval.Units {
		if slices.ContainsFunc(u.Pruned, func(o plan.Pruned) bool { return o.Ref == m.Ref && !o.Reinstalled }) {
			return nil
		}
	}
	return d.mark(ctx, servers, m, false)
}

// finishHandover takes the marks off, once the old units have let their objects go. An idle unit has not.
func (d *delivery) finishHandover(ctx context.Context) error {
	recorded, err := d.readHandover(ctx)
	if err != nil || len(recorded) == 0 {
		return err
	}
	var left []marked
	idle, servers := d.release.Idle(), live.ServersOf(d.api)
	for _, m := range recorded {
		if idle[m.Unit] {
			left = append(left, m)
		} else if err := d.mark(ctx, servers, m, false); err != nil {
			return err
		}
	}
	return d.writeHandover(ctx, left)
}

// mark sets or lifts a mark. It has a field manager of its own, so Flux leaves it
// alone, and lifting it leaves the same mark of the user's, or of another cluster's apply.
func (d *delivery) mark(ctx context.Context, servers *live.Servers, m marked, on bool) error {
	o, err := servers.Find(ctx, m.Ref)
	if err != nil || o == nil {
		return err
	}
	api, err := servers.Reach(ctx, m.Remote)
	if err != nil {
		return err
	}
	fields := &unstructured.Unstructured{}
	fields.SetGroupVersionKind(o.GroupVersionKind())
	fields.SetNamespace(o.GetNamespace())
	fields.SetName(o.GetName())
	// With a UID, an apply cannot create the object again.
	fields.SetUID(o.GetUID())
	key := kustomizev1.GroupVersion.Group + "/prune"
	switch value, set := o.GetAnnotations()[key]; {
	case !on:
	case m.How == retire:
		fields.SetAnnotations(map[string]string{plan.UnhealthyAnnotation: plan.Retired})
	case m.How == plan.Suspend:
		fields.Object["spec"] = map[string]any{"suspend": true}
	case set && value != kustomizev1.DisabledValue:
		// Flux would set the annotation back, and heeds a label too.
		fields.SetLabels(map[string]string{key: kustomizev1.DisabledValue})
	default:
		fields.SetAnnotations(map[string]string{key: kustomizev1.DisabledValue})
	}
	manager := client.FieldOwner(handoverName + "-" + d.release.Namespace)
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(fields), manager, client.ForceOwnership); err != nil {
		return fmt.Errorf("cannot hand over %s: %w", m.Ref, err)
	}
	return nil
}

// disown makes a Secret no unit's.
func disown(ctx context.Context, servers *live.Servers, ref plan.Ref) error {
	api, err := servers.Reach(ctx, ref.Remote)
	if err != nil {
		return err
	}
	patch := kube.Fields{"metadata": kube.Fields{"labels": kube.Fields{release.ClusterLabel: nil, release.UnitLabel: nil}}}
	if err := kube.Patch(ctx, api, secretNamed(ref.Namespace, ref.Name), patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot take %s out of its unit: %w", ref, err)
	}
	return nil
}

func (d *delivery) findHandover(ctx context.Context) (*unstructured.Unstructured, error) {
	return kube.Find(ctx, d.api, corev1.SchemeGroupVersion.WithKind("ConfigMap"), client.ObjectKey{Namespace: d.release.Namespace, Name: handoverName})
}

func (d *delivery) readHandover(ctx context.Context) ([]marked, error) {
	record, err := d.findHandover(ctx)
	if err != nil || record == nil {
		return nil, err
	}
	var stored storedHandover
	err = json.Unmarshal([]byte(release.Text(record.Object, "data", handoverKey)), &stored)
	switch {
	case stored.Format > handoverFormat:
		return nil, fmt.Errorf("%s has format %d, and this coppice knows %d: finish that apply with the version that began it", kube.Describe(record), stored.Format, handoverFormat)
	case err != nil || stored.Format != handoverFormat:
		return nil, fmt.Errorf("%s is damaged: delete it. The objects that an interrupted apply was moving then keep their mark against pruning", kube.Describe(record))
	}
	return stored.Objects, nil
}

// writeHandover stores the record, or deletes it if it is empty.
func (d *delivery) writeHandover(ctx context.Context, objects []marked) error {
	if len(objects) == 0 {
		record, err := d.findHandover(ctx)
		if err != nil || record == nil {
			return err
		}
		return remove(ctx, d.api, record)
	}
	content, err := json.Marshal(storedHandover{Format: handoverFormat, Objects: objects})
	if err == nil {
		err = d.api.Apply(ctx, corev1ac.ConfigMap(handoverName, d.release.Namespace).WithData(map[string]string{handoverKey: string(content)}), client.ForceOwnership)
	}
	if err != nil {
		return fmt.Errorf("cannot record the objects that change units in ConfigMap %s/%s: %w", d.release.Namespace, handoverName, err)
	}
	return nil
}
