package site

import (
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// StandInForTemplates gives each cluster that lacks a file a value for all that its templates read
// under _internal, and that nothing defines. That is for the built-in catalog, which keeps nothing there.
func (s *Site) StandInForTemplates() {
	for _, c := range append([]*Cluster{s.Management}, s.Workloads...) {
		c.standInFor(missingReferences)
	}
}

func (c *Cluster) standInFor(missing func(given *values.Node) []string) {
	if len(c.absent) == 0 {
		return
	}
	var paths []values.Path
	// A path sorts before those below it, which then take its place.
	for _, dotted := range slices.Sorted(slices.Values(missing(values.Merge(c.Layers...)))) {
		paths = append(paths, strings.Split(dotted, "."))
	}
	c.StandIn(paths)
}

// StandIn gives a cluster that lacks a secrets file made-up secrets at those of some paths that have no value.
// Each says its path, so it is the same on both sides of a plan. It returns the new lowest layer, or nil.
func (c *Cluster) StandIn(paths []values.Path) (layer *values.Node) {
	if len(c.absent) == 0 {
		return nil
	}
	at := values.Position{Source: &values.Source{Name: "a stand-in for " + strings.Join(c.absent, " or "), Secret: true}}
	given := values.Merge(c.Layers...)
	for _, path := range paths {
		text := "stand-in." + strings.Join(path, ".")
		if strings.HasSuffix(text, "_url") {
			text = "https://stand-in.invalid/" + text
		}
		if given.At(path...).Absent() {
			layer = values.Merge(layer, (*values.Node)(nil).With(path, values.From(text, at, true)))
		}
	}
	if layer != nil {
		c.Layers = slices.Concat([]*values.Node{layer}, c.Layers)
		c.trace.record(func() { c.trace.StoodIn = true })
	}
	return layer
}

// missingCredentials names the credentials that the cluster's infrastructure needs, if no layer has them.
func missingCredentials(given *values.Node) (paths []string) {
	cluster := given.At("cluster")
	add := func(parent string, keys ...string) {
		for _, key := range keys {
			paths = append(paths, "cluster."+parent+"."+key)
		}
	}
	uses := func(provider string) bool { return cluster.At("capi_providers", "infra_provider").AsText() == provider }
	hosts := cluster.At("baremetal_hosts")
	if slices.ContainsFunc(hosts.Keys(), func(host string) bool { return hosts.At(host, "credentials", "password").Absent() }) {
		add("baremetal_host_default.credentials", "username", "password")
	}
	auth := cluster.At("capo", "clouds_yaml", "clouds", "capo_cloud", "auth")
	if uses("capo") && auth.At("password").Absent() && auth.At("application_credential_secret").Absent() {
		add("capo.clouds_yaml.clouds.capo_cloud", "region_name")
		if auth.At("application_credential_id").Absent() {
			add("capo.clouds_yaml.clouds.capo_cloud.auth", "auth_url", "user_domain_name", "project_domain_name", "project_name", "username", "password")
		} else {
			add("capo.clouds_yaml.clouds.capo_cloud.auth", "auth_url", "application_credential_secret")
		}
	}
	if uses("capv") {
		add("capv", "username", "password")
	}
	return paths
}

var internalReference = regexp.MustCompile(`\.Values\.(_internal(?:\.\w+)+)`)

// inheritedReference is the one value under _internal that coppice sets.
const inheritedReference = "_internal.bootstrap_node_ip"

func missingReferences(given *values.Node) (paths []string) {
	given.Convert(func(scalar *values.Node) any {
		for _, match := range internalReference.FindAllStringSubmatch(scalar.Text, -1) {
			if match[1] != inheritedReference {
				paths = append(paths, match[1])
			}
		}
		return nil
	})
	return paths
}
