// Package secrets plants a marker in every secret of a site, and looks for it in all that coppice prints and writes.
package secrets

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/cli"
	"coppice.dev/coppice/internal/scaffold"
	"coppice.dev/coppice/test/secrets/marker"
)

var (
	infrastructures = []string{"capd", "capm3", "capo"}
	bootstraps      = []string{"cabpk", "cabpr", "cabpck"}
)

const (
	workload = "workload-clusters/edge/"
	// smallChart has the shape of Sylva's.
	smallChart = "../../internal/cli/testdata/sylva/"
)

func TestMain(m *testing.M) {
	// ci run keeps its work in coppice's home.
	home, err := os.MkdirTemp("", "coppice-secrets-")
	if err = errors.Join(err, os.Setenv("COPPICE_HOME", home)); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files are a site's, by path. Their secrets are yet to be planted.
type files map[string]string

// planting says which secrets and which salt a site gets.
type planting struct{ tag, salt string }

var first, second = planting{"a", "a salt that is long enough"}, planting{"b", "a salt that is long enough"}

func (p planting) plant(text string) string { return marker.Plant(text, p.tag, p.salt) }

// write returns a directory with the files.
func (f files) write(t testing.TB, p planting) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(p.plant(content)), 0o600))
	}
	return dir
}

func testdata(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	check(t, err)
	return string(content)
}

type tree = map[string]any

func parse(t testing.TB, text string) (parsed tree) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(text), &parsed, func(d *json.Decoder) *json.Decoder { d.UseNumber(); return d }))
	return parsed
}

// merged lays maps over each other, and returns the result as YAML.
func merged(t testing.TB, layers ...any) string {
	t.Helper()
	var merge func(below, above any) any
	merge = func(below, above any) any {
		under, isMap := below.(tree)
		over, isMapToo := above.(tree)
		if !isMap || !isMapToo {
			return above
		}
		all := tree{}
		for key, value := range under {
			all[key] = value
		}
		for key, value := range over {
			all[key] = merge(all[key], value)
		}
		return all
	}
	var all any = tree{}
	for _, layer := range layers {
		if layer != nil {
			all = merge(all, layer)
		}
	}
	text, err := yaml.Marshal(all)
	check(t, err)
	return string(text)
}

// plain returns the values that init writes.
func plain(t testing.TB, infrastructure, bootstrap string) tree {
	t.Helper()
	written, err := scaffold.Files(scaffold.Options{Infrastructure: infrastructure, Bootstrap: bootstrap})
	check(t, err)
	for _, f := range written {
		if f.Name == "values.yaml" {
			return parse(t, string(f.Content))
		}
	}
	t.Fatal("init writes no values.yaml")
	return nil
}

// alone returns a management cluster with a secret on every route.
func alone(t testing.TB, infrastructure, bootstrap string) files {
	t.Helper()
	own := parse(t, testdata(t, "providers.yaml"))
	return files{
		"values.yaml":  merged(t, plain(t, infrastructure, bootstrap), parse(t, testdata(t, "public.yaml")), own[bootstrap]),
		"secrets.yaml": merged(t, parse(t, testdata(t, "common.yaml")), own[infrastructure]),
		"coppice.yaml": testdata(t, "coppice.yaml"),
	}
}

// fleet adds a workload cluster of the same kind, which is delivered from Git.
func fleet(t testing.TB, infrastructure, bootstrap string) files {
	t.Helper()
	f := alone(t, infrastructure, bootstrap)
	values, secrets := parse(t, f["values.yaml"]), parse(t, f["secrets.yaml"])
	for _, provider := range []string{"capi", infrastructure, bootstrap} {
		delete(values["units"].(tree), provider)
		delete(secrets["units"].(tree), provider)
	}
	delete(values, "metal3")
	delete(values, "os_image_server")
	apart := strings.NewReplacer("192.0.2.", "203.0.113.", "198.51.100.", "198.51.101.", "02:00:00:00:00:", "02:00:00:00:01:")
	f[workload+"values.yaml"], f[workload+"secrets.yaml"] = apart.Replace(merged(t, values, tree{"release_source": "git"})), merged(t, secrets)
	return f
}

// output is all that a command printed and wrote.
type output struct {
	line   string
	status int
	text   []byte
}

// run runs a command. The argument OUT stands for a new path, whose files count as output.
func run(t testing.TB, args ...string) output {
	t.Helper()
	o := output{line: "coppice " + strings.Join(args, " ")}
	dir := t.TempDir()
	var given []string
	for _, arg := range args {
		if arg == "OUT" {
			arg = filepath.Join(dir, "out")
		}
		given = append(given, arg)
	}
	var stdout, stderr bytes.Buffer
	o.status = cli.Run(t.Context(), given, cli.Streams{In: strings.NewReader(""), Out: &stdout, Err: &stderr})
	o.text = append(stderr.Bytes(), stdout.Bytes()...)
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		o.text = append(append(o.text, "\n"+entry.Name()+"\n"...), content...)
		return err
	}))
	return o
}

// clean fails the test if the output holds a marker.
func (o output) clean(t testing.TB) output {
	t.Helper()
	if found := marker.Find(o.text); found != "" {
		t.Errorf("%s shows a secret: %s", o.line, found)
	}
	return o
}

// exits requires a status and some words, so that a sweep cannot pass by failing early.
func (o output) exits(t testing.TB, status int, words ...string) output {
	t.Helper()
	if o.status != status {
		t.Fatalf("%s exited with %d, want %d:\n%.3000s", o.line, o.status, status, o.text)
	}
	for _, word := range words {
		if !bytes.Contains(o.text, []byte(word)) {
			t.Errorf("%s does not say %q:\n%.3000s", o.line, word, o.text)
		}
	}
	return o
}

// shows requires a marker, which proves that it got as far as the output and can be found there.
func (o output) shows(t testing.TB) {
	t.Helper()
	if marker.Find(o.text) == "" {
		t.Errorf("the sweep finds no secret in %s", o.line)
	}
}
