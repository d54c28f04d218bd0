package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

const (
	cloudControllerUnit = "openstack-cloud-controller"
	// cloudName is the entry of clouds_yaml that is used.
	cloudName = "capo_cloud"
	// cloudMount is where the charts of OpenStack's controllers mount their Secret.
	cloudMount = "/etc/config/"
)

// cloudConfig gives the name of a Secret with the cluster's OpenStack
// credentials, in the form that the cloud controller and Cinder's driver read.
func (c *Catalog) cloudConfig(call *resolve.Call, args []any) (string, error) {
	namespace, err := oneName("coppice.cloud-config", args)
	if err != nil {
		return "", err
	}
	if call.Scope.Unit == "" {
		return "", errors.New("coppice.cloud-config only works inside a unit")
	}
	cloud := c.Value("cluster", "capo", "clouds_yaml", "clouds", cloudName)
	// As text, since a password may look like a number.
	entry := cloud.Pick("auth", "auth_type", "region_name").Convert(func(n *values.Node) any { return n.Text })
	content, err := yamltext.Marshal(map[string]any{"clouds": map[string]any{cloudName: entry}})
	if err != nil {
		return "", err
	}
	data := map[string]string{"clouds.yaml": string(content)}

	lines := []string{"[Global]", "use-clouds = true", "clouds-file = " + cloudMount + "clouds.yaml", "cloud = " + cloudName}
	if ca := c.Value("cluster", "capo", "cacert").AsText(); ca != "" {
		data["ca.crt"] = ca
		lines = append(lines, "ca-file = "+cloudMount+"ca.crt")
	}
	if verify := cloud.At("verify"); !verify.Absent() {
		if on, _ := values.AsBool(verify.Value); !on {
			lines = append(lines, "tls-insecure = true")
		}
	}
	if endpoint := cloud.At("interface").AsText(); endpoint != "" {
		lines = append(lines, fmt.Sprintf("os-endpoint-type = %q", endpoint))
	}
	if call.Scope.Unit == cloudControllerUnit {
		controllers := c.resolver.In(call.Scope, "units", cloudControllerUnit, "helmrelease_spec", "values", "enabledControllers")
		// Without a list, the chart runs them all.
		balances := controllers.Absent() || slices.ContainsFunc(controllers.Items, func(n *values.Node) bool { return n.AsText() == "service" || n.AsText() == "*" })
		lines = append(lines, "[LoadBalancer]", fmt.Sprintf("enabled = %t", balances))
	}
	// Nova's zones and Cinder's seldom have the same names.
	data["cloud.conf"] = strings.Join(append(lines, "[BlockStorage]", "ignore-volume-az = true", ""), "\n")
	return c.need(call.Scope, c.salt().Secret(namespace, call.Scope.Unit+"-cloud", data)), nil
}
