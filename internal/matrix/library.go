package matrix

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

//go:embed builtin
var builtin embed.FS

// Role is one of the two clusters of a scenario.
type Role string

// The roles.
const (
	Management Role = "management"
	Workload   Role = "workload"
)

// Layer is values to lay over a site's.
type Layer struct {
	Description string `json:"description"`
	// Values go to both clusters in an option, and to the step's cluster in a step.
	Values *values.Node `json:"values"`
	// Management and Workload go to that cluster, whoever adds the layer.
	Management *values.Node `json:"management"`
	Workload   *values.Node `json:"workload"`
}

// For returns what the layer gives a cluster. own says that Values are for it.
func (l Layer) For(role Role, own bool) []*values.Node {
	nodes := []*values.Node{l.Values, map[Role]*values.Node{Management: l.Management, Workload: l.Workload}[role]}
	if !own {
		nodes = nodes[1:]
	}
	return slices.DeleteFunc(nodes, func(n *values.Node) bool { return n == nil })
}

type option struct {
	Layer
	// Implies names options that come with it, and Conflicts those that cannot.
	Implies   []string `json:"implies"`
	Conflicts []string `json:"conflicts"`
}

type scenario struct {
	Description string `json:"description"`
	// Options come with it.
	Options []string `json:"options"`
	Steps   []step   `json:"steps"`
}

type step struct {
	Layer
	Do      Action `json:"do"`
	Cluster Role   `json:"cluster"`
	// Add and Remove name layers.
	Add    []string `json:"add"`
	Remove []string `json:"remove"`
	// Replaces is all, none, or a list of pools.
	Replaces *values.Node `json:"replaces"`
}

// libraryFile is the content of one file.
type libraryFile struct {
	Format    int                 `json:"format"`
	Options   map[string]option   `json:"options"`
	Layers    map[string]Layer    `json:"layers"`
	Scenarios map[string]scenario `json:"scenarios"`
	// Aliases maps another name of a scenario to its own.
	Aliases map[string]string `json:"aliases"`
	// Defaults maps an infrastructure provider to the scenario of a line that names none.
	Defaults map[string]string `json:"defaults"`
}

// Library is the options and scenarios that a line may name.
type Library struct {
	options           map[string]option
	layers            map[string]Layer
	scenarios         map[string]scenario
	aliases, defaults map[string]string
	// trees has the node of each entry, by its section and its name.
	trees map[[2]string]*values.Node
}

// LoadLibrary returns the built-in library, with the entries of the user's
// files added. An entry replaces an earlier one of its name.
func LoadLibrary(files ...string) (*Library, error) {
	lib := &Library{
		options: map[string]option{}, layers: map[string]Layer{}, scenarios: map[string]scenario{},
		aliases: map[string]string{}, defaults: map[string]string{}, trees: map[[2]string]*values.Node{},
	}
	var problems values.Problems
	names, err := fs.Glob(builtin, "builtin/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		content, err := builtin.ReadFile(name)
		if err != nil {
			return nil, err
		}
		lib.add(values.Source{Name: "built-in " + path.Base(name)}, content, &problems)
	}
	for _, name := range files {
		content, err := textfile.Read(name, textfile.MaxSize)
		if err != nil {
			return nil, fmt.Errorf("cannot read the library %s: %w", name, err)
		}
		lib.add(values.Source{Name: name}, content, &problems)
	}
	if !problems.Failed() {
		lib.check(&problems)
	}
	return lib, problems.Err()
}

// entryName keeps names fit for a job, a directory and a line of the block.
var entryName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,38}[a-z0-9])?$`)

func (lib *Library) add(source values.Source, content []byte, problems *values.Problems) {
	tree := values.Parse(source, content, problems)
	if tree == nil {
		return
	}
	if format := tree.At("format"); format.Absent() {
		problems.Errorf(tree.Pos, "Start the file with format: 1.", "the library does not say its format")
		return
	} else if format.AsText() != fmt.Sprint(Format) {
		problems.Errorf(format.Pos, "Use a coppice that knows it, or write format: 1.", "the library has a format that this coppice does not know")
		return
	}
	var file libraryFile
	values.Decoder{Problems: problems}.Decode(nil, tree, &file)
	for _, section := range []string{"options", "layers", "scenarios", "aliases", "defaults"} {
		for _, name := range tree.At(section).AllKeys() {
			entry, plain := tree.At(section, name), name
			if section == "scenarios" {
				plain = strings.TrimSuffix(name, "-"+wildcard)
			}
			if !entryName.MatchString(plain) {
				problems.Errorf(entry.Pos, "Use up to 40 lower-case letters, digits, dots and dashes.", "%s cannot be a name under %s", shown(name), section)
			} else if entry.Absent() {
				problems.Errorf(entry.Pos, "Fill it in, or remove it.", "%s.%s is empty", section, name)
			}
			lib.trees[[2]string{section, name}] = entry
		}
	}
	for name := range file.Scenarios {
		delete(lib.aliases, name)
	}
	maps.Copy(lib.options, file.Options)
	maps.Copy(lib.layers, file.Layers)
	maps.Copy(lib.scenarios, file.Scenarios)
	maps.Copy(lib.aliases, file.Aliases)
	maps.Copy(lib.defaults, file.Defaults)
}

// Options returns the names of the options.
func (lib *Library) Options() []string { return slices.Sorted(maps.Keys(lib.options)) }

// Scenarios returns the names of the scenarios, with one for each release that
// has a layer, and without aliases and -no-wkld forms.
func (lib *Library) Scenarios() []string {
	var names []string
	for name := range lib.scenarios {
		prefix, open := strings.CutSuffix(name, wildcard)
		if !open {
			names = append(names, name)
			continue
		}
		for layer := range lib.layers {
			candidate := prefix + layer[strings.LastIndex(layer, "-")+1:]
			if _, ok := lib.scenario(candidate); ok {
				names = append(names, candidate)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (lib *Library) suggestScenario(name string) string {
	for _, pattern := range slices.Sorted(maps.Keys(lib.scenarios)) {
		if prefix, open := strings.CutSuffix(pattern, wildcard); open && strings.HasPrefix(name, prefix) {
			known := slices.DeleteFunc(lib.Scenarios(), func(s string) bool { return !strings.HasPrefix(s, prefix) })
			return "No layer stands for that release. Define one in a file for --library, or choose from " + strings.Join(known, ", ") + "."
		}
	}
	names := slices.Concat(lib.Scenarios(), slices.Sorted(maps.Keys(lib.aliases)))
	all := slices.Clone(names)
	for _, n := range names {
		if _, ok := lib.scenario(n + noWorkload); ok {
			all = append(all, n+noWorkload)
		}
	}
	if near, ok := values.Nearest(name, all); ok {
		return "Did you mean " + near + "?"
	}
	return "Choose from " + strings.Join(names, ", ") + ". Scenarios of your own need --library."
}
