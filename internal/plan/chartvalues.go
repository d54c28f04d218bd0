package plan

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// The keys of a chart's values, as they are commonly named.
var (
	dataKey     = regexp.MustCompile(`(?i)persist|storage|pvc|claim|crd`)
	harmlessKey = regexp.MustCompile(`(?i)storageClass|passw|secret|token|key$`)
	switchKey   = regexp.MustCompile(`(?i)(enable|create|install|deploy)[^.]*$`)
	renamingKey = regexp.MustCompile(`(?i)((name|namespace)Override|existingClaim|claimName)$`)
)

func merged(layers []any) rollout.Fields {
	fields := rollout.Fields{}
	for _, layer := range layers {
		fields.Add("", layer)
	}
	return fields
}

// shedding returns the setting, if any, by whose edit a chart may delete something.
// likely is set when it is about volumes or CRDs, or gives objects other names.
func shedding(was, will []any) (key string, likely bool) {
	before, after := merged(was), merged(will)
	for _, path := range before.Diff(after) {
		from, to := fmt.Sprint(before[path]), fmt.Sprint(after[path])
		// What is not set may be either.
		switchedOff := from == "true" && to != "true" || to == "false" && from != "false"
		_, isList := before[path].([]any)
		_, notNumber := resource.ParseQuantity(to)
		ofData := dataKey.MatchString(path) && !harmlessKey.MatchString(path)
		switch {
		case renamingKey.MatchString(path), switchedOff && ofData && switchKey.MatchString(path):
			return path[1:], true
		case key != "":
		case switchedOff && switchKey.MatchString(path), ofData && notNumber != nil && to != "true", isList && volumeFields.MatchString(from):
			key = path[1:]
		}
	}
	return key, false
}

// upgrade judges an edit of a chart's values, by which Helm may delete some of its objects.
func (r *remover) upgrade(ctx context.Context, unit string, was, will Located) error {
	before, after, err := editedValues(r.settingsSides(ctx, was, will))
	if err != nil {
		return err
	}
	if err := r.dropFromValues(ctx, unit, was, will, before, after); err != nil {
		return err
	}
	r.markOperatorValues(unit, will, before, after)
	key, likely := shedding(before, after)
	if key == "" && specDiffers(was.Unstructured, will.Unstructured, "chart", "spec", "valuesFiles") {
		key = "valuesFiles"
	}
	edit := "its value " + key + " changes"
	if key == "" && specDiffers(was.Unstructured, will.Unstructured, "postRenderers") && dropsOrRenames(was.Unstructured, will.Unstructured) {
		key, edit, likely = "postRenderers", "a post-renderer that drops or renames objects changes", true
	}
	if key == "" && uninstallsOnFailure(will.Unstructured) && (before != nil || after != nil || r.upgradesOtherwise(unit, was, will)) {
		key, edit = "remediation", "its upgrade may fail, and upgrade.remediation.strategy is uninstall"
	}
	if key == "" {
		r.markResumed(unit, was, will.Unstructured)
		return nil
	}
	r.markUnread(unit, Unread{Ref: was.Ref(), Edit: edit, Likely: likely})
	return r.doubt(ctx, unit, was, edit, func(ref Ref) bool {
		return !r.offline() && (ref.GroupKind() != crdKind || strings.Contains(strings.ToLower(key), "crd") || key == "postRenderers")
	})
}

// uninstallsOnFailure reports whether helm-controller answers a failed upgrade by uninstalling the chart.
func uninstallsOnFailure(chart *unstructured.Unstructured) bool {
	return release.Text(chart.Object, "spec", "upgrade", "remediation", "strategy") == string(helmv2.UninstallRemediationStrategy)
}

// upgradesOtherwise reports whether Helm upgrades a chart whose values stay, or starts to remediate an upgrade that may have failed.
func (r *remover) upgradesOtherwise(unit string, was, will Located) bool {
	edit := r.out.Edited[unit]
	return edit != nil && len(edit.versions) > 0 || specDiffers(was.Unstructured, will.Unstructured, "postRenderers") ||
		specDiffers(was.Unstructured, will.Unstructured, "commonMetadata") || !uninstallsOnFailure(was.Unstructured)
}

func dropsOrRenames(charts ...*unstructured.Unstructured) bool {
	return slices.ContainsFunc(charts, func(o *unstructured.Unstructured) bool {
		return slices.ContainsFunc(release.Maps(o.Object, "spec", "postRenderers"), func(renderer map[string]any) bool {
			return slices.ContainsFunc(release.Maps(renderer, "kustomize", "patches"), func(patch map[string]any) bool {
				return renaming.MatchString(release.Text(patch, "patch"))
			})
		})
	})
}
