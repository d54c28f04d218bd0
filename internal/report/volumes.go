package report

import (
	"fmt"

	"coppice.dev/coppice/internal/plan"
)

// volumeVerdict counts the volumes that go with machines.
func volumeVerdict(p *plan.Plan) (lines []string) {
	certain, possible := p.Volumes()
	if certain > 0 {
		lines = append(lines, count(certain, "volume")+" will be lost.")
	}
	if possible > 0 {
		lines = append(lines, count(possible, "volume")+" may be lost.")
	}
	return lines
}

// volumes names every one, since consent covers only those that were shown.
func volumes(p *plan.Plan) []section {
	var all []section
	for _, c := range p.Clusters {
		s := section{lead: []string{fmt.Sprintf("Volumes of %s whose data is on machines that go (needs consent):", c.Name)}}
		for _, v := range c.Volumes {
			text := v.Name
			if v.Claim != "" {
				text = fmt.Sprintf("claim %s, volume %s", v.Claim, v.Name)
			}
			if v.Size != "" {
				text += " (" + v.Size + ")"
			}
			if v.Certain {
				text += ": lost with " + some(v.Machines, 3)
			} else {
				text += ": may be lost with " + some(v.Machines, 3) + ": " + v.Reason
			}
			s.items = append(s.items, text)
		}
		if len(s.items) > 0 {
			all = append(all, s)
		}
	}
	return all
}
