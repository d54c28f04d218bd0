package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// compareRemoteSecrets adds the Secrets that coppice writes on a workload cluster to both sides of a reading.
func (rd *reader) compareRemoteSecrets(ctx context.Context, servers *Servers, reading *Reading) {
	if rd.release.Context != release.Workload {
		return
	}
	before := reading.Before
	for i, u := range rd.release.Units {
		was := plan.FindUnit(before.Units, u.Name)
		for _, s := range u.Secrets {
			if !s.Remote {
				continue
			}
			ref := plan.RefOf(s.Object)
			ref.Remote = plan.Described(rd.release.Namespace, before.Name)
			found, err := servers.Find(ctx, ref)
			if err != nil && !errors.Is(err, plan.ErrNoCluster) {
				// A cluster that is down must not keep its repair from being planned.
				before.Limits = append(before.Limits, plan.Limit{Code: "secrets-unread", MayHideChange: true, Message: fmt.Sprintf(
					"%s cannot be read on the cluster, so it and the other Secrets there may change: make its API server reachable from here", ref)})
				return
			}
			reading.Units[i].Objects = append(slices.Clip(reading.Units[i].Objects), s.Object)
			if found != nil && was != nil {
				was.Objects = append(slices.Clip(was.Objects), asApplied(found, s.Object))
			}
		}
	}
}

// asApplied returns a live Secret with only the fields that applying another would set, or take away.
func asApplied(found, rendered *unstructured.Unstructured) *unstructured.Unstructured {
	was := rendered.DeepCopy()
	for _, key := range []string{"type", "immutable"} {
		if rendered.Object[key] != nil {
			was.Object[key] = found.Object[key]
		}
	}
	for _, path := range [][]string{{"data"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
		entries, wanted := maps.Clone(release.Map(found.Object, path...)), release.Map(rendered.Object, path...)
		// What a controller or a person has added stays.
		maps.DeleteFunc(entries, func(key string, _ any) bool { return wanted[key] == nil && !appliedEntry(found, path, key) })
		if len(entries)+len(wanted) > 0 {
			_ = unstructured.SetNestedMap(was.Object, entries, path...) // it has metadata, and that is a map
		}
	}
	return was
}

// appliedEntry reports whether coppice has set a key of one of an object's maps.
func appliedEntry(o *unstructured.Unstructured, path []string, key string) bool {
	for _, entry := range o.GetManagedFields() {
		var owned map[string]any
		if !kube.AppliedByCoppice(entry) || json.Unmarshal([]byte(entry.FieldsV1.GetRawString()), &owned) != nil {
			continue
		}
		for _, field := range append(slices.Clone(path), key) {
			owned = release.Map(owned, "f:"+field)
		}
		return owned != nil
	}
	return false
}
