package play

import (
	"context"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

// jobFor reads a line, with a library of the given content if that is not empty.
func jobFor(t *testing.T, line, own string) *matrix.Job {
	t.Helper()
	var files []string
	if own != "" {
		files = []string{write(t, filepath.Join(t.TempDir(), "own.yaml"), "format: 1\n"+own)}
	}
	library, err := matrix.LoadLibrary(files...)
	check(t, err)
	v, err := library.ParseVariant(line)
	check(t, err)
	job, err := library.Resolve(v)
	check(t, err)
	return job
}

// options has no executable, so a job that tried to create anything would fail.
func options(t *testing.T, mode Mode) Options {
	t.Helper()
	return Options{Mode: mode, Out: t.TempDir(), Home: t.TempDir()}
}

func playOne(t *testing.T, job *matrix.Job, opts Options) *Result {
	t.Helper()
	results, err := Run(t.Context(), []*matrix.Job{job}, opts)
	check(t, err)
	return results[0]
}

func requirePass(t *testing.T, results ...*Result) {
	t.Helper()
	if summary, passed := Summary(results); !passed {
		t.Fatal(summary)
	}
}

func requireFailure(t *testing.T, r *Result, step int, parts ...string) {
	t.Helper()
	summary, passed := Summary([]*Result{r})
	if passed || r.Status != Failed || r.Steps[step].Status != Failed {
		t.Fatalf("want a failure at step %d:\n%s", step+1, summary)
	}
	for _, part := range parts {
		if !strings.Contains(summary, part) {
			t.Errorf("the summary lacks %q:\n%s", part, summary)
		}
	}
}

func TestAnyScenarioGoesWithAnyProvider(t *testing.T) {
	library, err := matrix.LoadLibrary()
	check(t, err)
	bootstraps := []string{"kubeadm", "rke2", "ck8s"}
	var jobs []*matrix.Job
	for i, scenario := range library.Scenarios() {
		for j, infra := range []string{"capd", "capo", "capm3"} {
			jobs = append(jobs, jobFor(t, "☁"+infra+" 🚀"+bootstraps[(i+j)%3]+" 🐧suse 🎬"+scenario, ""))
		}
	}
	jobs = append(jobs, jobFor(t, "☁capm3 🚀rke2 🐧ubuntu 🎬nightly 🛠k8s-1.31,maxsurge-0,misc,logging,dev-sources", ""))
	results, err := Run(t.Context(), jobs, options(t, Offline))
	check(t, err)
	requirePass(t, results...)
}

func TestEachOptionChangesTheDeployment(t *testing.T) {
	deployment := func(line string) string {
		s, err := openSite(t.Context(), jobFor(t, line, ""), Options{}, t.TempDir())
		check(t, err)
		site, err := s.load(t.Context(), nil)
		check(t, err)
		if len(site.warnings) > 0 && !strings.Contains(line, "k8s-1.31") {
			t.Errorf("%s: %v", line, site.warnings)
		}
		var revisions []string
		for _, r := range site.Releases() {
			d, err := r.Delivery(release.Origin{})
			check(t, err)
			revisions = append(revisions, d.Artifact.Digest.String())
		}
		return strings.Join(revisions, " ")
	}
	library, err := matrix.LoadLibrary()
	check(t, err)
	const line = "☁capo 🚀rke2 🐧suse"
	seen := map[string]string{deployment(line): "no option", deployment("☁capo 🚀rke2 🐧ubuntu"): "another OS"}
	for _, option := range library.Options() {
		revisions := deployment(line + " 🛠" + option)
		if other, same := seen[revisions]; same {
			t.Errorf("%s delivers the same as %s", option, other)
		}
		seen[revisions] = option
	}
	if want := len(library.Options()) + 2; len(seen) != want {
		t.Errorf("got %d deployments, want %d", len(seen), want)
	}
}

func TestAWorkloadChangeSlippedIntoAManagementStep(t *testing.T) {
	for name, test := range map[string]struct{ line, own, cause string }{
		"directly": {"🎬rolling-update", `
layers:
  rolling-trigger:
    values: {cluster: {kubelet_extra_args: {v: 2}}}
    workload: {ntp: {enabled: true, servers: [ntp.example.net]}}`, "ntp."},
		"through the management cluster's image": {"🎬new-image 🛠no-own-image", `
options:
  no-own-image:
    workload: {os_images: {node: null}}
scenarios:
  new-image:
    steps:
      - {do: deploy, cluster: management}
      - {do: deploy, cluster: workload}
      - {do: update, cluster: management, values: {_internal: {ci: {image_build: next}}}, replaces: all}`, "sha256"},
		"through a provider": {"🎬simple-update", `
layers:
  simple-update:
    values: {units: {cabpr: {version: v0.99.0}}}`, "the provider cabpr goes from"},
	} {
		t.Run(name, func(t *testing.T) {
			r := playOne(t, jobFor(t, "☁capm3 🚀rke2 🐧suse "+test.line, test.own), options(t, Offline))
			requireFailure(t, r, 2, "update the management cluster", "may not replace machines of workload/control-plane", "workload/md0", test.cause)
		})
	}
}

func TestAStepThatDoesLessThanItSays(t *testing.T) {
	for change, want := range map[string]string{
		"add: [simple-update], replaces: all":                         "must replace the machines of management-cluster/control-plane, and 1 machine would stay",
		"add: [rolling-trigger], replaces: [md0]":                     "may not replace machines of management-cluster/control-plane",
		"add: [simple-update], replaces: [md1]":                       "the pool md1, which management-cluster does not have. Did you mean md0?",
		"values: {_internal: {a: b}}, replaces: none":                 "changes nothing",
		"values: {cluster: {name: other}}, replaces: all":             "is blocked",
		"values: {cluster: {control_plane_replica: 3}}, replaces: []": "own.yaml:2",
	} {
		own := "scenarios: {s: {steps: [{do: deploy, cluster: management}, {do: update, cluster: management, " + change + "}]}}"
		requireFailure(t, playOne(t, jobFor(t, "☁capd 🚀kadm 🐧suse 🎬s", own), options(t, Offline)), 1, want)
	}
}

func TestResume(t *testing.T) {
	opts := options(t, Offline)
	opts.Resume = true
	const line, own = "☁capd 🚀kadm 🐧suse 🛠mine", "options: {mine: {values: {cluster_domain: a.example.net}}}"
	resumes := func(own string) bool {
		r := playOne(t, jobFor(t, line, own), opts)
		requirePass(t, r)
		return r.Resumed
	}
	if resumes(own) || !resumes(own) {
		t.Error("want it played once, then skipped")
	}
	changed := strings.Replace(own, "a.example", "b.example", 1)
	if resumes(changed) {
		t.Error("a pass with other values counted")
	}

	earlier := playOne(t, jobFor(t, line, changed), opts)
	if inSandbox := (&Result{Mode: Sandbox, Fingerprint: earlier.Fingerprint}); earlier.covers(inSandbox) {
		t.Error("a pass offline counts for the sandbox")
	}
	earlier.Status = Unfinished
	check(t, earlier.save())
	if resumes(changed) {
		t.Error("an unfinished job counted")
	}
	write(t, filepath.Join(earlier.Dir, resultFile), `{"format": 2}`)
	if _, err := Run(t.Context(), []*matrix.Job{jobFor(t, line, changed)}, opts); err == nil || !strings.Contains(err.Error(), "--fresh") {
		t.Errorf("got %v for a result of another format", err)
	}
}

func TestAnOfflineRunLeavesWhatTheSandboxHas(t *testing.T) {
	job, opts := jobFor(t, "☁capd 🚀kadm 🐧suse", "options: {}"), options(t, Sandbox)
	kept, err := newRun(job, opts)
	check(t, err)
	check(t, os.MkdirAll(kept.out, 0o755))
	check(t, os.MkdirAll(kept.work, 0o700))
	kept.result.Status = Passed
	check(t, kept.result.save())
	opts.Mode = Offline
	requirePass(t, playOne(t, job, opts))
	if r, err := readResult(kept.out); err != nil || r.Mode != Sandbox || r.Status != Passed || !exists(kept.work) {
		t.Errorf("got %+v, %v, and its home exists: %t", r, err, exists(kept.work))
	}
}

func TestAPassWithoutARecordingDoesNotServeARunThatRecords(t *testing.T) {
	r, err := newRun(jobFor(t, "☁capd 🚀kadm 🐧suse", "options: {}"), options(t, Sandbox))
	check(t, err)
	if r.lacksRecording() {
		t.Error("no recording was asked for")
	}
	if r.Record = true; !r.lacksRecording() {
		t.Error("want it played again, to be recorded")
	}
	check(t, os.MkdirAll(r.out, 0o755))
	write(t, r.artifacts(0)+".jsonl", "")
	if r.lacksRecording() {
		t.Error("its recording is there")
	}
}

func TestAStoredResultStillOpens(t *testing.T) {
	r, err := readResult("testdata")
	check(t, err)
	if !r.covers(&Result{Mode: Sandbox, Fingerprint: "0123"}) || len(r.Steps[1].Gone) != 2 || r.Seconds() != 90 {
		t.Errorf("got %+v", r)
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	const message = "unit <a> & \"b\" ]]> failed"
	r := &Result{Variant: "☁capd", Mode: Sandbox, Steps: []StepResult{{Status: Passed}, {Status: Failed, Error: message + "\n\x1b[K"}, {Status: Unfinished}}}
	content, err := r.junit()
	check(t, err)
	var report struct {
		Suite junitSuite `xml:"testsuite"`
	}
	check(t, xml.Unmarshal(content, &report))
	if s := report.Suite; s.Tests != 3 || s.Failures != 1 || s.Skipped != 1 || s.Cases[1].Failure.Message != message || !strings.Contains(s.Name, "simulated") {
		t.Errorf("got\n%s", content)
	}
}

const ownCluster = `
cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 1
  etcd: {a: 1.30, b: "010", c: "yes"}
`

func ownSite(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "values.yaml"), ownCluster+"no_proxy_additional: {localhost: null}\n_internal: {raw: {(raw): \"{{ a }}\\n# b\"}, empty: {}, list: [{a: []}]}")
	write(t, filepath.Join(dir, "secrets.yaml"), "proxies: {https_proxy: 'http://ann:MARK@proxy.example.net'}")
	write(t, filepath.Join(dir, "workload-clusters", "values.yaml"), ownCluster)
	write(t, filepath.Join(dir, "workload-clusters", "edge", "values.yaml"), "")
	return dir
}

func TestStagingKeepsASitesValuesAndCopiesNoSecret(t *testing.T) {
	opts := options(t, Offline)
	opts.Site, opts.Keep = ownSite(t), true
	requirePass(t, playOne(t, jobFor(t, "☁capd 🚀kadm 🐧suse 🎬nightly", ""), opts))
	for _, dir := range []string{opts.Out, opts.Home} {
		check(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if content, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() && strings.Contains(string(content), "MARK") {
				t.Errorf("%s holds a secret", path)
			}
			return err
		}))
	}

	original, err := readValues(filepath.Join(opts.Site, "values.yaml"))
	check(t, err)
	path := filepath.Join(t.TempDir(), "values.yaml")
	check(t, writeValues(path, original))
	written, err := readValues(path)
	check(t, err)
	if changes := values.Diff(original, written); len(changes) > 0 || written.At("no_proxy_additional", "localhost") == nil || written.At("cluster", "etcd", "a").Text != "1.30" {
		t.Errorf("writing the values changed them: %+v", changes)
	}
}

func TestSylvasEnvironments(t *testing.T) {
	opts := options(t, Offline)
	opts.Site = "../../../../shared/sylva-environments"
	if !exists(opts.Site) {
		t.Skip("needs ../shared/sylva-environments beside the repository")
	}
	opts.Workload = filepath.Join(opts.Site, "workload-clusters", "kubeadm-capd")
	requirePass(t, playOne(t, jobFor(t, "☁capd 🚀kadm 🐧ubuntu 🎬nightly 🛠filled", "options: {filled: {management: {cluster_virtual_ip: 192.0.2.10}, workload: {cluster_virtual_ip: 192.0.2.11}}}"), opts))
}

func TestASiteThatDoesNotFit(t *testing.T) {
	opts := options(t, Offline)
	opts.Site = ownSite(t)
	requireFailure(t, playOne(t, jobFor(t, "☁capd 🚀rke2 🐧suse", ""), opts), 0, "asks for capd and cabpr", "has capd and cabpk")
	write(t, filepath.Join(opts.Site, "workload-clusters", "other", "values.yaml"), "")
	job := jobFor(t, "☁capd 🚀kadm 🐧suse 🎬simple-update", "")
	requireFailure(t, playOne(t, job, opts), 0, "has edge, other", "--workload")
	opts.Workload = "other"
	requirePass(t, playOne(t, job, opts))
}

func TestRealInfrastructureNeedsConsentAndTakesOneJob(t *testing.T) {
	opts := options(t, Real)
	refusal := errors.New("no")
	opts.Site, opts.Consent = ownSite(t), func(context.Context, []string) error { return refusal }
	one, other := jobFor(t, "☁capd 🚀kadm 🐧suse", ""), jobFor(t, "☁capd 🚀kadm 🐧suse 🛠ha", "")
	if _, err := Run(t.Context(), []*matrix.Job{one}, opts); !errors.Is(err, refusal) {
		t.Errorf("got %v without consent", err)
	}
	if _, err := Run(t.Context(), []*matrix.Job{one, other}, opts); err == nil || !strings.Contains(err.Error(), "would both deploy") {
		t.Errorf("got %v for two jobs", err)
	}
	requirePass(t, playOne(t, jobFor(t, "☁capd 🚀kadm 🐧suse 🎬preview", ""), opts))
}
