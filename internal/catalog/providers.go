package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/kustomize"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

const operatorVersion = "operator.cluster.x-k8s.io/v1alpha2"

// Provider is a Cluster API provider for the operator to install, at the unit's version.
type Provider struct {
	Name      string                 `json:"name" doc:"Its name in clusterctl."`
	Namespace string                 `json:"namespace"`
	Security  string                 `json:"pod_security" doc:"The pod security level of its namespace, if it needs baseline or privileged."`
	Image     string                 `json:"image" doc:"Its controller's container image, in place of the one that its release names."`
	Env       map[string]string      `json:"env" doc:"Variables for its controller, beside the proxy's."`
	Variables map[string]values.Text `json:"variables" doc:"clusterctl's variables for its manifests, such as github-token. They are kept in a Secret."`
	Spec      *values.Node           `json:"spec" doc:"More of the operator resource's spec, such as fetchConfig."`
}

type providerSpec struct {
	Version      string                  `json:"version"`
	ConfigSecret *corev1.SecretReference `json:"configSecret,omitempty"`
	Deployment   *providerDeployment     `json:"deployment,omitempty"`
}

type providerDeployment struct {
	Containers []providerContainer `json:"containers"`
}

type providerContainer struct {
	Name  string          `json:"name"`
	Image string          `json:"imageUrl,omitempty"`
	Env   []corev1.EnvVar `json:"env,omitempty"`
}

func (c *Catalog) providers(u *unit) {
	for _, kind := range slices.Sorted(maps.Keys(u.Providers)) {
		p := u.Providers[kind]
		c.checkProvider(u, kind, p)
		env := c.proxyEnv(u.scope, p.Namespace)
		for _, name := range slices.Sorted(maps.Keys(p.Env)) {
			env = append(env, corev1.EnvVar{Name: name, Value: p.Env[name]})
		}
		spec := providerSpec{Version: u.Version}
		if len(p.Variables) > 0 {
			secret := c.salt().Secret(c.in.Namespace, u.name+"-"+strings.ToLower(kind), texts(p.Variables))
			spec.ConfigSecret = &corev1.SecretReference{Namespace: c.in.Namespace, Name: c.need(u.scope, secret)}
		}
		if len(env) > 0 || p.Image != "" {
			spec.Deployment = &providerDeployment{[]providerContainer{{Name: "manager", Image: p.Image, Env: env}}}
		}
		if !slices.ContainsFunc(u.out.Objects, func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "Namespace" && o.GetName() == p.Namespace
		}) {
			namespace := c.add(u, "v1", "Namespace", "", p.Namespace, nil)
			if p.Security != "" {
				namespace.SetLabels(map[string]string{"pod-security.kubernetes.io/enforce": p.Security})
			}
		}
		o := c.add(u, operatorVersion, kind, p.Namespace, p.Name, &spec)
		if p.Spec != nil && c.decoder().Public(slices.Concat(u.path, values.Path{"providers", kind, "spec"}), p.Spec) {
			o.Object["spec"] = values.Merge(values.From(o.Object["spec"], p.Spec.Pos, false), p.Spec).Plain()
		}
		// Without a status, Flux would take a new provider for ready.
		u.out.Spec.HealthCheckExprs = append(u.out.Spec.HealthCheckExprs, kustomize.CustomHealthCheck{
			APIVersion: operatorVersion, Kind: kind,
			HealthCheckExpressions: kustomize.HealthCheckExpressions{
				Current: "has(status.installedVersion) && status.installedVersion == spec.version && " + conditionIs("Ready", "True"),
			},
		})
	}
}

func conditionIs(name, status string) string {
	return "has(status.conditions) && status.conditions.exists(c, c.type == '" + name + "' && c.status == '" + status + "')"
}

func (c *Catalog) checkProvider(u *unit, kind string, p Provider) {
	if _, err := version.ParseSemantic(u.Version); err != nil || !strings.HasPrefix(u.Version, "v") {
		c.reject(u, "Pin a release, such as v1.14.2.", "is no version of a provider", "version")
	}
	kinds := []string{"CoreProvider", "BootstrapProvider", "ControlPlaneProvider", "InfrastructureProvider", "IPAMProvider", "AddonProvider"}
	switch {
	case !slices.Contains(kinds, kind):
		c.reject(u, values.Suggest(kind, kinds), "is no kind of provider", "providers", kind)
	case p.Name == "" || p.Namespace == "":
		c.reject(u, "Set both.", "needs a name and a namespace", "providers", kind)
	case !isName(p.Name):
		c.reject(u, "Use lower-case letters, digits and dashes.", "cannot name a provider", "providers", kind, "name")
	case !isNamespace(p.Namespace):
		c.reject(u, "Use lower-case letters, digits and dashes, at most 63.", "cannot name a namespace", "providers", kind, "namespace")
	}
	if p.Image != "" && !cluster.IsImage(p.Image) {
		c.reject(u, "Write it as REGISTRY/NAME:TAG.", "names no container image", "providers", kind, "image")
	}
	if levels := []string{"restricted", "baseline", "privileged"}; p.Security != "" && !slices.Contains(levels, p.Security) {
		c.reject(u, values.Suggest(p.Security, levels), "is no level of pod security", "providers", kind, "pod_security")
	}
	for _, section := range []string{"env", "variables"} {
		for _, name := range u.node.At("providers", kind, section).Keys() {
			if len(validation.IsConfigMapKey(name)) > 0 {
				c.reject(u, "Use letters, digits, dots, dashes and underscores.", "cannot name a variable", "providers", kind, section, name)
			}
		}
	}
}
