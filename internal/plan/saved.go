package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Saved is a plan that was kept for apply: its JSON, and what it was made from.
type Saved struct {
	Plan
	Basis Basis `json:"basis"`
}

// Basis identifies what a plan was made from.
type Basis struct {
	// Cluster is the one that the plan is limited to, if any.
	Cluster string `json:"cluster,omitempty"`
	// Site is a digest of the rendered releases.
	Site string `json:"site"`
	// State is a digest of the live objects and machines. A plan made offline has none.
	State string `json:"state,omitempty"`
}

// ParseSaved reads a saved plan.
func ParseSaved(content []byte) (*Saved, error) {
	// Another format may give its other fields other types.
	var head struct{ Format int }
	var s Saved
	if json.Unmarshal(content, &head) == nil && head.Format != 0 && head.Format != Format {
		return nil, fmt.Errorf("it has format %d, and this coppice knows only %d: plan again", head.Format, Format)
	}
	if err := json.Unmarshal(content, &s); err != nil || s.Format == 0 {
		return nil, errors.New("it is no saved plan: make one with `coppice plan --out`")
	}
	if s.Basis.Site == "" {
		return nil, errors.New("it was printed, not saved: make one with `coppice plan --out`")
	}
	return &s, nil
}

// Check returns an error unless the saved plan is what planning gives now.
func (s *Saved) Check(now *Saved) error {
	switch {
	case s.Basis.Site != now.Basis.Site:
		return errors.New("the site has changed since, or -f, --set or --cluster differ")
	case s.Basis.State != "" && s.Basis.State != now.Basis.State:
		return errors.New("the cluster has changed since")
	}
	return s.Covers(&now.Plan)
}

// Covers returns an error if a later plan does something grave that p did not announce.
func (p *Plan) Covers(later *Plan) error {
	for _, c := range later.Clusters {
		for _, pool := range c.Pools {
			var announced Pool
			if known := p.Cluster(c.Namespace); known != nil {
				announced = known.pool(pool.Name)
			}
			unnamed := len(announced.Machines) > 0 && slices.ContainsFunc(pool.Machines, func(name string) bool { return !slices.Contains(announced.Machines, name) })
			if unnamed || pool.Replace > announced.Replace || pool.Delete > announced.Delete || pool.Unknown > announced.Unknown+announced.Replace-pool.Replace {
				return fmt.Errorf("pool %s of %s would now lose machines that it did not announce", pool.Name, c.Name)
			}
		}
	}
	for _, ref := range later.Grave() {
		if !slices.Contains(p.Grave(), ref) {
			return fmt.Errorf("%s would now be deleted, which it did not announce", ref)
		}
	}
	return nil
}

func (c *Cluster) pool(name string) Pool {
	if i := slices.IndexFunc(c.Pools, func(p Pool) bool { return p.Name == name }); i >= 0 {
		return c.Pools[i]
	}
	return Pool{}
}
