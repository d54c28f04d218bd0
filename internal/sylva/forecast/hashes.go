package forecast

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/values"
)

// hideHashes takes the chart's hashes of secrets out of the names, the diffs and the causes of a plan.
func (c *comparison) hideHashes(planned *plan.Cluster) {
	var texts []*string
	for _, u := range planned.Units {
		for i := range u.Objects {
			texts = append(texts, &u.Objects[i].Name, &u.Objects[i].Diff)
		}
		for i := range u.Pruned {
			texts = append(texts, &u.Pruned[i].Name)
		}
	}
	texts = slices.DeleteFunc(texts, func(text *string) bool { return !deployment.MayHoldHash(*text) })
	var sides []*any
	for _, pool := range planned.Pools {
		for i := range pool.Causes {
			sides = append(sides, &pool.Causes[i].Before, &pool.Causes[i].After)
		}
	}
	sides = slices.DeleteFunc(sides, func(side *any) bool { return !deployment.MayHoldHash(fmt.Sprint(*side)) })
	if len(texts)+len(sides) == 0 || c.cluster == nil {
		return
	}
	hashes := c.cluster.SecretHashes(false, c.old, c.new)
	for _, text := range texts {
		*text = hashes.Hide(*text)
	}
	for _, side := range sides {
		if shown := fmt.Sprint(*side); hashes.Hide(shown) != shown {
			*side = values.From(shown, values.Position{}, true).Masked()
		}
	}
}
