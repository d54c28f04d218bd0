package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// fluxPatches fits Flux's published manifests to the site.
func (c *Catalog) fluxPatches(call *resolve.Call, _ []any) (string, error) {
	patches := []any{deploymentPatch("name", "image-reflector-controller|image-automation-controller|source-watcher", deployment("$patch", "delete"))}
	if env := c.proxyEnv(call.Scope, "flux-system"); len(env) > 0 {
		patches = append(patches, deploymentPatch("labelSelector", "app.kubernetes.io/part-of=flux", managerEnv(env)))
	}
	for _, name := range []string{"helm", "kustomize", "source"} {
		var settings FluxController
		c.decoder().Decode(values.Path{"flux", name}, c.Value("flux", name), &settings)
		if levels := []string{"trace", "debug", "info", "error"}; settings.LogLevel != "" && !slices.Contains(levels, settings.LogLevel) {
			c.in.Problems.Reject(c.Value("flux", name, "log_level"), values.Suggest(settings.LogLevel, levels), "flux.%s.log_level cannot be %q", name, settings.LogLevel)
		}
		if settings.Concurrent < 0 {
			c.in.Problems.Reject(c.Value("flux", name, "concurrent"), "Use 1 or more.", "flux.%s.concurrent is negative", name)
		}
		for gate := range settings.FeatureGates {
			if len(validation.IsCIdentifier(gate)) > 0 {
				c.in.Problems.Reject(c.Value("flux", name, "features_gates", gate), "Write one name, such as DetectDrift, as each key.", "flux.%s.features_gates has a key that names no gate", name)
			}
		}
		var operations []any
		for _, argument := range settings.arguments() {
			operations = append(operations, map[string]string{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": argument})
		}
		patches = append(patches, deploymentPatch("name", name+"-controller", operations))
	}
	return call.Typed(patches), nil
}

func (f FluxController) arguments() []string {
	// At the default of 30 seconds, a chain of units mostly waits.
	args := []string{"--requeue-dependency=3s"}
	if f.Concurrent > 0 {
		args = append(args, fmt.Sprintf("--concurrent=%d", f.Concurrent))
	}
	if f.LogLevel != "" {
		args = append(args, "--log-level="+f.LogLevel)
	}
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(f.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, f.FeatureGates[name]))
	}
	if len(gates) > 0 {
		args = append(args, "--feature-gates="+strings.Join(gates, ","))
	}
	return args
}

// deploymentPatch is a kustomize patch of the Deployments that one field of a selector picks.
func deploymentPatch(field, selector string, patch any) fields {
	text, _ := json.Marshal(patch) // maps, lists and API structs always marshal
	return fields{"target": fields{"kind": "Deployment", field: selector}, "patch": string(text)}
}

func deployment(key string, value any) fields {
	return fields{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": fields{"name": "any"}, key: value}
}

func managerEnv(env []corev1.EnvVar) fields {
	return deployment("spec", fields{"template": fields{"spec": fields{"containers": []fields{{"name": "manager", "env": env}}}}})
}
