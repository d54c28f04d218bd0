package plan

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
)

// clusterSecret matches the end of the names of the Secrets in which Cluster API and its providers keep a cluster's keys.
var clusterSecret = regexp.MustCompile(`-(ca|cca|etcd|peer-etcd|proxy|sa|token|kubeconfig)$`)

// judgeSecret asks for consent where a Secret loses the content of a key, or is written over a cluster's keys. was is nil if it is new to the site.
func (r *remover) judgeSecret(ctx context.Context, unit string, was *unstructured.Unstructured, will Located) error {
	ref, from, to := will.Ref(), dataOf(was), dataOf(will.Unstructured)
	if was != nil && maps.Equal(from, to) {
		return nil
	}
	r.refuseTwoContents(will)
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if from[key] != "" && to[key] == "" && unit != release.ClusterUnit {
			r.mayLose(unit, ref, "the content of its key "+key+" goes")
			return nil
		}
	}
	end := clusterSecret.FindString(ref.Name)
	if end == "" || ref.Remote != "" {
		return nil
	}
	clusters, err := r.state.List(ctx, Ref{Group: clusterv1.GroupVersion.Group, Kind: clusterv1.ClusterKind, Namespace: ref.Namespace})
	for _, cluster := range clusters {
		if cluster.GetName()+end == ref.Name {
			r.mayLose(unit, ref, fmt.Sprintf("it is written over the keys of the cluster %s", cluster.GetName()))
		}
	}
	return err
}

// judgeSchema asks for consent where a CRD loses a field. The API server drops that from every object of the kind.
func (r *remover) judgeSchema(unit string, was Located, will *unstructured.Unstructured) {
	versions, converts := release.Maps(was.Object, "spec", "versions"), release.Text(will.Object, "spec", "conversion", "strategy") == "Webhook"
	for _, old := range versions {
		for _, next := range release.Maps(will.Object, "spec", "versions") {
			// Without a webhook, what is stored passes as it is through a version that is new, or newly stored.
			isKnown := slices.ContainsFunc(versions, func(v map[string]any) bool { return v["name"] == next["name"] && v["storage"] == next["storage"] })
			if old["name"] != next["name"] && (converts || isKnown || old["storage"] != true) {
				continue
			}
			if field := lostField(release.Map(old, "schema", "openAPIV3Schema"), release.Map(next, "schema", "openAPIV3Schema"), ""); field != "" {
				r.mayLose(unit, was.Ref(), fmt.Sprintf("its schema loses %s, which the API server then drops from every object", field))
				return
			}
		}
	}
}

const keepsUnknown = "x-kubernetes-preserve-unknown-fields"

// prunes reports whether a schema drops some fields of what was free of any.
func prunes(schema map[string]any) bool {
	holdsFields := schema["type"] == "object" || schema["type"] == "array" || schema["properties"] != nil
	return holdsFields && lostField(map[string]any{keepsUnknown: true}, schema, "") != ""
}

// lostField returns the path of a field that only the first of two schemas keeps, or "".
func lostField(was, will map[string]any, path string) string {
	const embedded = "x-kubernetes-embedded-resource"
	if (was[keepsUnknown] == true || was[embedded] == true && will[embedded] != true) && will[keepsUnknown] != true {
		return path + ".*"
	}
	from, to := release.Map(was, "properties"), release.Map(will, "properties")
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if to[name] == nil && will[keepsUnknown] != true {
			return path + "." + name
		} else if to[name] == nil {
			continue
		}
		if field := lostField(release.Map(from, name), release.Map(to, name), path+"."+name); field != "" {
			return field
		}
	}
	for _, name := range slices.Sorted(maps.Keys(to)) {
		if was[keepsUnknown] == true && from[name] == nil && prunes(release.Map(to, name)) {
			return path + "." + name + ".*"
		}
	}
	for _, key := range []string{"items", "additionalProperties"} {
		switch {
		case was[key] == nil && was[keepsUnknown] == true && prunes(release.Map(will, key)):
			return path + ".*"
		case was[key] == nil, will[key] == nil && will[keepsUnknown] == true:
		case will[key] == nil:
			return path + ".*"
		default:
			if field := lostField(release.Map(was, key), release.Map(will, key), path+".*"); field != "" {
				return field
			}
		}
	}
	return ""
}
