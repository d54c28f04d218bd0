package live

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// oldTemplates reads the templates of earlier releases, if a machine was made from one.
func (rd *reader) oldTemplates(ctx context.Context, before *plan.Before) error {
	if rd.release == nil || !slices.ContainsFunc(before.Machines, func(m rollout.Machine) bool { return !m.MadeFrom(before.Objects) }) {
		return nil
	}
	unit, _ := rd.release.Unit(release.ClusterUnit)
	listed := map[schema.GroupVersionKind]bool{}
	for _, o := range unit.Objects {
		kind := o.GroupVersionKind()
		if listed[kind] || !strings.HasSuffix(kind.Kind, "Template") {
			continue
		}
		listed[kind] = true
		templates, err := kube.FindAll(ctx, rd.api, kind, client.InNamespace(before.Namespace))
		if err != nil {
			return err
		}
		before.OldTemplates = append(before.OldTemplates, templates...)
	}
	return nil
}
