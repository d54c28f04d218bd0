package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/kind"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/glance"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/settings"
)

// Preflight asks the site's own services for what a plan takes for granted: that
// Glance has the images of new machines, that the registry has the image server's,
// and that each release can be pushed. A nil plan stands for a bootstrap.
// It contacts addresses from the values, so it is not for the sandbox.
func Preflight(ctx context.Context, site *render.Site, planned *plan.Plan, report *progress.Reporter) error {
	reg, err := registry.New(site.Settings.Registry)
	if err != nil {
		return err
	}
	p := preflight{site: site, registry: reg, push: site.Settings.Registry.Push, report: report}
	if planned == nil {
		// A bootstrap checks its pushes itself, once it has started a registry of its own.
		p.checkGlance(ctx, site.Management().Release, func(string) bool { return true })
		p.checkServerImage(ctx, site.Management().Release)
		p.checkClusterAPI(site)
		p.checkLimits(ctx, site.Management())
	} else if err := p.checkPlan(ctx, site, planned); err != nil {
		return err
	}
	if err := errors.Join(p.faults...); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	return context.Cause(ctx)
}

type preflight struct {
	site     *render.Site
	registry *registry.Registry
	push     string
	clouds   glance.Checker
	report   *progress.Reporter
	faults   []error

	limitsChecked bool
}

func (p *preflight) checkPlan(ctx context.Context, site *render.Site, planned *plan.Plan) error {
	// byPlace has one release that goes to Git, and one that does not.
	byPlace := map[bool]*release.Release{}
	for _, c := range site.Clusters {
		changes := planned.Cluster(c.Namespace)
		if changes == nil || len(changes.Units)+len(changes.Source) == 0 {
			continue
		}
		rendered, err := c.Rendered()
		if err != nil {
			return err
		}
		r := rendered.Release
		byPlace[r.Git != nil] = r
		p.checkGlance(ctx, r, func(name string) bool {
			return slices.ContainsFunc(changes.Pools, func(pool plan.Pool) bool { return pool.Name == name && pool.Create+pool.Replace+pool.Unknown > 0 })
		})
		if slices.ContainsFunc(changes.Pools, func(pool plan.Pool) bool { return pool.Create+pool.Replace > 0 }) {
			p.faults = append(p.faults, rendered.Unbootable)
		}
		if changes.MovesMachines() {
			p.checkLimits(ctx, rendered)
		}
		if slices.ContainsFunc(changes.Units, func(u plan.Unit) bool { return u.Name == osimage.ServerUnit }) {
			p.checkServerImage(ctx, r)
		}
	}
	p.faults = append(p.faults, p.registry.Accepts(ctx, slices.Collect(maps.Values(byPlace))...))
	return nil
}

// checkGlance only warns of a cloud that cannot be asked, since the provider may reach what this machine cannot.
func (p *preflight) checkGlance(ctx context.Context, r *release.Release, grows func(pool string) bool) {
	unusable, unknown := p.clouds.Check(ctx, r, grows)
	if p.faults = append(p.faults, unusable); unknown != nil && ctx.Err() == nil {
		p.report.Note("warning: %v", unknown)
	}
}

// checkServerImage looks for the image server's container image, if that is to come from the site's registry.
func (p *preflight) checkServerImage(ctx context.Context, r *release.Release) {
	image := serverImage(r)
	if p.push == "" && strings.HasSuffix(image, ".invalid/"+osimage.ServerImage) {
		p.faults = append(p.faults, fmt.Errorf("the site has no registry for the image of the unit %s: push it to one with `make image`, and name it in os_image_server.image", osimage.ServerUnit))
		return
	}
	if p.site.Settings.Registry.Local && strings.HasPrefix(image, settings.LocalRegistryPull+"/") && !p.nodesKnowLocalRegistry() {
		p.faults = append(p.faults, fmt.Errorf("the nodes could not pull %s, since the registry container has no TLS: under registry_mirrors.hosts_config, add %[2]q: [{mirror_url: \"http://%[2]s\"}], or name another in os_image_server.image",
			image, settings.LocalRegistryPull))
	}
	limited, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch lacks, err := p.registry.Lacks(limited, image); {
	case lacks:
		p.faults = append(p.faults, fmt.Errorf("the registry lacks %s, the image of the unit %s: in coppice's source, run `make image REGISTRY=%s`", image, osimage.ServerUnit, p.push))
	case err != nil && ctx.Err() == nil:
		p.report.Note("warning: cannot tell whether the registry has %s: %v", image, err)
	}
}

func (p *preflight) nodesKnowLocalRegistry() bool {
	c := p.site.Management()
	return c.Value("os_image_server", "nodes_trust_registry").AsText() == "true" || !c.Value("cluster", "registry_mirrors", "hosts_config", settings.LocalRegistryPull).Absent()
}

// checkLimits warns once, before machines that are containers are made. Only root can raise the limits.
func (p *preflight) checkLimits(ctx context.Context, c *render.Cluster) {
	if c.Providers.Infrastructure != "capd" || p.limitsChecked {
		return
	}
	p.limitsChecked = true
	for _, advice := range kind.LowLimits(os.DirFS("/"), kind.Rootless(ctx)) {
		p.report.Note("warning: %s", advice)
	}
}

// checkClusterAPI warns of a pinned Cluster API that does not support the Kubernetes of kind's own image.
func (p *preflight) checkClusterAPI(site *render.Site) {
	pinned := site.Management().Value("units", "capi", "version").AsText()
	v, err := version.ParseSemantic(pinned)
	if err == nil && site.Settings.Kind.Image == "" && !kind.SupportedBy(v) {
		p.report.Note("warning: Cluster API %s does not support the Kubernetes of kind's own image: raise units.capi.version, or set kind.image in coppice.yaml to an older kindest/node", pinned)
	}
}

// serverImage returns "" for a release without the server.
func serverImage(r *release.Release) string {
	unit, _ := r.Unit(osimage.ServerUnit)
	for _, o := range unit.Objects {
		if containers, _, _ := unstructured.NestedSlice(o.Object, "spec", "template", "spec", "containers"); len(containers) > 0 {
			container, _ := containers[0].(map[string]any)
			image, _ := container["image"].(string)
			return image
		}
	}
	return ""
}
