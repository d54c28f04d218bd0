package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// completeEmptyMaps has Flux apply a ready unit once more if it needs that, and returns its state.
// A server-side apply that takes a map's last key leaves null where the object says {},
// and to Helm a null also removes the chart's defaults. The next apply writes the {}.
func (d *delivery) completeEmptyMaps(ctx context.Context, u release.Unit, kustomization *unstructured.Unstructured) (watch.State, error) {
	lacks, err := d.lacksEmptyMap(ctx, u)
	if err != nil || !lacks {
		return watch.State{Phase: watch.Ready}, err
	}
	return watch.State{Phase: watch.Progressing}, d.askAgain(ctx, kustomization)
}

// lacksEmptyMap only looks at a unit that the plan changes.
func (d *delivery) lacksEmptyMap(ctx context.Context, u release.Unit) (bool, error) {
	if !u.Verbatim() || !slices.ContainsFunc(d.approval.Units, func(planned plan.Unit) bool { return planned.Name == u.Name }) {
		return false, nil
	}
	for _, rendered := range u.Objects {
		if !emptyMapMissing(rendered.Object, nil) {
			// It has none.
			continue
		}
		live, err := kube.Find(ctx, d.api, rendered.GroupVersionKind(), client.ObjectKeyFromObject(rendered))
		if err != nil {
			return false, err
		}
		if live != nil && emptyMapMissing(rendered.Object, live.Object) {
			return true, nil
		}
	}
	return false, nil
}

// emptyMapMissing reports whether rendered has an empty map where live has null or nothing.
func emptyMapMissing(rendered, live any) bool {
	switch rendered := rendered.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range rendered {
			if emptyMapMissing(value, fields[key]) {
				return true
			}
		}
		return len(rendered) == 0 && live == nil
	case []any:
		items, _ := live.([]any)
		for i, item := range rendered {
			var counterpart any
			if i < len(items) {
				counterpart = items[i]
			}
			if emptyMapMissing(item, counterpart) {
				return true
			}
		}
	}
	return false
}
