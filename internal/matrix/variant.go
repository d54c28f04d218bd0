// Package matrix reads the CI block of a merge request: the deployment
// variants that its author ticks, and the scenarios and options that they name.
package matrix

import (
	"slices"
	"strings"
)

// Format is the version of a block's JSON, and of a library file.
const Format = 1

// Where a job leaves its artifacts, which the pipeline and the run must agree on.
const (
	// ArtifactsDir is the default for all jobs. Each has a directory in it.
	ArtifactsDir = "coppice-ci"
	// ReportFile is the JUnit report in that directory.
	ReportFile = "junit.xml"
)

// Block is the CI configuration in a merge request's description.
type Block struct {
	Format       int  `json:"format"`
	Autorun      bool `json:"autorun"`
	AllowFailure bool `json:"allowFailure"`
	RecordEvents bool `json:"recordEvents"`
	// Variants has every line, ticked or not.
	Variants []Variant `json:"variants"`
}

// Variant is one line of the block.
type Variant struct {
	Selected bool `json:"selected"`
	// Infra, Bootstrap and OS have the legend's main spelling.
	Infra     string `json:"infra"`
	Bootstrap string `json:"bootstrap"`
	OS        string `json:"os"`
	// Options are as written, in their order.
	Options []string `json:"options"`
	// Scenario is empty when the line names none.
	Scenario string `json:"scenario"`
}

// Name returns the variant as a line that reads the same again, in Sylva's
// spelling of a job: options sorted, and a preview first.
func (v Variant) Name() string {
	var parts []string
	for _, f := range v.written() {
		parts = append(parts, string(f.icon)+f.value)
	}
	return strings.Join(parts, " ")
}

type writtenField struct {
	icon  rune
	value string
}

func (v Variant) written() []writtenField {
	options := strings.Join(slices.Compact(slices.Sorted(slices.Values(v.Options))), ",")
	infra, bootstrap, scenario := writtenField{infraIcon, v.Infra}, writtenField{bootstrapIcon, v.Bootstrap}, writtenField{scenarioIcon, v.Scenario}
	all := []writtenField{infra, bootstrap, scenario, {optionsIcon, options}, {osIcon, v.OS}}
	if v.Scenario == string(Preview) {
		all[0], all[1], all[2] = scenario, infra, bootstrap
	}
	return slices.DeleteFunc(all, func(f writtenField) bool { return f.value == "" })
}

// BootstrapProvider returns the variant's bootstrap provider by its name in the values.
func (v Variant) BootstrapProvider() string {
	return map[string]string{"kubeadm": "cabpk", "rke2": "cabpr", "ck8s": "cabpck"}[v.Bootstrap]
}

// String lists the variants and the global options, each with its box.
func (b *Block) String() string {
	var out strings.Builder
	box := map[bool]string{false: "[ ] ", true: "[x] "}
	for _, v := range b.Variants {
		out.WriteString(box[v.Selected] + v.Name() + "\n")
	}
	out.WriteString("\n")
	for _, s := range switches {
		out.WriteString(box[*s.value(b)] + s.labels[0] + "\n")
	}
	return out.String()
}
