package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/proxy"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// fields is an object, or a part of one.
type fields = map[string]any

func (c *Catalog) helpers() map[string]resolve.Helper {
	return map[string]resolve.Helper{
		"unit-enabled":            c.unitEnabled,
		"sylva-units.no_proxy":    c.noProxyHelper,
		"coppice.proxy-env":       c.proxyEnvHelper,
		"coppice.proxy-patch":     c.proxyPatchHelper,
		"coppice.cloud-config":    c.cloudConfig,
		"coppice.ironic-address":  c.ironicAddress,
		"coppice.longhorn-disks":  c.hasLonghornDisks,
		"coppice.metallb-objects": c.metalLBObjects,
		"coppice.on-kind":         func(call *resolve.Call, _ []any) (string, error) { return yes(call.Scope.OnKind), nil },
		"coppice.flux-patches":    c.fluxPatches,
		"coppice.k8s-version":     kubernetesVersion,
		"coppice.uses-provider":   usesProvider,
	}
}

func oneName(helper string, args []any) (string, error) {
	if len(args) == 1 {
		if name, ok := args[0].(string); ok {
			return name, nil
		}
	}
	return "", fmt.Errorf(`write: tuple . "NAME" | include %q`, helper)
}

// yes is a helper's answer: Sylva's give "true" or nothing.
func yes(b bool) string {
	if b {
		return "true"
	}
	return ""
}

func (c *Catalog) unitEnabled(_ *resolve.Call, args []any) (string, error) {
	name, err := oneName("unit-enabled", args)
	if err != nil {
		return "", err
	}
	if c.inDoubt(name) {
		return "", resolve.ErrReported
	}
	if !c.isKnown(name) {
		return "", &values.Problem{Message: "it asks whether an unknown unit is enabled", Hint: values.Suggest(name, c.knownUnits())}
	}
	return yes(c.isEnabled(name)), nil
}

func usesProvider(call *resolve.Call, args []any) (string, error) {
	name, err := oneName("coppice.uses-provider", args)
	if err != nil {
		return "", err
	}
	chosen, err := call.Read("cluster", "capi_providers")
	return yes(chosen.At("infra_provider").AsText() == name || chosen.At("bootstrap_provider").AsText() == name), err
}

// kubernetesVersion gives the patch that Sylva pins for k8s_version_short. These reach machines, so they never change.
func kubernetesVersion(call *resolve.Call, _ []any) (string, error) {
	short, err := call.Read("k8s_version_short")
	if err != nil || short.Absent() {
		return resolve.Unset, err
	}
	version, ok := map[string]string{"1.29": "v1.29.15", "1.30": "v1.30.12", "1.31": "v1.31.8"}[short.Text]
	if !ok {
		return "", &values.Problem{Pos: short.Pos, Message: "k8s_version_short can only be 1.29, 1.30 or 1.31", Hint: "Set cluster.k8s_version to a full version instead."}
	}
	provider, err := call.Read("cluster", "capi_providers", "bootstrap_provider")
	switch {
	case provider.AsText() == "cabpr":
		version += "+rke2r1"
	case provider.AsText() == "cabpck" && short.Text == "1.31":
		version = "v1.31.6"
	}
	return version, err
}

// runsOn describes the cluster that a scope's consumer runs on, and lists the values
// that its no_proxy shows. Of the proxy's URLs it shows only that they are set.
func (c *Catalog) runsOn(scope resolve.Scope) (on proxy.Cluster, inputs []values.Path) {
	read := func(path ...string) *values.Node {
		inputs = append(inputs, path)
		return c.Value(path...)
	}
	if c.Value("proxies", "http_proxy").AsText() == "" && c.Value("proxies", "https_proxy").AsText() == "" {
		return on, nil
	}
	on = proxy.Cluster{Proxied: true, Listed: read("proxies", "no_proxy").AsText(), Additional: map[string]bool{}}
	for _, key := range []string{"cluster_pods_cidrs", "cluster_services_cidrs"} {
		if ranges := read("cluster", key); ranges != nil {
			for _, r := range ranges.Items {
				on.Ranges = append(on.Ranges, r.Text)
			}
		}
	}
	for _, network := range c.resolver.Shallow("cluster", "capm3", "networks").Keys() {
		on.Ranges = append(on.Ranges, read("cluster", "capm3", "networks", network, "subnet").AsText())
	}
	if scope.OnKind {
		on.Ranges = append(on.Ranges, c.in.KindRanges...)
	}
	additional := read("no_proxy_additional")
	for _, entry := range additional.Keys() {
		on.Additional[entry], _ = values.AsBool(additional.Fields[entry].Value) // decodeValues reports any other value
	}
	return on, inputs
}

func (c *Catalog) noProxyHelper(call *resolve.Call, args []any) (string, error) {
	on, inputs := c.runsOn(call.Scope)
	for _, path := range inputs {
		if _, err := call.Read(path...); err != nil {
			return "", err
		}
	}
	if len(args) > 0 && on.Proxied {
		overrides, ok := args[0].(map[string]any)
		if !ok {
			return "", errors.New(`write: tuple . (dict "ENTRY" true) | include "sylva-units.no_proxy"`)
		}
		for entry, v := range overrides {
			on.Additional[entry], _ = values.AsBool(v) // anything else counts as false
		}
	}
	return proxy.NoProxy(on), nil
}

// controllerProxy is the proxy of a controller, which also reaches its
// cluster's API and the release registry directly. Nodes never get those.
func (c *Catalog) controllerProxy(scope resolve.Scope) cluster.Proxies {
	on, inputs := c.runsOn(scope)
	on.Ranges = slices.Concat(on.Ranges, c.in.Direct, []string{c.Value("cluster_virtual_ip").AsText()})
	text := func(key string) values.Text {
		n := c.Value("proxies", key)
		return values.Text{Value: n.AsText(), Secret: n.HasSecret()}
	}
	secret := slices.ContainsFunc(inputs, func(path values.Path) bool { return c.Value(path...).HasSecret() })
	return cluster.Proxies{HTTP: text("http_proxy"), HTTPS: text("https_proxy"), NoProxy: values.Text{Value: proxy.NoProxy(on), Secret: secret}}
}

// need adds a Secret to those of a scope's unit, and returns its name.
func (c *Catalog) need(scope resolve.Scope, secret *unstructured.Unstructured) string {
	c.secrets[scope] = append(c.secrets[scope], secret)
	return secret.GetName()
}

// proxyEnv returns the proxy as a container's environment. What is secret comes
// from a Secret in the container's namespace, which the unit then needs.
func (c *Catalog) proxyEnv(scope resolve.Scope, namespace string) []corev1.EnvVar {
	variables, hidden := c.controllerProxy(scope).Environment(), map[string]string{}
	for _, v := range variables {
		if v.Secret {
			hidden[v.Name] = v.Value
		}
	}
	secret := c.salt().Secret(namespace, "coppice-proxy", hidden)
	if len(hidden) > 0 {
		c.need(scope, secret)
	}
	var env []corev1.EnvVar
	for _, v := range variables {
		if !v.Secret {
			env = append(env, corev1.EnvVar{Name: v.Name, Value: v.Value})
			continue
		}
		from := &corev1.SecretKeySelector{Key: v.Name, LocalObjectReference: corev1.LocalObjectReference{Name: secret.GetName()}}
		env = append(env, corev1.EnvVar{Name: v.Name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: from}})
	}
	return env
}

func (c *Catalog) proxyEnvHelper(call *resolve.Call, args []any) (string, error) {
	namespace, err := oneName("coppice.proxy-env", args)
	if err != nil {
		return "", err
	}
	if call.Scope.Unit == "" {
		return "", errors.New("coppice.proxy-env only works inside a unit")
	}
	env := c.proxyEnv(call.Scope, namespace)
	if len(env) == 0 {
		return resolve.Unset, nil
	}
	return call.Typed(env), nil
}

// proxyPatchHelper gives the patch that puts the proxy in the manager of each Deployment of a namespace.
func (c *Catalog) proxyPatchHelper(call *resolve.Call, args []any) (string, error) {
	namespace, err := oneName("coppice.proxy-patch", args)
	if err != nil {
		return "", err
	}
	env := c.proxyEnv(call.Scope, namespace)
	if len(env) == 0 {
		return resolve.Unset, nil
	}
	return call.Typed(deploymentPatch("namespace", namespace, managerEnv(env))), nil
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
