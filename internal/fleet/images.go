package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// imageServer is what a plan knows of the management cluster's image server.
type imageServer struct {
	// runs is set when the site has the unit.
	runs bool
	// address is the management cluster's, and host the one that the values name for the server, if any.
	address, host string
	// published is empty offline.
	published status.Status
}

func findImageServer(ctx context.Context, from source, site *render.Site) (imageServer, error) {
	management := site.Management()
	var s imageServer
	if _, bareMetal := management.Release.Unit("capm3"); !bareMetal {
		return s, nil
	}
	_, s.runs = management.Release.Unit(osimage.ServerUnit)
	s.address, s.host = management.Value("display_external_ip").AsText(), management.Value("cluster", "capm3", "image_provisioning_host").AsText()
	if live, ok := from.(liveSource); ok {
		published, err := status.Read(ctx, live.api)
		if published == nil {
			return s, err
		}
		s.published = *published
	}
	return s, nil
}

// judge blocks a plan whose new machines would ask for an image that nobody can serve.
func (s imageServer) judge(r *release.Release, before *plan.Before, out *plan.Cluster) {
	block := func(format string, args ...any) {
		if b := (plan.Blocker{Code: "image-unavailable", Message: fmt.Sprintf(format, args...)}); !slices.Contains(out.Blockers, b) {
			out.Blockers = append(out.Blockers, b)
		}
	}
	var described *usage.Usage
	unit, _ := r.Unit(release.ClusterUnit)
	for _, o := range unit.Objects {
		address, sha256 := templateImage(o)
		pool := o.GetLabels()[release.PoolLabel]
		if sha256 == "" || !slices.ContainsFunc(out.Pools, func(p plan.Pool) bool { return p.Name == pool && p.Create+p.Replace > 0 }) {
			continue
		}
		if described == nil {
			described = usage.Of(r)
		}
		image, known, name := described.Images[sha256], s.published.Images[sha256], osimage.Short(sha256)
		switch {
		case address.Hostname() != s.address && address.Host != s.host:
			// It is on a server of the user's own.
		case !s.runs && s.host == "":
			block("nothing serves the image %s at %s: enable the unit %s, or name your own server in cluster.capm3.image_provisioning_host", name, address.Host, osimage.ServerUnit)
		case !s.runs, known.State == status.Served && !movesToNewStorage(before, out):
		case len(image.Sources)+len(image.SecretSources) == 0 && known.Source == nil && known.State != status.Served:
			block("the image server lacks the image %s, and nothing says where to get it: give it a uri in os_images", name)
		case movesToNewStorage(before, out):
			block("new machines need the image server, and it needs a volume from storage that is not installed yet: apply the storage by itself first")
		case known.State == status.Failed:
			if note := fmt.Sprintf("the image server has so far failed to get the image %s, and machines wait for it: %s", name, cmp.Or(known.Message, "see its log")); !slices.Contains(out.Notes, note) {
				out.Notes = append(out.Notes, note)
			}
		}
	}
}

// templateImage returns a Metal3 template's URL, and the checksum in it if it is one of an image server.
func templateImage(o *unstructured.Unstructured) (*url.URL, string) {
	text, _, _ := unstructured.NestedString(o.Object, "spec", "template", "spec", "image", "url")
	address, err := url.Parse(text)
	if sha256, _, ok := osimage.Served(text); ok && err == nil && o.GetKind() == usage.Template {
		return address, sha256
	}
	return nil, ""
}

// movesToNewStorage reports whether the server of an existing cluster waits for storage, which itself waits for the cluster.
func movesToNewStorage(before *plan.Before, out *plan.Cluster) bool {
	installs := slices.ContainsFunc(out.Units, func(u plan.Unit) bool {
		return u.Action == plan.Create && (u.Name == "longhorn" || u.Name == "cinder-csi")
	})
	return before != nil && len(before.Machines) > 0 && installs && slices.ContainsFunc(out.Units, func(u plan.Unit) bool {
		return u.Name == osimage.ServerUnit && slices.ContainsFunc(u.Objects, func(o plan.Object) bool { return o.Kind == "PersistentVolumeClaim" })
	})
}

// imagesLost returns what blocks a cluster because the management cluster's image server goes.
func imagesLost(management, c plan.Cluster) []plan.Blocker {
	if !slices.ContainsFunc(management.Units, func(u plan.Unit) bool { return u.Name == osimage.ServerUnit && u.Action == plan.Delete }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Blockers), func(b plan.Blocker) bool { return b.Code != "image-unavailable" })
}
