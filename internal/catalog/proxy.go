package catalog

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/proxy"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// runsOn describes the cluster that a scope's consumer runs on, and lists the values
// that its no_proxy shows. Of the proxy's URLs it shows only that they are set.
func (c *Catalog) runsOn(scope resolve.Scope) (on proxy.Cluster, inputs []values.Path) {
	read := func(path ...string) *values.Node {
		inputs = append(inputs, path)
		return c.Value(path...)
	}
	if !c.proxied() {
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
	for _, path := range c.apiAddressKeys() {
		on.Addresses = append(on.Addresses, read(path...).AsText())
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

func (c *Catalog) proxied() bool {
	return c.Value("proxies", "http_proxy").AsText() != "" || c.Value("proxies", "https_proxy").AsText() != ""
}

// apiAddressKeys are the values at which the cluster's API answers. Docker gives a cluster its address later.
func (c *Catalog) apiAddressKeys() []values.Path {
	virtual := values.Path{"cluster", "cluster_virtual_ip"}
	switch c.Value("cluster", "capi_providers", "infra_provider").AsText() {
	case "capd":
		return nil
	case "capo":
		return []values.Path{virtual, {"openstack", "floating_ip"}}
	}
	return []values.Path{virtual}
}

// APIAddresses returns those of a cluster's API, without compiling the cluster.
func APIAddresses(in Input) (addresses []string) {
	c := newCatalog(in)
	for _, path := range c.apiAddressKeys() {
		if n := c.Value(path...); !n.HasSecret() && cluster.IsAddress(n.AsText()) {
			addresses = append(addresses, n.Text)
		}
	}
	return addresses
}

// Manages has the controllers reach other clusters' APIs without the proxy. It comes before
// Release, and after the cluster is compiled, so that no machine depends on another cluster's values.
func (c *Catalog) Manages(addresses func() []string) {
	if c.proxied() {
		c.managed = addresses()
	}
}

// checkSubnet warns of nodes on OpenStack that would reach each other through the proxy. Only the cloud knows their subnet.
func (c *Catalog) checkSubnet() {
	spec := c.Cluster.Spec
	if spec.Providers.Infrastructure != "capo" || spec.Proxies.HTTP.Value+spec.Proxies.HTTPS.Value == "" || !cluster.IsAddress(spec.VirtualIP) {
		return
	}
	if !proxy.Covers(proxy.Ranges(strings.Split(spec.Proxies.NoProxy.Value, ",")), spec.VirtualIP) {
		c.in.Problems.Warnf(c.in.Values.Where("cluster_virtual_ip"), "Add the subnet to proxies.no_proxy before the cluster is created: later, that replaces every machine.",
			"no range in no_proxy covers cluster_virtual_ip, so the nodes of its subnet would reach each other through the proxy")
	}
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

// controllerProxy is the proxy of a controller, which also reaches the release
// registry and the APIs of the clusters that it manages directly. Nodes never get those.
func (c *Catalog) controllerProxy(scope resolve.Scope) cluster.Proxies {
	on, inputs := c.runsOn(scope)
	on.Ranges = slices.Concat(on.Ranges, c.in.Direct, []string{c.Value("cluster_virtual_ip").AsText()})
	on.Addresses = append(on.Addresses, c.managed...)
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
			// Kubernetes expands $(NAME) in a variable's value, and reads $$ as $.
			env = append(env, corev1.EnvVar{Name: v.Name, Value: strings.ReplaceAll(v.Value, "$", "$$")})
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

// proxyEnvListHelper gives an empty list where proxyEnvHelper gives nothing. It is for the only key of a
// map in a chart's values. Server-side apply turns a map that loses its last key into null, on which the chart would fail.
func (c *Catalog) proxyEnvListHelper(call *resolve.Call, args []any) (string, error) {
	env, err := c.proxyEnvHelper(call, args)
	if env == resolve.Unset {
		return call.Typed([]corev1.EnvVar{}), nil
	}
	return env, err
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
