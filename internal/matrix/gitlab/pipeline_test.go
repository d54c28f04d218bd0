package gitlab

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/matrix"
)

const (
	preview    = "🎬preview ☁capd 🚀kubeadm 🐧ubuntu"
	deployment = "☁capo 🚀rke2 🎬rolling-update 🛠ha,misc 🐧suse"
	lines      = "* [x] " + preview + "\n* [x] ☁ capo 🚀 rke2 🎬 rolling-update 🛠 misc,ha 🐧 suse\n* [x] " + deployment + "\n* [ ] ☁ capm3 🚀 ck8s 🐧 ubuntu\n"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generate(t *testing.T, description string, all bool, opts Options) ([]byte, error) {
	t.Helper()
	library, err := matrix.LoadLibrary()
	check(t, err)
	block, _, err := library.Parse("mr.md", strings.NewReader(description))
	if err != nil {
		return nil, err
	}
	jobs, err := library.Jobs(block.Variants, all)
	check(t, err)
	return Pipeline(block, jobs, opts)
}

// readJob is a job as another YAML library reads it.
type readJob struct {
	When          string
	AllowFailure  *bool  `json:"allow_failure"`
	ResourceGroup string `json:"resource_group"`
	Script        []string
	Variables     map[string]struct {
		Value  string
		Expand *bool
	}
	Artifacts struct {
		When    string
		Paths   []string
		Reports struct{ JUnit string }
	}
}

func jobsIn(t *testing.T, description string, all bool, opts Options) map[string]readJob {
	t.Helper()
	content, err := generate(t, description, all, opts)
	check(t, err)
	var top map[string]any
	check(t, yaml.UnmarshalStrict(content, &top))
	delete(top, "workflow")
	delete(top, "stages")
	content, err = yaml.Marshal(top)
	check(t, err)
	var jobs map[string]readJob
	check(t, yaml.Unmarshal(content, &jobs))
	return jobs
}

func TestOneJobForEachVariant(t *testing.T) {
	jobs := jobsIn(t, lines, false, Options{})
	if got := slices.Sorted(maps.Keys(jobs)); !slices.Equal(got, []string{deployment, preview}) {
		t.Errorf("got the jobs %q", got)
	}
	if a := jobs[deployment].Artifacts; a.When != "always" || !slices.Equal(a.Paths, []string{"coppice-ci/"}) || a.Reports.JUnit != "coppice-ci/*/junit.xml" {
		t.Errorf("got the artifacts %+v", a)
	}
	if got := len(jobsIn(t, lines, true, Options{})); got != 3 {
		t.Errorf("every line gives %d jobs, want 3", got)
	}
	none := jobsIn(t, strings.ReplaceAll(lines, "[x]", "[ ]"), false, Options{})
	if script := none["no variant is ticked"].Script; len(none) != 1 || len(script) != 1 || strings.Contains(script[0], "coppice") {
		t.Errorf("no tick gives %+v, want one job that deploys nothing", none)
	}
}

func TestGlobalOptions(t *testing.T) {
	box := map[bool]string{true: "* [x] ", false: "* [ ] "}
	for _, test := range []struct {
		autorun, allowFailure, record bool
		when                          string
	}{
		{false, true, false, "manual"},
		{false, false, true, "manual"},
		{true, true, true, "on_success"},
		{true, false, false, "on_success"},
	} {
		jobs := jobsIn(t, lines+box[test.autorun]+"autorun pipelines\n"+box[test.allowFailure]+"allow failure on pipelines\n"+box[test.record]+"record sylvactl events", false, Options{})
		j := jobs[deployment]
		if j.When != test.when || j.AllowFailure == nil || *j.AllowFailure != test.allowFailure || strings.Contains(j.Script[0], "--record") != test.record {
			t.Errorf("%+v gives %+v", test, j)
		}
		if jobs[preview].When != "on_success" {
			t.Errorf("%+v: the preview waits", test)
		}
	}
}

func TestADescriptionsTextNeverReachesThePipeline(t *testing.T) {
	plain, err := generate(t, lines, false, Options{})
	check(t, err)
	for _, text := range []string{"$(touch x)", "`touch x`", "; touch x", `" && touch x "`, "$CI_JOB_TOKEN", "x: {script: [touch x]}", "\rinclude: x", "&a *a !reference", "../../x"} {
		for _, field := range []string{"☁ capo", "🚀 rke2", "🐧 suse", "🛠 misc,ha", "🎬 rolling-update", "[x] ☁"} {
			changed, err := generate(t, strings.Replace(lines, field, field+text, 1), false, Options{})
			if err == nil && !bytes.Equal(changed, plain) {
				t.Errorf("%q after %q gives\n%s", text, field, changed)
			}
		}
		if _, err := generate(t, "* [x] ☁ capo 🚀 rke2 🎬 sylva-upgrade-from-1.3.x"+text+" 🐧 suse", false, Options{}); err == nil {
			t.Errorf("%q passes for a release", text)
		}
		around, err := generate(t, text+"\n"+strings.Replace(lines, "\n", " <!-- "+strings.TrimSpace(text)+" -->\n", 1)+"* [ ] "+strings.TrimSpace(text)+" <!-- AUTORUN  OPTION -->", false, Options{})
		if err != nil || !bytes.Equal(around, plain) {
			t.Errorf("%q in prose, a comment and a label gives %v\n%s", text, err, around)
		}
	}
}

// TestTheScriptPassesItsArgumentsWhole runs a job's script in a shell, with a coppice that prints its arguments.
func TestTheScriptPassesItsArgumentsWhole(t *testing.T) {
	const site = `my sites/$(echo a) "b" \U0001F680`
	j := jobsIn(t, lines, false, Options{Site: site, Libraries: []string{"a b.yaml"}})[deployment]
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "coppice"), []byte("#!/bin/sh\nprintf '%s\\n' \"$@\"\n"), 0o700))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", j.Script[0])
	cmd.Env = []string{"PATH=" + dir}
	for name, v := range j.Variables {
		if cmd.Env = append(cmd.Env, name+"="+v.Value); v.Expand == nil || *v.Expand {
			t.Errorf("GitLab would expand %s", name)
		}
	}
	out, err := cmd.Output()
	check(t, err)
	if want := strings.Join([]string{"ci", "run", deployment, "--library", "a b.yaml", "--site", site, "--yes", ""}, "\n"); string(out) != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
	if j.ResourceGroup == "" {
		t.Error("two jobs could deploy on the same machines at once")
	}
}

func TestGitLabsLimits(t *testing.T) {
	var many strings.Builder
	for i := range maxJobs + 1 {
		fmt.Fprintf(&many, "* [x] ☁ capo 🚀 rke2 🎬 sylva-upgrade-from-1.3.%d 🐧 suse\n", i)
	}
	for want, c := range map[string]struct {
		description string
		opts        Options
	}{
		"501 jobs": {many.String(), Options{}},
		"50 tags":  {lines, Options{Tags: make([]string, maxTags+1)}},
		"1 MiB":    {lines, Options{Setup: []string{strings.Repeat("a", maxSize/2)}}},
	} {
		if content, err := generate(t, c.description, false, c.opts); content != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	var jobs []*matrix.Job
	for _, os := range []string{"suse", "ubuntu"} {
		jobs = append(jobs, &matrix.Job{Variant: matrix.Variant{Infra: "capo", Bootstrap: "rke2", Options: []string{strings.Repeat("a", maxName)}, OS: os}})
	}
	content, err := Pipeline(&matrix.Block{}, jobs, Options{})
	check(t, err)
	var top map[string]any
	check(t, yaml.UnmarshalStrict(content, &top))
	if names := slices.Collect(maps.Keys(top)); len(names) != 4 || slices.ContainsFunc(names, func(name string) bool { return len([]rune(name)) > maxName }) {
		t.Errorf("long names became %q", names)
	}
}

func TestAgainstGitLabsSchema(t *testing.T) {
	file, err := os.Open(cmp.Or(os.Getenv("GITLAB_CI_SCHEMA"), "../../../../shared/gitlab/ci.json"))
	if err != nil {
		t.Skip("needs GitLab's app/assets/javascripts/editor/schema/ci.json: set GITLAB_CI_SCHEMA to it, or put it in ../shared/gitlab")
	}
	defer file.Close()
	document, err := jsonschema.UnmarshalJSON(file)
	check(t, err)
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("ci.json", document))
	schema, err := compiler.Compile("ci.json")
	check(t, err)
	validate := func(content []byte) error {
		content, err := yaml.YAMLToJSON(content)
		check(t, err)
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
		check(t, err)
		return schema.Validate(instance)
	}
	everything := Options{Image: "example.net/ci:1", Tags: []string{"big"}, Setup: []string{"make build"}, Libraries: []string{"a.yaml"}, Site: "site", Workload: "edge"}
	for _, description := range []string{lines, strings.ReplaceAll(lines, "[x]", "[ ]"), lines + "[x] autorun\n[ ] allow failure\n[x] record events"} {
		for _, opts := range []Options{{}, everything} {
			content, err := generate(t, description, false, opts)
			check(t, err)
			if err := validate(content); err != nil {
				t.Errorf("%v\n%s", err, content)
			}
			if validate(bytes.ReplaceAll(content, []byte("allow_failure:"), []byte("allow_failures:"))) == nil {
				t.Error("the schema takes a misspelt key, so it checks nothing")
			}
		}
	}
}
