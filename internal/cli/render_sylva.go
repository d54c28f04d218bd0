package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

func (o renderOptions) sylvaFiles(ctx context.Context, streams Streams, dir string) (files []renderedFile, err error) {
	site, err := o.site.loadSylva(ctx, streams, dir, nil)
	if err != nil {
		return nil, err
	}
	c, err := site.Find(o.site.Cluster)
	if err != nil {
		return nil, err
	}
	r, own := c.Release, release.Management
	if c.IsWorkload() {
		own = release.Workload
	}
	if err := checkChoice("--context", cmp.Or(o.context, string(own)), string(release.Bootstrap), string(own)); err != nil {
		return nil, err
	} else if o.context == string(release.Bootstrap) {
		if r, err = c.Bootstrap(); err != nil {
			return nil, err
		}
	}
	byUnit := r.ByUnit()
	if chart, err := loadChart(o.site.sylva.clusterChart); err != nil {
		return nil, err
	} else if chart != nil {
		installed, err := machines.Installed(chart, r)
		if err != nil {
			return nil, err
		}
		byUnit[release.ClusterUnit] = append(byUnit[release.ClusterUnit], installed...)
	}
	var secrets deployment.Secrets
	if !o.showSecrets {
		secrets = r.Secrets().With(c.SecretHashes(o.context == string(release.Bootstrap), r))
	}
	var names []string
	for name, objects := range byUnit {
		for i, object := range objects {
			if !o.showSecrets {
				objects[i] = secrets.Masked(object)
			}
		}
		if names = append(names, name); name == "" && o.unit == "" {
			files = append(files, renderedFile{"source", objects})
		} else if name != "" && (o.unit == "" || o.unit == name) {
			files = append(files, renderedFile{filepath.Join("units", filepath.Base(name)), objects})
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the release of %s has no unit %s. %s", c.Name, o.unit, values.Suggest(o.unit, slices.DeleteFunc(names, func(n string) bool { return n == "" })))
	}
	slices.SortFunc(files, func(a, b renderedFile) int { return cmp.Compare(a.name, b.name) })
	return files, nil
}
