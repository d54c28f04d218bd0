package plan

import (
	"iter"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"coppice.dev/coppice/internal/release"
)

// Downloads identifies, by checksum, the entries in some lists of OS images. One server downloads for every cluster, and their machines wait for it.
type Downloads map[string][]string

// DownloadsOf returns those of all a site's releases. It goes through them once, and only if it is called.
func DownloadsOf(releases iter.Seq[*release.Release]) func() Downloads {
	return sync.OnceValue(func() Downloads {
		all := Downloads{}
		for r := range releases {
			for _, u := range r.Units {
				if u.Name == imagesUnit {
					all.add(u.Objects)
				}
			}
		}
		return all
	})
}

func (d Downloads) add(lists []*unstructured.Unstructured) {
	for _, o := range lists {
		var list struct {
			Images map[string]map[string]string `json:"os_images"`
		}
		_ = utilyaml.Unmarshal([]byte(dataOf(o)["values.yaml"]), &list) // the catalog has written it
		for _, image := range list.Images {
			if sum, entry := image["sha256"], release.Hash(image); !slices.Contains(d[sum], entry) {
				d[sum] = append(d[sum], entry)
			}
		}
	}
}

// limitMovedImages tells of an OS image that keeps its checksum, and is fetched in another way. Only a live plan knows whether it ever came.
func (p *planner) limitMovedImages() {
	if p.opts.OldDownloads == nil || !slices.ContainsFunc(p.out.Units, func(u Unit) bool { return u.Name == imagesUnit }) {
		return
	}
	next := Downloads{}
	if u := FindUnit(p.after.Units, imagesUnit); u != nil {
		next.add(u.Objects)
	}
	for sum, entries := range next {
		if known := p.opts.OldDownloads()[sum]; len(known) > 0 && slices.ContainsFunc(entries, func(entry string) bool { return !slices.Contains(known, entry) }) {
			p.out.AddLimits(Limit{Code: "wait-ends", MayHideChange: true,
				Message: "an OS image gets another source or other attributes. If it could not be downloaded before, the rollout that waits for it starts now"})
		}
	}
}
