package forecast

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/values"
)

// usesHosts reports whether a cluster is on bare metal, or has hosts for a pool that is.
func usesHosts(feed *deployment.Feed) bool {
	return release.Text(feed.Values, "capi_providers", "infra_provider") == "capm3" || len(release.Map(feed.Values, "baremetal_hosts")) > 0
}

// doubtHosts judges the hosts that go. Sylva deletes one whether or not it carries a machine.
func (c *comparison) doubtHosts() error {
	for _, key := range codec.SortedKeys(release.Map(c.oldFeed.Values, "baremetal_hosts")) {
		if release.At(c.oldFeed.Values, "baremetal_hosts", key) == nil || release.At(c.newFeed.Values, "baremetal_hosts", key) != nil {
			continue
		}
		list, err := c.Site.Facts("metal3.io/v1alpha1", "BareMetalHost", c.old.Namespace, "")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(release.Maps(list, "items"), func(host map[string]any) bool {
			name := release.Text(host, "metadata", "name")
			return (name == key || name == c.old.Name()+"-"+key) && release.At(host, "spec", "consumerRef") == nil
		}) {
			c.doubt("the host %s is removed, which wipes it, and no fact says that it is free", key)
		}
	}
	return nil
}

// sharesAlike reports whether the unit cluster gets the hosts of the values that it shares with cluster-bmh, and every edit of them.
func sharesAlike(was, will *deployment.Feed) bool {
	paths := []values.Path{{"baremetal_hosts"}, {"baremetal_host_default"}, {"name"}}
	for _, change := range values.Diff(values.From(was.Shared, values.Position{}, false), values.From(will.Shared, values.Position{}, false)) {
		paths = append(paths, change.Path)
	}
	return !slices.ContainsFunc(paths, func(path values.Path) bool {
		overrides := func(feed *deployment.Feed) bool {
			return !codec.Equal(release.At(feed.Shared, path...), release.At(feed.Values, path...))
		}
		return overrides(was) || overrides(will)
	})
}

// hostsFeed returns what the unit cluster-bmh gives the cluster chart. Without that unit, the hosts come from the cluster's values.
func hostsFeed(r *deployment.Release, cluster *deployment.Feed) (*deployment.Feed, error) {
	u, err := r.Unit(hostsUnit)
	if u != nil && u.HelmRelease != nil {
		return r.FeedOf(u)
	}
	hosts := *cluster
	hosts.Values, hosts.PostRenderers = helm.Merge(cluster.Values, map[string]any{"resource_groups": []any{"baremetal-hosts"}}), nil
	return &hosts, err
}

func hostsByName(objects []*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	hosts := map[string]*unstructured.Unstructured{}
	for _, o := range objects {
		if o.GetKind() == "BareMetalHost" && !isHook(o) {
			hosts[o.GetName()] = o
		}
	}
	return hosts
}

// judgeHostsRelease compares what the cluster chart makes for the hosts on each side.
func (c *comparison) judgeHostsRelease() error {
	same := c.OldClusterChart == nil && codec.Equal(c.oldFeed.Values, c.newFeed.Values) && codec.Equal(c.oldFeed.Shared, c.newFeed.Shared)
	if !c.exact || same || !usesHosts(c.oldFeed) && !usesHosts(c.newFeed) {
		return nil
	}
	old, oldErr := hostsFeed(c.old, c.oldFeed)
	next, err := hostsFeed(c.new, c.newFeed)
	if err := cmp.Or(oldErr, err); err != nil {
		return err
	}
	if was, will, err := c.compareRelease(old, next, hostsTell); err == nil {
		c.doubtExactHosts(hostsByName(was), hostsByName(will))
	} else {
		c.doubt("the cluster chart does not render the hosts, so it is not known whether they stay")
	}
	return nil
}

// doubtExactHosts judges the hosts as the cluster chart makes them.
func (c *comparison) doubtExactHosts(was, will map[string]*unstructured.Unstructured) {
	earlier := claim.Shared(was)
	for _, pair := range claim.Shared(will) {
		if !slices.Contains(earlier, pair) {
			c.doubt("%s, so provisioning one wipes the other", pair)
		}
	}
	removed := map[string]bool{}
	for key := range release.Map(c.oldFeed.Values, "baremetal_hosts") {
		gone := release.At(c.newFeed.Values, "baremetal_hosts", key) == nil
		removed[key], removed[c.old.Name()+"-"+key] = gone, gone
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if will[name] == nil {
			if !removed[name] {
				c.doubt("the cluster chart no longer makes the host %s, so Helm deletes it, which wipes it", name)
			}
		} else if edits := hostEdits(was[name], will[name]); len(edits) > 0 {
			c.doubt("%s of a host changes, which may stop its machine or cost it a disk", edits[0])
		}
	}
}

// hostEdits returns the fields that change, less those that can neither stop a host's machine nor cost it a disk.
// An empty list counts: that of RAID volumes asks for those that exist to be removed.
func hostEdits(was, will *unstructured.Unstructured) []string {
	return slices.DeleteFunc(writtenEdits(was, will), func(field string) bool {
		return harmlessField.MatchString(field) && !riskyAnnotation.MatchString(field)
	})
}

var (
	riskyAnnotation = regexp.MustCompile(`^metadata\.annotations.*(metal3\.io|longhorn|helm\.sh/)`)
	harmlessField   = regexp.MustCompile(`^metadata\.(labels|annotations)|^spec\.(description|bmc\.(credentialsName|disableCertificateVerification))$`)
)
