package input

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice.dev/coppice/internal/limit"
)

// runaway is input that passes a limit.
type runaway struct {
	name  string
	files func() files
	// prepare may be nil.
	prepare func(t testing.TB, dir string)
	command string
	// file and cause must be in the refusal.
	file, cause string
	// slow is set on those that only the benchmark runs.
	slow bool
}

func just(f files) func() files { return func() files { return f } }

func lines(count int, format string) string {
	var b strings.Builder
	for i := range count {
		fmt.Fprintf(&b, format+"\n", i+1, i)
	}
	return b.String()
}

var aliases = "a0: &a0 [x, x]\n" + lines(40, "a%d: &a%[1]d [*a%d, *a%[2]d]")

// runawayFiles puts each kind of runaway YAML in each kind of file.
func runawayFiles() (all []runaway) {
	contents := []struct {
		name, cause string
		text        func() string
	}{
		{"size", "larger than", func() string { return "a: " + strings.Repeat("x", 33<<20) }},
		{"items", "lines and items", func() string { return "a: {" + strings.Repeat("b,", 2_000_000) + "}" }},
		{"nesting", "depth", func() string { return "a: " + strings.Repeat("[", 100_000) }},
		{"aliases", "expands to more", func() string { return aliases }},
		{"long aliases", "aliases expand", func() string {
			return "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100_000) + "]"
		}},
		{"own alias", "nests deeper", func() string { return "a: &a [*a]" }},
		{"device", "it is", func() string { return linkTo + "/dev/zero" }},
	}
	for _, place := range []struct {
		beside        files
		file, command string
	}{
		{plainSite, "site/values.yaml", "lint site"},
		{plainSite, "site/secrets.yaml", "lint site"},
		{plainSite, "site/coppice.yaml", "lint site"},
		{plainSite, "site/os-images.lock.yaml", "lint site"},
		{plainSite, "more.yaml", "lint site -f more.yaml"},
		{environment, "site/kustomization.yaml", "lint site"},
		{environment, "site/release.yaml", "lint site"},
		{chart, "given.yaml", "template chart -f given.yaml"},
		{chart, "facts.yaml", "template chart --facts facts.yaml"},
		{chart, "chart/values.yaml", "template chart"},
		{chart.with(files{"chart/charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0"}), "chart/charts/sub/values.yaml", "template chart"},
		{files{"description.md": ""}, "library.yaml", "ci parse description.md --library library.yaml"},
	} {
		for _, content := range contents {
			c := runaway{
				name: content.name + " in " + place.file, command: place.command, cause: content.cause,
				file:  place.file[strings.LastIndexByte(place.file, '/')+1:],
				files: func() files { return place.beside.with(files{place.file: content.text()}) },
			}
			// The large ones take a while, and one reader of each kind shows enough.
			c.slow = !slices.Contains([]string{"aliases", "device"}, content.name) && !slices.Contains([]string{"site/values.yaml", "site/release.yaml", "given.yaml"}, place.file)
			if content.name == "device" && strings.HasPrefix(place.file, "chart/") {
				c.cause = "leads out of the chart"
			}
			all = append(all, c)
		}
	}
	return all
}

// runawayTemplates runs each in a value, and in a chart.
func runawayTemplates() (all []runaway) {
	const (
		large, long = "produces more than", "runs for more than"
		megabyte    = `{{ $s := repeat 1000000 "x" }}`
		shared      = `{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}`
	)
	for _, t := range []struct{ name, text, inValue, inChart string }{
		{"repeat", `{{ repeat 99999999999 "x" }}`, large, large},
		{"until", `{{ until 9999999999 }}`, large, large},
		{"untilStep", `{{ untilStep 0 9223372036854775807 9223372036854775806 }}`, large, large},
		{"seq", `{{ seq 9999999999 }}`, large, large},
		{"indent", `{{ repeat 99999 "\n" | nindent 999999 }}`, large, large},
		{"rand", `{{ randAlpha 9999999999 }}`, "not available", large},
		{"replace", megabyte + `{{ replace "x" $s $s }}`, large, large},
		{"regexReplaceAll", megabyte + `{{ regexReplaceAll "x" $s $s }}`, large, large},
		{"wrapWith", megabyte + `{{ wrapWith 1 $s $s }}`, large, large},
		{"join", megabyte + `{{ until 99999 | join $s }}`, large, large},
		{"split", `{{ repeat 15000000 "x" | split "" | len }}`, large, large},
		{"printf widths", `{{ printf (repeat 99999 "%999999[1]d") 1 }}`, large, large},
		{"printf of a list", `{{ printf "%999999d" (until 99999) }}`, large, large},
		{"printf indexes", megabyte + `{{ printf (repeat 99999 "%[1]s") $s }}`, large, large},
		{"many arguments", megabyte + `{{ cat` + strings.Repeat(" $s", 5000) + ` }}`, large, large},
		{"output", megabyte + `{{ range 99999 }}{{ $s }}{{ end }}`, large, large},
		{"doubled text", `{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`, large, large},
		{"growing base64", `{{ $s := "x" }}{{ range 999 }}{{ $s = b64enc $s }}{{ end }}`, large, large},
		{"doubled list", `{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`, large, large},
		{"shared list printed", shared + `{{ $l }}`, large, large},
		{"shared list as JSON", shared + `{{ toJson $l | len }}`, large, large},
		{"shared list as YAML", shared + `{{ toYaml $l | len }}`, large, large},
		{"shared list copied", shared + `{{ deepCopy $l | len }}`, large, large},
		{"shared list set", shared + `{{ set dict "a" $l | len }}`, large, large},
		{"shared list as a number", shared + `{{ int $l }}`, large, large},
		{"shared list as a key", shared + `{{ dict $l 1 }}`, large, large},
		{"deep list", `{{ $l := list }}{{ range 99999 }}{{ $l = list $l }}{{ end }}{{ toJson $l }}`, "nests deeper", "nests deeper"},
		{"aliases", fmt.Sprintf(`{{ fromYaml %q }}`, aliases), "expands to more", "expands to more"},
		{"actions", strings.Repeat("{{if 1}}", 200_000), "actions", "actions"},
		{"endless loop", `{{ range 999999999999 }}{{ end }}`, "loop more than", "loop more than"},
		{"hoard", `{{ $l := list }}{{ range 99999 }}{{ $l = append $l (repeat 9999999 "x") }}{{ end }}`, large, "of memory"},
		{"uniq", `{{ until 300000 | uniq | len }}`, long, long},
		{"slow pattern", `{{ repeat 9000000 "x" | regexMatch ".{1000}y" }}`, long, long},
		{"slow function", `{{ range 99999 }}{{ derivePassword 1 "long" "a" "b" "c" }}{{ end }}`, long, long},
	} {
		costly := slices.Contains([]string{"slow pattern", "slow function", "doubled list"}, t.name)
		all = append(all,
			runaway{
				name: t.name + " in a value", slow: costly, command: "lint site", file: "values.yaml:3", cause: t.inValue,
				files: just(files{"site/values.yaml": minimal + "cluster_domain: '" + t.text + "'"}),
			},
			runaway{
				name: t.name + " in a chart", slow: costly, command: "template chart", file: "templates/out.yaml", cause: t.inChart,
				files: just(chart.with(files{"chart/templates/out.yaml": t.text})),
			})
	}
	return all
}

func archive(entries func(add func(name string, content []byte))) string {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	w := tar.NewWriter(zipper)
	entries(func(name string, content []byte) {
		_ = w.WriteHeader(&tar.Header{Name: "small/" + name, Mode: 0o600, Size: int64(len(content))})
		_, _ = w.Write(content)
	})
	for _, c := range []io.Closer{w, zipper} {
		_ = c.Close()
	}
	return packed.String()
}

func zeros(files, size int) string {
	return archive(func(add func(string, []byte)) {
		add("Chart.yaml", []byte(chart["chart/Chart.yaml"]))
		for i, content := 0, make([]byte, size); i < files; i++ {
			add(fmt.Sprint("file", i), content)
		}
	})
}

func runawayWholes() []runaway {
	values := func(internal, last string) func() files {
		return just(files{"site/values.yaml": minimal + "cluster_domain: '" + last + "'\n_internal:\n" + internal})
	}
	template := func(text string) func() files { return just(chart.with(files{"chart/templates/out.yaml": text})) }
	return []runaway{
		{name: "values that double", command: "lint site", file: "values.yaml:", cause: "in all",
			files: values("  a0: x\n"+lines(60, "  a%d: '{{ .Values._internal.a%d }}{{ .Values._internal.a%[2]d }}'"), "{{ .Values._internal.a60 }}")},
		{name: "typed values that double", command: "lint site", file: "values.yaml:", cause: "in all",
			files: values("  a0: x\n"+lines(60, `  a%d: {l: &a%[1]d '{{ .Values._internal.a%d | include "preserve-type" }}', r: *a%[1]d}`), "{{ len .Values._internal.a60 }}")},
		{name: "marks that double", command: "lint site", file: "values.yaml:3", cause: "produces more than",
			files: values("", `{{ $m := "x" }}{{ range 60 }}{{ $m = list $m $m | include "preserve-type" }}{{ end }}{{ $m }}`)},
		{name: "many large results", command: "lint site", file: "values.yaml:", cause: "in all",
			files: values(lines(1000, `  a%d: '{{ repeat 15000000 "x" }}%d'`), "{{ len .Values._internal }}")},
		{name: "many long loops", command: "lint site", file: "values.yaml:", cause: "loop more than",
			files: values(lines(1000, `  a%d: '{{ range 190000 }}{{ end }}%d'`), "{{ len .Values._internal }}")},
		{name: "a fleet that shares a runaway", command: "lint site", file: "workload-clusters/values.yaml:3", cause: "runs for more than", files: func() files {
			f := plainSite.with(files{"site/workload-clusters/values.yaml": minimal + `cluster_domain: '{{ until 300000 | uniq | len }}'`})
			for i := range 50 {
				f[fmt.Sprintf("site/workload-clusters/edge-%d/values.yaml", i)] = ""
			}
			return f
		}},
		{name: "endless mistakes", command: "lint site", file: "values.yaml:", cause: "there are more", slow: true,
			files: func() files { return files{"site/values.yaml": lines(400_000, "k%d: %d")} }},
		{name: "include of itself", command: "template chart", file: "out.yaml", cause: "nested reference",
			files: template(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`)},
		{name: "tpl of itself", command: "template chart", file: "out.yaml", cause: "nested reference",
			files: template(`{{ $t := "{{ tpl .t . }}" }}{{ tpl $t (dict "t" $t) }}`)},
		{name: "include that branches", command: "template chart", file: "out.yaml", cause: "runs for more than",
			files: template(`{{ define "a" }}{{ if . }}{{ include "a" (sub . 1) }}{{ include "a" (sub . 1) }}{{ end }}{{ end }}{{ include "a" 99 }}`)},
		{name: "shared list returned", command: "template chart", file: "out.yaml", cause: "of memory",
			files: template(`{{ define "a" }}{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ dict "l" $l | toJson }}{{ end }}{{ include "a" . | fromJson | len }}`)},
		{name: "output that has aliases", command: "template chart", file: "out.yaml", cause: "expands to more", files: template(aliases)},
		{name: "many large files", command: "template chart", file: "templates/out", cause: "produces more than", files: func() files {
			f := chart.with(nil)
			for i := range 200 {
				f[fmt.Sprintf("chart/templates/out%d.yaml", i)] = `#{{ repeat 30000000 "x" }}`
			}
			return f
		}},
		{name: "many long templates", command: "template chart", file: "templates/out", cause: "actions", files: func() files {
			f := chart.with(nil)
			for i := range 12 {
				f[fmt.Sprintf("chart/templates/out%d.yaml", i)] = strings.Repeat("{{1}}", 99_000)
			}
			return f
		}},
		{name: "schema that branches", command: "template chart", file: "values.schema.json", cause: "runs for more than", files: just(chart.with(files{
			"chart/values.schema.json": `{"$ref": "#/d/a60", "d": {` + lines(60, `"a%d": {"allOf": [{"$ref": "#/d/a%d"}, {"$ref": "#/d/a%[2]d"}]},`) + `"a0": {}}}`,
		}))},
		{name: "index in --set", command: "lint site --set a[999999999]=x", file: "--set", cause: "indexes", files: just(plainSite)},
		{name: "indexes in --set", command: "template chart --set a" + strings.Repeat("[65000]", 5000) + "=x", file: "--set", cause: "indexes", files: just(chart)},
		{name: "archive", command: "template chart.tgz", file: "chart.tgz", cause: "more than 100 MiB", files: func() files { return files{"chart.tgz": zeros(30, 4<<20)} }},
		{name: "archive of empty files", command: "template chart.tgz", file: "chart.tgz", cause: "20000 files", files: func() files { return files{"chart.tgz": zeros(21_000, 0)} }},
		{name: "archives of subcharts", command: "template chart", file: "charts/sub", cause: "more than 100 MiB", files: func() files {
			f, sub := chart.with(nil), zeros(10, 4<<20)
			for i := range 100 {
				f[fmt.Sprintf("chart/charts/sub%d.tgz", i)] = sub
			}
			return f
		}},
		{name: "link to its own directory", command: "template chart", file: "files/again", cause: "directory that it is in", files: just(chart.with(files{"chart/files/again": linkTo + ".."}))},
		{name: "links that branch", command: "template chart", file: "chart", cause: "20000 files", slow: true, files: func() files {
			f := chart.with(files{"chart/d30/file": ""})
			for i := range 30 {
				f[fmt.Sprintf("chart/d%d/left", i)], f[fmt.Sprintf("chart/d%d/right", i)] = fmt.Sprint(linkTo, "../d", i+1), fmt.Sprint(linkTo, "../d", i+1)
			}
			return f
		}},
		{name: "link to itself", command: "lint site", file: "secrets.yaml", cause: "symbolic links", files: just(plainSite.with(files{"site/secrets.yaml": linkTo + "secrets.yaml"}))},
		{name: "pipe in a site", command: "lint site", file: "secrets.yaml", cause: "pipe", files: just(plainSite.with(files{"site/secrets.yaml": pipe}))},
		{name: "pipe in an environment", command: "lint site", file: "secrets.yaml", cause: "pipe", files: just(environment.with(files{"site/secrets.yaml": pipe}))},
		{name: "pipe in a chart", command: "template chart", file: ".helmignore", cause: "pipe", files: just(chart.with(files{"chart/.helmignore": pipe}))},
		{name: "aliases in a patch", command: "lint site", file: "kustomization.yaml:", cause: "expands to more", files: just(environment.with(files{
			"site/kustomization.yaml": environment["site/kustomization.yaml"] + fmt.Sprintf("patches: [{patch: %q}]", aliases),
		}))},
		{name: "components that branch", command: "lint site", file: "kustomization.yaml", cause: "runs for more than", files: func() files {
			const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
			f := environment.with(files{"site/kustomization.yaml": "components: [../c0]", "c40/kustomization.yaml": component + "resources: []"})
			for i := range 40 {
				f[fmt.Sprintf("c%d/kustomization.yaml", i)] = component + fmt.Sprintf("components: [../c%d, ../c%[1]d]", i+1)
			}
			return f
		}},
		{name: "revision of endless files", command: "plan site --from git:vast", file: "vast", cause: "500000 files", slow: true, files: just(plainSite),
			prepare: func(t testing.TB, dir string) { vastRevision(t, dir, "", 30) }},
		{name: "revision of large files", command: "plan site --from git:vast", file: "site/", cause: "1 GiB", files: just(plainSite),
			prepare: func(t testing.TB, dir string) { vastRevision(t, dir, strings.Repeat("x", 1<<20), 12) }},
	}
}

// vastRevision tags a tree whose site holds a file twice over at each level.
func vastRevision(t testing.TB, dir, content string, levels int) {
	git(t, dir, "", "init", "-q")
	entry := "100644 blob " + git(t, dir, content, "hash-object", "-w", "--stdin")
	for range levels {
		entry = "040000 tree " + git(t, dir, entry+"\ta\n"+entry+"\tb\n", "mktree")
	}
	git(t, dir, "", "tag", "vast", git(t, dir, entry+"\tsite\n", "mktree"))
}

func runaways() []runaway { return slices.Concat(runawayFiles(), runawayTemplates(), runawayWholes()) }

func (c runaway) write(t testing.TB) string {
	dir := c.files().write(t)
	if c.prepare != nil {
		c.prepare(t, dir)
	}
	return dir
}

func TestRunawaysAreRefusedByName(t *testing.T) {
	for _, c := range runaways() {
		if c.slow {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			// Where time is not the cause, it must not come first on a slow machine.
			t.Setenv(limit.TimeVariable, "10m")
			if c.cause == "runs for more than" {
				t.Setenv(limit.TimeVariable, "250ms")
			}
			if c.cause == "runs for more than" || c.cause == "of memory" {
				// What is given up runs on until its process ends.
				got, _ := apart(t, c.write(t), "", strings.Fields(c.command)...)
				got.refused(t, c.file, c.cause)
				return
			}
			here(t, c.write(t), strings.Fields(c.command)...).refused(t, c.file, c.cause)
		})
	}
}

// BenchmarkRefusal runs each runaway against the real limits, with 2 GB of address space.
func BenchmarkRefusal(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("only Linux enforces ulimit -v")
	}
	for _, c := range runaways() {
		b.Run(c.name, func(b *testing.B) {
			dir := c.write(b)
			var peak int64
			var cpu time.Duration
			for b.Loop() {
				got, process := apart(b, dir, "ulimit -v 2097152", strings.Fields(c.command)...)
				got.refused(b, c.file, c.cause)
				peak, cpu = max(peak, process.SysUsage().(*syscall.Rusage).Maxrss), max(cpu, process.UserTime()+process.SystemTime())
			}
			b.ReportMetric(float64(peak)/1024, "peak-MB")
			b.ReportMetric(cpu.Seconds(), "cpu-s")
		})
	}
}

func TestTemplatesReachNothingOutside(t *testing.T) {
	const mark = "OUTSIDE-MARK"
	t.Setenv("PLANTED", mark)
	outside := files{"outside.txt": mark, "elsewhere/file": mark}
	for text, inChart := range map[string]string{
		`env "PLANTED"`:                    `function "env" not defined`,
		`expandenv "$PLANTED"`:             `function "expandenv" not defined`,
		`getHostByName "localhost"`:        "",
		`lookup "v1" "Secret" "a" "b"`:     "",
		`.Files.Get "../outside.txt"`:      "",
		`(.Files.Glob "../*").AsConfig`:    "",
		`include "../outside.txt" .`:       "no template",
		`tpl "{{ env \"PLANTED\" }}" dict`: `function "env" not defined`,
	} {
		dir := outside.with(chart).with(files{
			"site/values.yaml": minimal + "cluster_domain: '{{ " + text + " }}'", "chart/templates/out.yaml": "got: [{{ " + text + " | toString | quote }}]",
		}).write(t)
		value, rendered := here(t, dir, "render", "site"), here(t, dir, "template", "chart")
		if value.refused(t, "values.yaml:3"); inChart != "" {
			rendered.refused(t, inChart)
		} else if !regexp.MustCompile(`got: \["(|\{\}|map\[\])"\]`).MatchString(rendered.out) {
			t.Errorf("%s gives %+v in a chart, want nothing", text, rendered)
		}
		if strings.Contains(fmt.Sprint(value, rendered), mark) {
			t.Errorf("%s reads what is outside", text)
		}
	}
	for link, target := range map[string]string{"file": "../outside.txt", "dir": "../elsewhere", "templates/more.yaml": "../../outside.txt", "charts/sub": "../../elsewhere"} {
		dir := outside.with(chart).with(files{"chart/" + link: linkTo + target}).write(t)
		here(t, dir, "template", "chart").refused(t, link, "leads out of the chart")
	}
}

func TestAChartMayLinkInsideItselfAndToASubchart(t *testing.T) {
	got := here(t, chart.with(files{
		"chart/real": "inside", "chart/link": linkTo + "real", "chart/templates/out.yaml": `a: {{ .Files.Get "link" }}`,
		"chart/charts/sub": linkTo + "../../sub", "sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0", "sub/templates/out.yaml": "b: beside",
	}).write(t), "template", "chart")
	if !strings.Contains(got.out, "a: inside") || !strings.Contains(got.out, "b: beside") {
		t.Errorf("got %+v", got)
	}
}
