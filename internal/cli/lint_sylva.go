package cli

import (
	"context"

	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

func lintSylva(ctx context.Context, streams Streams, dir string, flags siteFlags) error {
	site, err := flags.loadSylva(ctx, streams, dir, nil)
	if err != nil {
		return err
	}
	if _, err := site.Select(flags.Clusters); err != nil {
		return err
	}
	var problems values.Problems
	if err := site.Lint(&problems); err != nil {
		return err
	}
	printWarnings(streams, problems.All())
	chart, err := loadChart(flags.sylva.clusterChart)
	for _, c := range site.Clusters {
		if err == nil && chart != nil {
			_, err = machines.Installed(chart, c.Release)
		}
	}
	if err == nil {
		sayClean(streams.Out, site.UncheckedCharts())
	}
	return err
}
