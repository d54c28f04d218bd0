// Package kubelet finds the arguments with which the kubelet of a Kubernetes version cannot start.
package kubelet

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/values"
)

// The minor versions that flags.txt and gates.txt describe.
const oldest, newest = 29, 37

var (
	//go:embed flags.txt
	flagsText string
	//go:embed gates.txt
	gatesText string

	flags = sync.OnceValue(func() table { return parse(flagsText) })
	gates = sync.OnceValue(func() table { return parse(gatesText) })
)

// Fault is a mistake in one argument.
type Fault struct {
	// Flag is the argument's name as it was given. Message follows it.
	Flag, Message, Hint string
	// Unsure is set where the version is one that coppice has no facts on.
	Unsure bool
}

// Kubelet is how one is started.
type Kubelet struct {
	// Minor is that of its version: 35 for v1.35.1.
	Minor int
	// Args are by name, without dashes.
	Args map[string]string
	// Configured is set if a file of the user's may give what Args lack.
	Configured bool
}

// Faults returns the reasons why the kubelet would exit.
func (k Kubelet) Faults() []Fault {
	var faults []Fault
	args, spelling := map[string]string{}, map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(k.Args)) {
		// The kubelet reads _ as - in a flag's name.
		name, value := strings.ReplaceAll(given, "_", "-"), k.Args[given]
		args[name], spelling[name] = value, given
		if fault := flags().lacks(name, "flag", k.Minor); fault != nil {
			fault.Flag = given
			faults = append(faults, *fault)
		} else if wanted := wants(name, value, k.Minor); wanted != "" {
			faults = append(faults, Fault{Flag: given, Message: "has a value with which the kubelet cannot start", Hint: "Write " + wanted + "."})
		} else if name == "feature-gates" {
			faults = append(faults, gateFaults(given, value, k.Minor)...)
		}
	}
	if len(faults) > 0 || k.Configured || args["config"]+args["config-dir"] != "" {
		return faults
	}
	for _, fault := range conflicts(args, k.Minor) {
		fault.Flag = spelling[fault.Flag]
		faults = append(faults, fault)
	}
	return faults
}

func gateFaults(flag, list string, minor int) (faults []Fault) {
	pairs, _ := splitPairs(list, "=") // wants has judged it
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		if fault := gates().lacks(name, "feature gate", minor); fault != nil {
			fault.Flag, fault.Message = flag, "sets "+name+", which "+fault.Message
			faults = append(faults, *fault)
			continue
		}
		on, _ := strconv.ParseBool(pairs[name])
		if lock := gates()[name].more; lock != nil && minor >= number(lock[1]) && strconv.FormatBool(on) != lock[0] {
			faults = append(faults, Fault{
				Flag: flag, Hint: "Remove it from the list.",
				Message: fmt.Sprintf("sets %s, which is locked to %s since Kubernetes 1.%s, so the kubelet cannot start", name, lock[0], lock[1]),
			})
		}
	}
	return faults
}

// table has the flags or the feature gates, by name.
type table map[string]entry

type entry struct {
	first, last int
	// more are the further words of its line.
	more []string
}

func parse(text string) table {
	t := table{}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); words[0] != "#" {
			t[words[0]] = entry{number(words[1]), number(words[2]), append([]string(nil), words[3:]...)}
		}
	}
	return t
}

// number reads one that is known to be well formed.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// lacks returns a fault unless the kubelet of a minor version has the name.
func (t table) lacks(name, what string, minor int) *Fault {
	e, known := t[name]
	switch {
	case !known && (minor < oldest || minor > newest):
		return &Fault{
			Message: fmt.Sprintf("is not a %s of the kubelet in Kubernetes 1.%d to 1.%d, the versions that coppice knows", what, oldest, newest),
			Hint:    fmt.Sprintf("Check that 1.%d has it: the kubelet exits on one that it lacks.", minor), Unsure: true,
		}
	case !known:
		hint := "Correct its name, or remove it."
		if nearest, ok := values.Nearest(name, slices.Sorted(maps.Keys(t))); ok {
			hint = "Did you mean " + nearest + "?"
		}
		return &Fault{Message: fmt.Sprintf("is not a %s of the kubelet in Kubernetes 1.%d, so the kubelet cannot start", what, minor), Hint: hint}
	case minor > e.last && e.last < newest:
		return &Fault{Message: fmt.Sprintf("was removed in Kubernetes 1.%d, so the kubelet of 1.%d cannot start", e.last+1, minor), Hint: "Remove it."}
	case minor < e.first && e.first > oldest:
		return &Fault{Message: fmt.Sprintf("came with Kubernetes 1.%d, so the kubelet of 1.%d cannot start", e.first, minor), Hint: "Remove it, or raise k8s_version."}
	}
	return nil
}
