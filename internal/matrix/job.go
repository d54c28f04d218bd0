package matrix

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// Action is what a step does.
type Action string

// The actions.
const (
	// Preview renders and plans, and creates nothing.
	Preview Action = "preview"
	Deploy  Action = "deploy"
	Update  Action = "update"
	Delete  Action = "delete"
)

const (
	// noWorkload ends the name of a scenario that is played without its workload steps.
	noWorkload = "-no-wkld"
	// wildcard ends the name of a scenario that takes a release, and the names of its layers for that release.
	wildcard = "*"
)

var releaseName = regexp.MustCompile(`^(\d{1,3}\.\d{1,3})(\.(\d{1,3}|x))?$`)

// Job is a variant with all that it names looked up.
type Job struct {
	// Variant is the first line that asked for it.
	Variant Variant
	// Lines counts those that did.
	Lines int
	// ID is the same for lines that do the same, and can name a directory.
	ID string
	// Options includes those that the scenario and other options bring.
	Options []string
	// Base is the layers of the OS and the options, for both clusters.
	Base  []Layer
	Steps []Step
}

// Step is one thing that a job does.
type Step struct {
	Do      Action
	Cluster Role
	// Notes describe the layers that the step adds and removes.
	Notes []string
	// Values are the layers that steps have given each cluster, this one included, lowest first.
	Values map[Role][]*values.Node
	// Replaces is the pools of the step's cluster whose machines must all go. No other machine may.
	Replaces Pools
}

// Title names the step.
func (s Step) Title() string { return fmt.Sprintf("%s the %s cluster", s.Do, s.Cluster) }

// Pools is some or all of a cluster's pools.
type Pools struct {
	All   bool
	Names []string
}

// Has reports whether a pool is one of them.
func (p Pools) Has(name string) bool { return p.All || slices.Contains(p.Names, name) }

func readReplaces(n *values.Node) (Pools, bool) {
	if n.Absent() || n.Kind != values.List {
		return Pools{All: n.AsText() == "all"}, n.AsText() == "all" || n.AsText() == "none"
	}
	var pools Pools
	for _, item := range n.Items {
		pools.Names = append(pools.Names, item.AsText())
	}
	return pools, !slices.Contains(pools.Names, "")
}

// Offline reports whether the job needs no cluster.
func (j *Job) Offline() bool {
	return !slices.ContainsFunc(j.Steps, func(s Step) bool { return s.Do != Preview })
}

// HasWorkload reports whether the job has a workload cluster.
func (j *Job) HasWorkload() bool {
	return slices.ContainsFunc(j.Steps, func(s Step) bool { return s.Cluster == Workload })
}

// named is a scenario as a line names it.
type named struct {
	scenario
	// name is the same for all of its aliases.
	name string
	// release is what the wildcard stands for.
	release string
}

// scenario looks a name up: an alias, a scenario, one that takes a release, or the -no-wkld form of any of these.
func (lib *Library) scenario(name string) (named, bool) {
	// The bound ends a circle of aliases.
	for range len(lib.aliases) {
		name = cmp.Or(lib.aliases[name], name)
	}
	if s, ok := lib.whole(name); ok {
		return s, true
	}
	base, isForm := strings.CutSuffix(name, noWorkload)
	s, ok := lib.whole(cmp.Or(lib.aliases[base], base))
	if !isForm || !ok {
		return named{}, false
	}
	steps := slices.DeleteFunc(slices.Clone(s.Steps), func(s step) bool { return s.Cluster == Workload })
	// Without its only updates, it would pass for a scenario that it is not.
	isUpdate := func(s step) bool { return s.Do == Update }
	if len(steps) == 0 || len(steps) == len(s.Steps) || slices.ContainsFunc(s.Steps, isUpdate) && !slices.ContainsFunc(steps, isUpdate) {
		return named{}, false
	}
	s.name, s.Steps = s.name+noWorkload, steps
	return s, true
}

func (lib *Library) whole(name string) (named, bool) {
	if s, ok := lib.scenarios[name]; ok && !strings.HasSuffix(name, wildcard) {
		return named{scenario: s, name: name}, true
	}
	cut := strings.LastIndex(name, "-") + 1
	s, ok := lib.scenarios[name[:cut]+wildcard]
	if !ok || !releaseName.MatchString(name[cut:]) {
		return named{}, false
	}
	for _, step := range s.Steps {
		for _, layer := range step.Add {
			if _, ok := lib.layer(layer, name[cut:]); !ok {
				return named{}, false
			}
		}
	}
	return named{s, name, name[cut:]}, true
}

// layer finds a step's layer. One for a release may be that of its series: 1.3.x for 1.3.10.
func (lib *Library) layer(name, release string) (Layer, bool) {
	prefix, open := strings.CutSuffix(name, wildcard)
	if l, ok := lib.layers[prefix+release]; open && ok {
		return l, true
	} else if open {
		name = prefix + releaseName.ReplaceAllString(release, "${1}.x")
	}
	l, ok := lib.layers[name]
	return l, ok
}

// Resolve returns the job of a variant that this library has read.
func (lib *Library) Resolve(v Variant) (*Job, error) {
	s, ok := lib.scenario(cmp.Or(v.Scenario, lib.defaults[v.Infra]))
	if !ok {
		return nil, fmt.Errorf("unknown scenario %s", shown(v.Scenario))
	}
	job := &Job{Variant: v, Lines: 1, Options: lib.withImplied(slices.Concat(v.Options, s.Options)), Base: []Layer{lib.layers["node-os-"+v.Infra]}}
	for _, name := range job.Options {
		for _, other := range lib.options[name].Conflicts {
			if slices.Contains(job.Options, other) {
				return nil, fmt.Errorf("the options %s and %s contradict each other", name, other)
			}
		}
		job.Base = append(job.Base, lib.options[name].Layer)
	}
	job.ID = strings.Join(slices.Concat([]string{v.Infra, v.Bootstrap, v.OS, s.name}, job.Options), "+")
	job.Steps = lib.steps(s)
	return job, nil
}

func (lib *Library) withImplied(names []string) []string {
	all := map[string]bool{}
	for ; len(names) > 0; names = names[1:] {
		if !all[names[0]] {
			all[names[0]] = true
			names = append(names, lib.options[names[0]].Implies...)
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// steps works out which layers are in force at each step.
func (lib *Library) steps(s named) []Step {
	type added struct {
		Layer
		name string
		by   Role
	}
	var active []added
	var steps []Step
	for _, raw := range s.Steps {
		step := Step{Do: raw.Do, Cluster: raw.Cluster, Values: map[Role][]*values.Node{}}
		step.Replaces, _ = readReplaces(raw.Replaces)
		note := func(verb, description string) {
			if description != "" {
				step.Notes = append(step.Notes, verb+description)
			}
		}
		note("", raw.Description)
		for _, name := range raw.Remove {
			layer, _ := lib.layer(name, s.release)
			note("without: ", layer.Description)
			active = slices.DeleteFunc(active, func(a added) bool { return a.name == name && a.by == raw.Cluster })
		}
		for _, name := range raw.Add {
			layer, _ := lib.layer(name, s.release)
			note("with: ", layer.Description)
			active = append(active, added{layer, name, raw.Cluster})
		}
		active = append(active, added{Layer: raw.Layer, by: raw.Cluster})
		for _, role := range []Role{Management, Workload} {
			for _, a := range active {
				step.Values[role] = append(step.Values[role], a.For(role, a.by == role)...)
			}
		}
		steps = append(steps, step)
	}
	return steps
}

// Jobs returns one job for each set of lines that do the same. Unless all is set, only ticked lines count.
func (lib *Library) Jobs(variants []Variant, all bool) ([]*Job, error) {
	var jobs []*Job
	byID := map[string]*Job{}
	for _, v := range variants {
		if !v.Selected && !all {
			continue
		}
		job, err := lib.Resolve(v)
		if err != nil {
			return nil, err
		}
		if earlier := byID[job.ID]; earlier != nil {
			earlier.Lines++
		} else {
			jobs, byID[job.ID] = append(jobs, job), job
		}
	}
	return jobs, nil
}
