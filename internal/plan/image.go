package plan

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// The management cluster's units that list its OS images, and serve them.
const (
	imagesUnit      = "os-images-info"
	imageServerUnit = "os-image-server"
)

var checksum = regexp.MustCompile(`\b[0-9a-f]{32,}\b`)

// imageOf returns the checksum of a pool's OS image, or "" if its template has none.
func imageOf(pool *rollout.Pool) string {
	if pool == nil {
		return ""
	}
	for _, t := range pool.Templates {
		for _, path := range []string{"spec.template.spec.image.checksum", "spec.template.spec.image.filter.name"} {
			// A checksum's URL says nothing of the content.
			if text, _ := rollout.Field(t, path).(string); text != "" && !strings.Contains(text, "/") {
				return checksum.FindString(text)
			}
		}
	}
	return ""
}

// noteImage says which builds a pool goes from and to, since a key or a tag names none in particular.
func (p *planner) noteImage(from, to *rollout.Pool) {
	if was, will := imageOf(from), imageOf(to); was != will && was != "" && will != "" {
		p.note("the checksum of its OS image goes from %.12s to %.12s", was, will)
	}
}

// offer is what a change of the management cluster does to the images of all clusters.
type offer struct {
	// before and after are the checksums that it lists.
	before, after []string
	// ends is set when its image server goes, and the values name no other.
	ends bool
}

func offerOf(management Pair) offer {
	if management.Before == nil {
		return offer{}
	}
	listed := func(units []Content) (sums []string) {
		if u := FindUnit(units, imagesUnit); u != nil {
			for _, o := range allOfKind(u.Objects, "ConfigMap") {
				data, _, _ := unstructured.NestedStringMap(o.Object, "data")
				for _, text := range data {
					sums = append(sums, checksum.FindAllString(text, -1)...)
				}
			}
		}
		return sums
	}
	before, after := management.Before.Units, management.After.Units
	return offer{
		before: listed(before), after: listed(after),
		ends: FindUnit(before, imageServerUnit) != nil && FindUnit(after, imageServerUnit) == nil &&
			management.After.Values.At("cluster", "capm3", "image_provisioning_host").AsText() == "",
	}
}

// imageUsers names the cluster as a user of an image that the management cluster
// leaves behind, and blocks the change if that image would lose its URL.
func (p *planner) imageUsers() {
	for _, pool := range p.new {
		template, sum := pool.Template(metalTemplateKind), imageOf(pool)
		if template == nil || sum == "" {
			continue
		}
		link, _ := rollout.Field(template, "spec.template.spec.image.url").(string)
		// Where the plan makes machines, it is blocked for those.
		switch out := p.out.pool(pool.Name); {
		case !strings.Contains(link, "/"+sum+"/"):
		case p.offer.ends && !p.elsewhere(link) && out.Create+out.Replace == 0:
			p.block("image-unavailable", p.where("units."+imageServerUnit+".enabled"),
				"the unit %s goes, and the next machine would ask it for the image %.12s: keep it, or name your own server in cluster.capm3.image_provisioning_host", imageServerUnit, sum)
		case slices.Contains(p.offer.before, sum) && !slices.Contains(p.offer.after, sum):
			p.note("it still uses the OS image %.12s, which the management cluster drops. That stays at its URL until no template or machine refers to it", sum)
		}
	}
}

// elsewhere reports whether a URL is known not to lead to the management cluster.
func (p *planner) elsewhere(link string) bool {
	u, err := url.Parse(link)
	return err == nil && p.opts.Address != "" && u.Hostname() != p.opts.Address
}
