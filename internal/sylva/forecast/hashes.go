package forecast

import (
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// hideHashes takes the chart's hashes of secrets out of the names and the diffs of a plan.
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
	if len(texts) == 0 || c.cluster == nil {
		return
	}
	hashes := c.cluster.SecretHashes(false, c.old, c.new)
	for _, text := range texts {
		*text = hashes.Hide(*text)
	}
}
