package matrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/values"
)

func libraryFileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "own.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func resolve(t *testing.T, lib *Library, line string) *Job {
	t.Helper()
	v, err := lib.ParseVariant(line)
	if err != nil {
		t.Fatal(err)
	}
	job, err := lib.Resolve(v)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// outline writes each step as two letters, and ! if it replaces every machine.
func outline(job *Job) string {
	var steps []string
	for _, s := range job.Steps {
		steps = append(steps, map[Action]string{Preview: "p", Deploy: "+", Update: "u", Delete: "-"}[s.Do]+strings.ToUpper(string(s.Cluster[0]))+map[bool]string{true: "!"}[s.Replaces.All])
	}
	return strings.Join(append(steps, job.Options...), " ")
}

func TestScenarios(t *testing.T) {
	lib := library(t)
	for line, want := range map[string]string{
		"☁ capd":                                    "+M",
		"☁ capo":                                    "+M +W uM uW -W",
		"☁ capm3 🛠 maxsurge-0":                      "+M +W uM uW -W ha maxsurge-0",
		"☁ capo 🎬 preview":                          "pM",
		"☁ capd 🎬 no-wkld":                          "+M ha",
		"☁ capd 🎬 simple-update-no-wkld":            "+M uM",
		"☁ capd 🎬 rolling-update":                   "+M +W uM! uW! -W ha",
		"☁ capo 🎬 mgmt-rolling-update":              "+M uM! ha",
		"☁ capo 🎬 k8s-upgrade":                      "+M +W uW! -W ha",
		"☁ capo 🎬 nightly":                          "+M +W uM! uW! -W ha",
		"☁ capo 🎬 sylva-upgrade-from-1.2.1":         "+M +W uM! uW! -W ha",
		"☁ capo 🎬 sylva-upgrade-no-wkld":            "+M uM! ha",
		"☁ capo 🎬 sylva-upgrade-from-1.3.x-no-wkld": "+M uM! ha",
	} {
		if got := outline(resolve(t, lib, line+" 🚀 rke2 🐧 suse")); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestLinesThatDoTheSame(t *testing.T) {
	lib := library(t)
	for _, pair := range [][2]string{
		{"", "🎬 simple-update"},
		{"🎬 k8s-upgrade", "🎬 wkld-k8s-upgrade 🛠 ha"},
		{"🎬 mgmt-rolling-update", "🎬 rolling-update-no-wkld"},
		{"🎬 sylva-upgrade-no-wkld", "🎬 sylva-upgrade-from-1.3.x-no-wkld"},
	} {
		equal(t, resolve(t, lib, "☁ capo 🚀 rke2 🐧 suse "+pair[0]).ID, resolve(t, lib, "☁ capo 🚀 rke2 🐧 suse "+pair[1]).ID)
	}
}

func TestOwnLibrary(t *testing.T) {
	lib := library(t, "testdata/library-1.yaml")
	job := resolve(t, lib, "☁ capo 🚀 rke2 🐧 suse 🎬 new-workers 🛠 big")
	equal(t, job.Options, []string{"big", "ha"})
	last := job.Steps[2]
	equal(t, last.Replaces, Pools{Names: []string{"md0"}})
	equal(t, len(last.Values[Management]), 0)
	equal(t, values.Merge(last.Values[Workload]...).At("cluster", "machine_deployments", "md0", "kubelet_extra_args", "v").AsText(), "4")

	// A release's own layer outranks that of its series, and leaves with the step that removes it.
	calico := func(job *Job, step int, role Role) string {
		return values.Merge(job.Steps[step].Values[role]...).At("units", "calico", "version").AsText()
	}
	own, other := resolve(t, lib, "☁ capo 🚀 rke2 🐧 suse 🎬 sylva-upgrade-from-1.3.10"), resolve(t, lib, "☁ capo 🚀 rke2 🐧 suse 🎬 sylva-upgrade-from-1.3.9")
	equal(t, []string{calico(own, 0, Management), calico(own, 0, Workload), calico(own, 2, Management), calico(own, 2, Workload), calico(other, 0, Management)},
		[]string{"v3.27.3", "", "", "v3.27.3", "v3.30.3"})

	text, err := lib.Template()
	if err != nil || !strings.Contains(text, "`big`") || !strings.Contains(text, "`new-workers`") {
		t.Errorf("the legend lacks the library's entries: %v\n%s", err, text)
	}
}

func TestLibraryMistakes(t *testing.T) {
	steps := func(list string) string {
		return "format: 1\nscenarios:\n  s:\n    steps:\n      - {do: deploy, cluster: management}\n      - " + list
	}
	for content, want := range map[string][]string{
		"options: {}":                         {"own.yaml:1", "does not say its format"},
		"format: 2":                           {"format that this coppice does not know"},
		"format: 1\noption: {}":               {"own.yaml:2:1: unknown key option", "Did you mean options?"},
		"format: 1\noptions:\n  a:":           {"options.a is empty"},
		"format: 1\noptions: {a: {}}":         {"sets no value"},
		"format: 1\noptions: {'$(a)': {}}":    {"cannot be a name"},
		"format: 1\nlayers: {a: {values: 3}}": {"values must be a map"},
		"format: 1\naliases: {a: b, b: a}":    {"aliases.a names no scenario"},
		"format: 1\ndefaults: {cap0: deploy}": {"no infrastructure provider"},
		"format: 1\nscenarios: {s: {}}":       {"has no step"},

		"format: 1\noptions: {a: {implies: [mics]}}":                             {`unknown option "mics"`, "Did you mean misc?"},
		steps("{do: updaet, cluster: management}"):                               {"own.yaml:6", "Did you mean update?"},
		steps("{do: update}"):                                                    {"a step needs cluster"},
		steps("{do: update, cluster: management, add: [rolling-trigger]}"):       {"must say which machines it replaces"},
		steps("{do: update, cluster: management, replaces: all}"):                {"sets no value"},
		steps("{do: update, cluster: management, add: [rolling], replaces: []}"): {`unknown layer "rolling"`},
		steps("{do: update, cluster: management, remove: [a], replaces: none}"):  {`has no layer "a"`},
		steps("{do: delete, cluster: workload}"):                                 {"no workload cluster to delete"},
		steps("{do: delete, cluster: management}"):                               {"only a workload cluster"},
		steps("{do: deploy, cluster: management}"):                               {"deployed already"},
		steps("{do: deploy, cluster: workload, replaces: all}"):                  {"only an update replaces"},
	} {
		_, err := LoadLibrary(libraryFileWith(t, content))
		requireError(t, err, want...)
	}
}
