// Package gitlab writes a CI block's child pipeline, and reads the description
// of the merge request that a job runs for.
package gitlab

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"coppice.dev/coppice/internal/matrix"
)

// Options is what the project's own pipeline says of the jobs. None of it is from a description.
type Options struct {
	// Image and Tags choose where jobs run. Empty means the project's default.
	Image string
	Tags  []string
	// Setup is commands that put coppice on PATH.
	Setup []string
	// Libraries, Site and Workload are passed on to `ci run`.
	Libraries      []string
	Site, Workload string
}

type job struct {
	Stage         string              `yaml:"stage"`
	Image         string              `yaml:"image,omitempty"`
	Tags          []string            `yaml:"tags,omitempty"`
	When          string              `yaml:"when,omitempty"`
	AllowFailure  bool                `yaml:"allow_failure"`
	Interruptible bool                `yaml:"interruptible"`
	ResourceGroup string              `yaml:"resource_group,omitempty"`
	Timeout       string              `yaml:"timeout,omitempty"`
	Variables     map[string]variable `yaml:"variables,omitempty"`
	BeforeScript  []string            `yaml:"before_script,omitempty"`
	Script        []string            `yaml:"script"`
	Artifacts     *artifacts          `yaml:"artifacts,omitempty"`
}

// variable is text in which GitLab expands nothing.
type variable struct {
	Value  string `yaml:"value"`
	Expand bool   `yaml:"expand"`
}

type artifacts struct {
	When     string            `yaml:"when"`
	ExpireIn string            `yaml:"expire_in"`
	Paths    []string          `yaml:"paths"`
	Reports  map[string]string `yaml:"reports"`
}

const (
	stage = "deploy"
	// maxName is GitLab's limit, in characters.
	maxName = 255
	maxTags = 50
	// maxJobs is the most that GitLab.com takes on its free tier.
	maxJobs = 500
	// maxSize is the default limit of a file before GitLab 17.3, which doubled it.
	maxSize = 1 << 20
)

// Pipeline returns a child pipeline with a job for each of jobs.
//
// A description only chooses among the library's names. Even those reach a
// command in a variable alone, and no script has anything of a variant in it.
func Pipeline(block *matrix.Block, jobs []*matrix.Job, opts Options) ([]byte, error) {
	if len(jobs) > maxJobs {
		return nil, fmt.Errorf("the pipeline would have %d jobs, and GitLab may refuse more than %d: tick fewer lines", len(jobs), maxJobs)
	} else if len(opts.Tags) > maxTags {
		return nil, fmt.Errorf("GitLab takes at most %d tags for a job: give fewer", maxTags)
	}
	root := &yaml.Node{Kind: yaml.MappingNode, HeadComment: "Written by `coppice ci pipeline`."}
	var err error
	add := func(key string, value any) {
		var k, v yaml.Node
		k.SetString(key)
		err = errors.Join(err, v.Encode(value))
		root.Content = append(root.Content, &k, &v)
	}
	// Without a rule, GitLab leaves a job out of a merge request's pipelines.
	add("workflow", map[string]any{"rules": []map[string]string{{"when": "always"}}})
	add("stages", []string{stage})
	for i, j := range jobs {
		name := []rune(j.Variant.Name())
		if len(name) > maxName {
			name = append(name[:maxName-10], []rune(fmt.Sprint("… ", i+1))...)
		}
		add(string(name), newJob(block, j, opts))
	}
	if len(jobs) == 0 {
		// GitLab refuses a pipeline that has no job.
		add("no variant is ticked", job{
			Stage: stage, Image: opts.Image, Tags: opts.Tags, Interruptible: true,
			Script: []string{"echo Tick a deployment in the description, and run the pipeline again."},
		})
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(err, encoder.Encode(root), encoder.Close())
	if out.Len() > maxSize {
		return nil, fmt.Errorf("the pipeline would be larger than %d MiB, which GitLab may refuse: tick fewer lines, or put the commands of --setup in a script", maxSize>>20)
	}
	return unescapeNames(out.Bytes(), jobs), err
}

func newJob(block *matrix.Block, j *matrix.Job, opts Options) job {
	out := job{
		Stage: stage, Image: opts.Image, Tags: opts.Tags, BeforeScript: opts.Setup, Interruptible: true, Timeout: "2h",
		// allow_failure is always written: on a manual job its default is true, and only false blocks the pipeline.
		When: "manual", AllowFailure: block.AllowFailure,
		Variables: map[string]variable{},
		Artifacts: &artifacts{
			When: "always", ExpireIn: "2 weeks", Paths: []string{matrix.ArtifactsDir + "/"},
			Reports: map[string]string{"junit": path.Join(matrix.ArtifactsDir, "*", matrix.ReportFile)},
		},
	}
	if block.Autorun || j.Offline() {
		out.When = "on_success"
	}
	command := []string{"coppice ci run"}
	pass := func(flag, name, value string) {
		if value != "" {
			out.Variables[name], command = variable{Value: value}, append(command, flag+`"$`+name+`"`)
		}
	}
	pass("", "COPPICE_VARIANT", j.Variant.Name())
	for i, library := range opts.Libraries {
		pass("--library ", fmt.Sprint("COPPICE_LIBRARY_", i+1), library)
	}
	pass("--site ", "COPPICE_SITE", opts.Site)
	pass("--workload ", "COPPICE_WORKLOAD", opts.Workload)
	if opts.Site != "" && !j.Offline() {
		// Real machines serve one job at a time, and a job that is cancelled leaves them half made.
		command = append(command, "--yes")
		out.ResourceGroup, out.Interruptible, out.Timeout = "coppice-"+j.Variant.Infra, false, "8h"
	}
	if block.RecordEvents {
		command = append(command, "--record")
	}
	out.Script = []string{strings.Join(command, " ")}
	return out
}

// unescapeNames writes the variants' icons as themselves. The encoder escapes every character beyond 16 bits.
func unescapeNames(content []byte, jobs []*matrix.Job) []byte {
	escape := strings.NewReplacer("🚀", `\U0001F680`, "🐧", `\U0001F427`, "🎬", `\U0001F3AC`, "🛠", `\U0001F6E0`)
	for _, j := range jobs {
		quoted := `"` + j.Variant.Name() + `"`
		content = bytes.ReplaceAll(content, []byte(escape.Replace(quoted)), []byte(quoted))
	}
	return content
}
