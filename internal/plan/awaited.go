package plan

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"coppice.dev/coppice/internal/release"
)

// Awaited is what the machines of a site's clusters wait for. Only a live plan knows whether it ever came,
// and otherwise an edit of it may start a rollout that it has held back.
type Awaited struct {
	units map[types.NamespacedName]bool
	// images identifies, by checksum, the entries in all the lists of OS images. One server downloads for every cluster.
	images map[string][]string
}

// AwaitedBy returns what the unit cluster of each of a site's releases waits for. It goes through them once, and only if it is called.
func AwaitedBy(releases iter.Seq[*release.Release]) func() Awaited {
	return sync.OnceValue(func() Awaited {
		a := Awaited{units: map[types.NamespacedName]bool{}, images: map[string][]string{}}
		dependencies := map[types.NamespacedName][]types.NamespacedName{}
		var queue []types.NamespacedName
		for r := range releases {
			for _, u := range r.Units {
				name := types.NamespacedName{Namespace: r.Namespace, Name: u.Name}
				for _, own := range u.DependsOn {
					dependencies[name] = append(dependencies[name], types.NamespacedName{Namespace: r.Namespace, Name: own})
				}
				for _, d := range u.Spec.DependsOn {
					dependencies[name] = append(dependencies[name], types.NamespacedName{Namespace: cmp.Or(d.Namespace, r.Namespace), Name: d.Name})
				}
				switch u.Name {
				case release.ClusterUnit:
					queue = append(queue, dependencies[name]...)
				case imagesUnit:
					addImages(a.images, u.Objects)
				}
			}
		}
		for i := 0; i < len(queue); i++ {
			if name := queue[i]; !a.units[name] {
				a.units[name], queue = true, append(queue, dependencies[name]...)
			}
		}
		return a
	})
}

func addImages(entries map[string][]string, lists []*unstructured.Unstructured) {
	for _, o := range lists {
		var list struct {
			Images map[string]map[string]string `json:"os_images"`
		}
		_ = utilyaml.Unmarshal([]byte(dataOf(o)["values.yaml"]), &list) // the catalog has written it
		for _, image := range list.Images {
			if sum, entry := image["sha256"], release.Hash(image); !slices.Contains(entries[sum], entry) {
				entries[sum] = append(entries[sum], entry)
			}
		}
	}
}

// mayHoldMachines reports whether the machines of any cluster wait for one of this cluster's units.
func (p *planner) mayHoldMachines(unit string) bool {
	return p.opts.Awaited != nil && p.opts.Awaited().units[types.NamespacedName{Namespace: p.after.Namespace, Name: unit}]
}

// limitMovedImages tells of an OS image that keeps its checksum, and is fetched in another way.
func (p *planner) limitMovedImages() {
	if p.opts.Awaited == nil || !slices.ContainsFunc(p.out.Units, func(u Unit) bool { return u.Name == imagesUnit }) {
		return
	}
	next := map[string][]string{}
	if u := FindUnit(p.after.Units, imagesUnit); u != nil {
		addImages(next, u.Objects)
	}
	for sum, entries := range next {
		if known := p.opts.Awaited().images[sum]; len(known) > 0 && slices.ContainsFunc(entries, func(entry string) bool { return !slices.Contains(known, entry) }) {
			p.out.AddLimits(Limit{Code: "wait-ends", MayHideChange: true,
				Message: "an OS image gets another source or other attributes. If it could not be downloaded before, the rollout that waits for it starts now"})
		}
	}
}
