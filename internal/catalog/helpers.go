package catalog

import (
	"fmt"

	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// fields is an object, or a part of one.
type fields = map[string]any

func (c *Catalog) helpers() map[string]resolve.Helper {
	return map[string]resolve.Helper{
		"unit-enabled":             c.unitEnabled,
		"sylva-units.no_proxy":     c.noProxyHelper,
		"coppice.proxy-env":        c.proxyEnvHelper,
		"coppice.proxy-env-list":   c.proxyEnvListHelper,
		"coppice.proxy-patch":      c.proxyPatchHelper,
		"coppice.calico":           c.calicoDefault,
		"coppice.cloud-config":     c.cloudConfig,
		"coppice.ironic-address":   c.ironicAddress,
		"coppice.longhorn-disks":   c.hasLonghornDisks,
		"coppice.replicated-class": c.replicatedClassHelper,
		"coppice.metallb-objects":  c.metalLBObjects,
		"coppice.on-kind":          func(call *resolve.Call, _ []any) (string, error) { return yes(call.Scope.OnKind), nil },
		"coppice.flux-patches":     c.fluxPatches,
		"coppice.k8s-version":      kubernetesVersion,
		"coppice.uses-provider":    usesProvider,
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
