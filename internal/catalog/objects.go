package catalog

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/kustomize"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/values"
)

const operatorVersion = "operator.cluster.x-k8s.io/v1alpha2"

// Provider is a Cluster API provider for the operator to install, at the unit's version.
type Provider struct {
	Name      string                 `json:"name" doc:"Its name in clusterctl."`
	Namespace string                 `json:"namespace"`
	Security  string                 `json:"pod_security" doc:"The pod security level of its namespace, if it needs baseline or privileged."`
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
	Name string          `json:"name"`
	Env  []corev1.EnvVar `json:"env"`
}

func (c *Catalog) providers(u *unit) {
	kinds := []string{"CoreProvider", "BootstrapProvider", "ControlPlaneProvider", "InfrastructureProvider", "IPAMProvider", "AddonProvider"}
	for _, kind := range slices.Sorted(maps.Keys(u.Providers)) {
		p := u.Providers[kind]
		if _, err := version.ParseSemantic(u.Version); err != nil || !strings.HasPrefix(u.Version, "v") {
			c.reject(u, "Pin a release, such as v1.14.0.", "is no version of a provider", "version")
		}
		if !slices.Contains(kinds, kind) {
			c.reject(u, values.Suggest(kind, kinds), "is no kind of provider", "providers", kind)
		} else if p.Name == "" || p.Namespace == "" {
			c.reject(u, "Set both.", "needs a name and a namespace", "providers", kind)
		}
		env := c.proxyEnv(u.scope, p.Namespace)
		for _, name := range slices.Sorted(maps.Keys(p.Env)) {
			env = append(env, corev1.EnvVar{Name: name, Value: p.Env[name]})
		}
		spec := providerSpec{Version: u.Version}
		if len(p.Variables) > 0 {
			secret := c.salt().Secret(c.in.Namespace, u.name+"-"+strings.ToLower(kind), texts(p.Variables))
			spec.ConfigSecret = &corev1.SecretReference{Namespace: c.in.Namespace, Name: c.need(u.scope, secret)}
		}
		if len(env) > 0 {
			spec.Deployment = &providerDeployment{[]providerContainer{{Name: "manager", Env: env}}}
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

// mixedTargets is what is wrong with a folder that one Kustomization cannot apply.
const mixedTargets = "cannot be beside a chart or a repo in a unit that installs on another cluster"

// isNamespaced knows the common kinds. Only a cluster knows the others.
func isNamespaced(o *unstructured.Unstructured) bool {
	return slices.Contains([]string{"apps", "batch"}, o.GroupVersionKind().Group) ||
		slices.Contains([]string{"ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim", "Role", "RoleBinding", "Ingress"}, o.GetKind())
}

// checkUnique finds an object that is twice in a folder, which Flux cannot build.
func (c *Catalog) checkUnique(u *unit) {
	seen := map[[4]string]bool{}
	for _, o := range u.out.Objects {
		id := [4]string{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
		if seen[id] && len(u.Objects) > 0 {
			c.in.Problems.Errorf(u.node.Where("objects"), "Keep one of them.", "unit %s has the %s %s twice", u.name, o.GetKind(), o.GetName())
		}
		seen[id] = true
	}
}

// objects adds the objects that a unit spells out. A Secret among them stays out of the artifact.
func (c *Catalog) objects(u *unit) {
	if u.remote && u.out.Spec.KubeConfig == nil && len(u.Providers) > 0 {
		c.reject(u, "Move them to a unit of their own.", mixedTargets, "providers")
	}
	for _, key := range slices.Sorted(maps.Keys(u.Objects)) {
		n := u.Objects[key]
		content, _ := n.Plain().(fields)
		o := &unstructured.Unstructured{Object: content}
		group := o.GroupVersionKind().Group
		switch {
		case o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "":
			c.reject(u, "Give it apiVersion, kind and metadata.name.", "is no Kubernetes object", "objects", key)
		case strings.HasSuffix(group, "cluster.x-k8s.io") && !strings.HasPrefix(group, "addons."), group == "metal3.io":
			c.reject(u, "Describe machines under cluster, and providers under providers.", "could replace machines without a plan", "objects", key)
		case o.GetAPIVersion() == "v1" && o.GetKind() == "Secret":
			c.secretObject(u, key, o)
		case u.remote && u.out.Spec.KubeConfig == nil:
			c.reject(u, "Move it to a unit of its own.", mixedTargets, "objects", key)
		case o.GetNamespace() == "" && u.out.Spec.TargetNamespace == "" && isNamespaced(o):
			c.reject(u, "Set its metadata.namespace.", "has no namespace, without which Flux refuses it", "objects", key)
		case c.decoder().Public(slices.Concat(u.path, values.Path{"objects", key}), n):
			u.out.Objects = append(u.out.Objects, o)
		}
	}
}

func (c *Catalog) secretObject(u *unit, key string, o *unstructured.Unstructured) {
	n, data := u.Objects[key], map[string]any{}
	path := slices.Concat(u.path, values.Path{"objects", key})
	var encoded, plain map[string]values.Text
	c.decoder().Decode(path.Child("data"), n.At("data"), &encoded)
	c.decoder().Decode(path.Child("stringData"), n.At("stringData"), &plain)
	for name, text := range encoded {
		if _, err := base64.StdEncoding.DecodeString(text.Value); err != nil {
			c.reject(u, "Encode it, or put it under stringData.", "is not base64", "objects", key, "data", name)
		}
		data[name] = text.Value
	}
	for name, text := range plain {
		data[name] = base64.StdEncoding.EncodeToString([]byte(text.Value))
	}
	// Only a Secret's data is hidden when it is printed.
	c.decoder().Public(path, n.With(values.Path{"data"}, nil).With(values.Path{"stringData"}, nil))
	o.Object["data"] = data
	delete(o.Object, "stringData")
	if o.GetNamespace() == "" {
		o.SetNamespace(c.in.Namespace)
	}
	c.addSecret(u, o, u.remote)
}
