package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Saved is a plan that was kept for apply: its JSON, and what it was made from.
type Saved struct {
	Plan
	Basis Basis `json:"basis"`
}

// Basis identifies what a plan was made from.
type Basis struct {
	// Cluster is what --cluster was if it was given once, and Clusters if it was given more often.
	Cluster  string   `json:"cluster,omitempty"`
	Clusters []string `json:"clusters,omitempty"`
	// Site is a digest of the rendered releases.
	Site string `json:"site"`
	// State is a digest of the live objects and machines. A plan made offline has none.
	State string `json:"state,omitempty"`
	// Secrets is a digest of the secrets that Site and State leave out, keyed by the salts that the clusters keep.
	Secrets string `json:"secrets,omitempty"`
	// Edits holds, by namespace, the values that the plan changes.
	Edits map[string]Edits `json:"edits,omitempty"`
}

// Select records what --cluster was given.
func (b *Basis) Select(patterns []string) {
	if len(patterns) == 1 {
		b.Cluster = patterns[0]
	} else {
		b.Clusters = patterns
	}
}

// Selection returns what --cluster was given.
func (b *Basis) Selection() []string {
	if b.Cluster != "" {
		return []string{b.Cluster}
	}
	return b.Clusters
}

// Edits has the path of each value that changes, and a digest of what it was. That of a secret is empty.
type Edits map[string]string

// EditsOf returns what the user's files change since a cluster's last apply.
func EditsOf(history []Applied, next *values.Node, salt release.Salt) Edits {
	if len(history) == 0 {
		return nil
	}
	edits := Edits{}
	for _, c := range values.Diff(history[len(history)-1].Values, next) {
		switch {
		case c.Where().BuiltIn():
		case c.Before.HasSecret() || c.After.HasSecret():
			edits[asWritten(c.Path)] = ""
		default:
			edits[asWritten(c.Path)] = salt.OfSite().Digest(release.Hash(c.Before.Masked()))
		}
	}
	return edits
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
	case s.Basis.Secrets != "" && s.Basis.Secrets != now.Basis.Secrets:
		return errors.New("a secret has changed since, in the site or in the cluster")
	}
	if err := s.Covers(&now.Plan); err != nil || s.Basis.State != "" {
		return err
	}
	return s.startsFrom(now)
}

// startsFrom returns an error unless the old side of a plan made offline has all that the live clusters would lose.
func (s *Saved) startsFrom(now *Saved) error {
	shown := s.byNamespace()
	for _, c := range now.Clusters {
		edits, known := now.Basis.Edits[c.Namespace], shown[c.Namespace]
		for _, path := range slices.Sorted(maps.Keys(edits)) {
			was, edited := s.Basis.Edits[c.Namespace][path]
			// Covers has compared the old value of a cause.
			isCause := known.blames(path) && c.blames(path)
			if c.Changes() && (!edited || was != edits[path]) && !isCause {
				return fmt.Errorf("%s of %s was last applied with another value than --from had, so this would undo a change that the plan did not show", path, c.Name)
			}
		}
	}
	return nil
}

func (c Cluster) blames(path string) bool {
	return slices.ContainsFunc(c.Pools, func(p Pool) bool {
		return slices.ContainsFunc(p.Causes, func(cause Cause) bool { return cause.Value == path })
	})
}

func (p *Plan) byNamespace() map[string]Cluster {
	clusters := make(map[string]Cluster, len(p.Clusters))
	for _, c := range p.Clusters {
		clusters[c.Namespace] = c
	}
	return clusters
}

// asSaved returns the old and the new value as a saved plan gives them back, where 1.30 is 1.3.
func (c Cause) asSaved() (sides []any) {
	text, _ := json.Marshal([]any{c.Before, c.After}) // they are plain data
	_ = json.Unmarshal(text, &sides)
	return sides
}

// unshown returns a cause for which the pool loses machines, and that an earlier plan of it lacks.
func (p Pool) unshown(earlier Pool) string {
	if !p.Disrupts() {
		return ""
	}
	for _, c := range p.Causes {
		same := func(shown Cause) bool {
			return shown.Value == c.Value && reflect.DeepEqual(shown.asSaved(), c.asSaved())
		}
		if !slices.ContainsFunc(earlier.Causes, same) {
			return "a change of " + c.Value
		}
	}
	for _, reason := range p.Reasons {
		if !slices.Contains(earlier.Reasons, reason) {
			return reason
		}
	}
	return ""
}

// Covers returns an error if a later plan does something grave that p did not announce, or for a cause that p did not show.
func (p *Plan) Covers(later *Plan) error {
	shown := p.byNamespace()
	for _, c := range later.Clusters {
		known := shown[c.Namespace]
		for _, pool := range c.Pools {
			announced := known.pool(pool.Name)
			unnamed := len(announced.Machines) > 0 && slices.ContainsFunc(pool.Machines, func(name string) bool { return !slices.Contains(announced.Machines, name) })
			if unnamed || pool.Replace > announced.Replace || pool.Delete > announced.Delete || pool.Unknown > announced.Unknown+announced.Replace-pool.Replace {
				return fmt.Errorf("pool %s of %s would now lose machines that it did not announce", pool.Name, c.Name)
			}
			if cause := pool.unshown(announced); cause != "" {
				return fmt.Errorf("pool %s of %s would now lose machines for a cause that it did not show (%s)", pool.Name, c.Name, cause)
			}
		}
		if err := known.coversVolumes(c); err != nil {
			return err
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
