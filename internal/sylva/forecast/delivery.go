package forecast

import (
	"cmp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/sylva/deployment"
)

// doubtSource catches an upgrade of Sylva that is made in the values or in an environment, which one checkout cannot stand for.
func (c *comparison) doubtSource() error {
	if c.pivot {
		return nil
	}
	management := c.Site.Management()
	for _, sides := range [][2]*deployment.Release{{c.old, c.new}, {c.forecast.old[management.Namespace], management.Release}} {
		was, will := sides[0], sides[1]
		from, fromURL, err := was.CoreRevision()
		if err != nil {
			return err
		}
		to, toURL, err := will.CoreRevision()
		if err != nil {
			return err
		}
		switch {
		case from == "" || to == "":
		case from != to:
			c.otherSylva("the source sylva-core goes from " + from + " to " + to)
		case fromURL != toURL:
			c.otherSylva("the source sylva-core goes from " + fromURL + " to " + toURL)
		}
		if chartChanges(was, will) {
			c.otherSylva("the HelmRelease sylva-units of " + will.Name() + " gets " + otherChart(was.Delivery, will.Delivery))
		}
		c.doubtCheckout(was)
	}
	return nil
}

func chartChanges(was, will *deployment.Release) bool {
	from, to := was.Delivery, will.Delivery
	if was.Installed {
		// Sylva's scripts have filled in the rest.
		return from.Revision != "" && to.Revision != "" && from.Revision != to.Revision
	}
	return from.Chart != "" && to.Chart != "" && from.Chart != to.Chart
}

func otherChart(from, to deployment.Delivery) string {
	if from.Revision == to.Revision {
		return "its chart from elsewhere"
	}
	return "the chart of " + cmp.Or(to.Revision, "this commit") + " in place of " + cmp.Or(from.Revision, "this commit")
}

func (c *comparison) otherSylva(change string) {
	change = c.secrets().Hide(change)
	if c.OldCatalogGiven {
		c.limit("catalogs-assumed", "%s. --from-catalog and --catalog are taken to be those two", change)
		return
	}
	c.doubt("%s, and one checkout stands for both. --from-catalog would tell what that does", change)
}

// doubtCheckout judges a cluster for which no checkout is known to be the one that it runs.
func (c *comparison) doubtCheckout(installed *deployment.Release) {
	switch {
	case !installed.CatalogAssumed:
	case installed.Revision != "":
		c.doubt("%s runs sylva-core at %s, which --catalog's clone does not have, so a provider may change unseen. Fetch that revision, or give --from-catalog",
			installed.Name(), installed.Revision)
	default:
		c.unseen("revision-unknown", "%s does not say which revision of sylva-core it runs, so a change in a unit's folder, such as a new provider, is not seen. Give --from-catalog", installed.Name())
	}
}

// doubtEnvironment judges what an environment has beside values, which coppice does not apply to the chart's objects.
func (c *comparison) doubtEnvironment() error {
	was, will := c.old.Delivery, c.new.Delivery
	if c.pivot {
		return nil
	}
	if was.PostRenderers != will.PostRenderers && (will.Chart != "" || !c.old.Installed) {
		c.doubt("the post-renderers of the HelmRelease sylva-units change, and coppice does not run them")
	} else if will.PostRenderers != "" {
		c.limit("post-renderers", "the HelmRelease sylva-units has post-renderers. This plan is of the chart's objects without them")
	}
	if c.old.Installed {
		return nil
	}
	for _, object := range differing(was.Others, will.Others) {
		kind, name, _ := strings.Cut(object, " ")
		if slices.Contains(c.newFeed.Jobs, name) {
			c.doubt("the environment's %s changes, and the unit cluster takes values from it", object)
		} else if strings.HasSuffix(kind, "Policy") {
			c.doubt("the environment's %s changes, and may rewrite what the machines are made from", object)
		}
		c.unseen("environment-object", "the environment's %s changes. Sylva's scripts apply it, and coppice does not follow what it does", object)
	}
	return nil
}
