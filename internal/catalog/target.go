package catalog

import (
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"coppice.dev/coppice/internal/values"
)

// optsOut reports whether a workload cluster's unit stays on the management cluster in Sylva's way:
// by a null kubeConfig on what installs its content, in the unit or in one of its templates.
func (c *Catalog) optsOut(u *unit) bool {
	parts, spec := c.parts(u.name), "kustomization_spec"
	if slices.ContainsFunc(parts, func(part values.Path) bool { return !c.resolver.Shallow(part...).At("helmrelease_spec").Absent() }) {
		spec = "helmrelease_spec"
	}
	for _, part := range slices.Backward(parts) {
		if n := c.in.Values.At(slices.Concat(part, values.Path{spec, "kubeConfig"})...); n != nil {
			return n.Absent()
		}
	}
	// In Sylva this one leaves a chart on the workload cluster. Its author may well have meant the opposite.
	if n := c.in.Values.At("units", u.name, "kustomization_spec", "kubeConfig"); n != nil && n.Absent() {
		c.unworkable(n.Pos, slices.Concat(u.path, values.Path{"kustomization_spec", "kubeConfig"}),
			"Write runs_on: management to install it on the management cluster, or remove the line for the workload cluster.", "does not say where the unit's chart goes")
		return true
	}
	return false
}

// checkTarget refuses what a unit's own Kustomization would not bring to the cluster that the unit asks for.
func (c *Catalog) checkTarget(u *unit) {
	config, keys := u.out.Spec.KubeConfig, values.Path{"kustomization_spec", "kubeConfig"}
	// coppice applies Secrets itself, and only to these.
	reached := c.isDescribed(config) && (u.remote || !c.in.Workload)
	at, path := u.node.Where(keys...), slices.Concat(u.path, keys)
	switch {
	case config == nil:
	case u.remote && (u.HelmRelease != nil || u.HelmRepoURL != ""):
		c.unworkable(at, path, "Set helmrelease_spec.kubeConfig instead.", "would put the HelmRelease itself on that cluster, and not its chart")
	case !reached && (len(c.secrets[u.scope]) > 0 || u.writesSecret):
		c.unworkable(at, path, "Move the Secret to a unit of the cluster that needs it.", "cannot be beside a Secret, which coppice would apply to another cluster than the unit's other objects")
	}
}

func (c *Catalog) isDescribed(config *meta.KubeConfigReference) bool {
	return config != nil && config.ConfigMapRef == nil && config.SecretRef != nil && config.SecretRef.Name == c.kubeConfig().SecretRef.Name
}

// unworkable refuses a value that a cluster may have been given already, so that the old side of a plan passes over it.
func (c *Catalog) unworkable(at values.Position, path values.Path, hint, message string) {
	c.in.Problems.Add(&values.Problem{Pos: at, Path: path, Code: values.Unworkable, Hint: hint, Message: path.String() + " " + message})
}
