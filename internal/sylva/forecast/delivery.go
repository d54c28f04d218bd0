package forecast

import (
	"cmp"
	"maps"
	"regexp"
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
	for _, sides := range slices.Compact([][2]*deployment.Release{{c.old, c.new}, {c.forecast.old[management.Namespace], management.Release}}) {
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
		c.doubtChartFiles(was.Catalog, will.Catalog)
		c.doubtCheckout(was)
		c.doubtRelease(was, will)
	}
	return nil
}

// doubtChartFiles judges the edits by which Flux gives Helm other files than the checkout has.
func (c *comparison) doubtChartFiles(was, will *deployment.Catalog) {
	if was == nil || was == will {
		return
	}
	if was.ChartIgnores() != will.ChartIgnores() {
		c.doubt("a .sourceignore of the chart changes, so Flux may give Helm other files than this plan has rendered")
	}
	oldWanted, oldHeld := was.Libraries()
	if wanted, held := will.Libraries(); wanted != oldWanted && held == oldHeld {
		c.doubt("the dependencies in Chart.yaml change, and both sides are rendered with the same ones. Run `helm dependency build` in each, and give --from-catalog")
	}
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

// doubtRelease judges what the HelmRelease sylva-units is installed as, and the values that it takes from elsewhere.
func (c *comparison) doubtRelease(old, next *deployment.Release) {
	was, will := old.Delivery, next.Delivery
	if old.Installed && (was.Target == nil || will.Target == nil) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(will.Target)) {
		if was.Target != nil && was.Target[key] != will.Target[key] {
			c.doubt("the HelmRelease sylva-units of %s gets another %s. Helm then uninstalls its release, which may delete every machine", next.Name(), key)
		}
	}
	if was.Target != nil && will.Target != nil && inheritancePlace(was) != inheritancePlace(will) {
		c.doubt("the HelmRelease sylva-units of %s gains, loses or moves what it inherits in valuesFrom, which coppice takes for its lowest layer", next.Name())
	}
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(was.Unread, will.Unread)))) {
		// A plain site does not say what Sylva's base has.
		isSylvas := sylvasOwnValues.MatchString(entry)
		moved := !slices.Equal(below(entry, was, will), below(entry, will, was)) || !old.Installed && slices.Contains(was.Unread, entry) != slices.Contains(will.Unread, entry)
		if moved && (!isSylvas || was.Target != nil && will.Target != nil) {
			c.doubt("the HelmRelease sylva-units of %s gains, loses or moves %s in valuesFrom. That is not at hand, and may set any value", next.Name(), entry)
		} else if !isSylvas && next == c.new {
			c.limitIfChanged("values-unread", "its HelmRelease sylva-units takes %s, which the environment does not build. This is a plan without those values", entry)
		}
	}
}

// inheritedValues matches the entries of valuesFrom that Kyverno copies from the management cluster.
var inheritedValues = regexp.MustCompile(` (mgmt-cluster-state-values|shared-workload-clusters-settings)$`)

// inheritancePlace counts the other entries of valuesFrom below the last such one. It is -1 without any.
func inheritancePlace(d deployment.Delivery) int {
	place, others := -1, 0
	for _, entry := range d.ValuesFrom {
		if inheritedValues.MatchString(entry) {
			place = others
		} else {
			others++
		}
	}
	return place
}

// sylvasOwnValues matches the entries of valuesFrom in Sylva's base, which its jobs fill with an address.
var sylvasOwnValues = regexp.MustCompile(" of ConfigMap (" + strings.Join(deployment.AddressMaps, "|") + ") as ")

// below returns an entry of a's valuesFrom with those before it that b has too. It is nil if a lacks the entry.
func below(entry string, a, b deployment.Delivery) []string {
	upTo := slices.Clone(a.ValuesFrom[:slices.Index(a.ValuesFrom, entry)+1])
	return slices.Sorted(slices.Values(slices.DeleteFunc(upTo, func(other string) bool { return other != entry && !slices.Contains(b.ValuesFrom, other) })))
}

// doubtEnvironment judges what an environment has beside values, which coppice does not apply to the chart's objects.
func (c *comparison) doubtEnvironment() error {
	was, will := c.old.Delivery, c.new.Delivery
	if c.pivot {
		return nil
	}
	if will.ChartPath != "" && !c.new.Catalog.ChartIsAt(will.ChartPath) {
		c.doubt("the HelmRelease sylva-units installs the chart in %s, and this plan is of another. Give that folder to --catalog", will.ChartPath)
	}
	if was.PostRenderers != will.PostRenderers && (will.Chart != "" || !c.old.Installed) {
		c.doubt("the post-renderers of the HelmRelease sylva-units change, and coppice does not run them")
	} else if will.PostRenderers != "" {
		c.limitIfChanged("post-renderers", "the HelmRelease sylva-units has post-renderers. This plan is of the chart's objects without them")
	}
	if c.old.Installed {
		return nil
	}
	for _, object := range differing(was.Others, will.Others) {
		kind, name, _ := strings.Cut(object, " ")
		if c.newFeed != nil && slices.Contains(c.newFeed.Jobs, name) {
			c.doubt("the environment's %s changes, and the unit cluster takes values from it", object)
		} else if strings.HasSuffix(kind, "Policy") {
			c.doubt("the environment's %s changes, and may rewrite what the machines are made from", object)
		}
		c.unseen("environment-object", "the environment's %s changes. Sylva's scripts apply it, and coppice does not follow what it does", object)
	}
	return nil
}
