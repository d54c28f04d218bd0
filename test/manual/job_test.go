package manual

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// mergeRequestJob returns the script of the job in the manual, as a GitLab runner gives it to a shell.
func mergeRequestJob(t *testing.T) string {
	t.Helper()
	for _, b := range readPage(t, "docs/sylva.md").blocks {
		var pipeline struct {
			Job struct{ Script []string } `json:"coppice-plan"`
		}
		if b.language == "yaml" && yaml.Unmarshal([]byte(strings.Join(b.lines, "\n")), &pipeline) == nil && pipeline.Job.Script != nil {
			return "set -e\n" + strings.Join(pipeline.Job.Script, "\n")
		}
	}
	t.Fatal("docs/sylva.md has no job coppice-plan")
	return ""
}

func TestTheMergeRequestJobOnASmallChart(t *testing.T) {
	repository := t.TempDir()
	check(t, os.CopyFS(repository, os.DirFS(filepath.Join(root, "internal/cli/testdata/sylva/core"))))
	git(t, repository, "init", "-q")
	write(t, filepath.Join(repository, ".gitignore"), "secrets.yaml\n")
	tryTheJob(t, repository, "cluster: {}")
}

func TestTheMergeRequestJobOnSylvasChart(t *testing.T) {
	core := os.Getenv("SYLVA_CORE")
	if core == "" {
		t.Skip("set SYLVA_CORE to a clone of sylva-core to run this")
	}
	repository := t.TempDir()
	git(t, repository, "clone", "-q", core, ".")
	tryTheJob(t, repository, `
cluster_virtual_ip: 192.0.2.10
capd_docker_host: unix:///var/run/docker.sock
cluster: {capi_providers: {infra_provider: capd, bootstrap_provider: cabpk}}`)
}

const environment = `resources: [../base]
configMapGenerator: [{name: sylva-units-values, behavior: merge, files: [values=values.yaml]}]
secretGenerator: [{name: sylva-units-secrets, behavior: merge, files: [secrets=secrets.yaml]}]
generatorOptions: {disableNameSuffixHash: true}
`

// tryTheJob adds a management cluster of 3 machines and a workload cluster of 1 to a repository
// that ignores their secrets, and runs the job in a fresh clone of each of some edits.
func tryTheJob(t *testing.T, repository, values string) {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("the job needs curl")
	}
	const management, workload = "environment-values/prod", "environment-values/workload-clusters/edge"
	for dir, machines := range map[string]int{management: 3, workload: 1} {
		dir = filepath.Join(repository, dir)
		write(t, filepath.Join(dir, "kustomization.yaml"), environment)
		write(t, filepath.Join(dir, "secrets.yaml"), "admin_password: made-up-for-this-test\n")
		write(t, filepath.Join(dir, "values.yaml"), values)
		setInCluster(t, filepath.Join(dir, "values.yaml"), "control_plane_replicas", machines)
	}
	git(t, repository, "add", ".")
	git(t, repository, "commit", "-qm", "Add two clusters")

	for _, edit := range []struct{ what, file, comment string }{
		{"a workload cluster", workload + "/values.yaml", "**1 machine will be replaced in 1 of 2 clusters.**"},
		{"the management cluster", management + "/values.yaml", "**3 machines will be replaced in 1 of 2 clusters.**"},
		{"the chart", "charts/sylva-units/values.yaml", "**4 machines will be replaced in 2 of 2 clusters.**"},
		{"nothing", "", "**No changes.**"},
	} {
		t.Run("an edit of "+edit.what, func(t *testing.T) {
			clone := t.TempDir()
			git(t, clone, "clone", "-q", repository, ".")
			base := git(t, clone, "rev-parse", "HEAD")
			if edit.file != "" {
				setInCluster(t, filepath.Join(clone, edit.file), "kubelet_extra_args", map[string]string{"v": "4"})
			}
			git(t, clone, "commit", "--allow-empty", "-qam", "Edit")
			comment, output, passed := runJob(t, clone, base)
			if !strings.Contains(comment, edit.comment) || !strings.Contains(comment, "secrets-absent") || passed != (edit.file == "") {
				t.Errorf("the job passed: %t. It posted:\n%s\nand printed:\n%s", passed, comment, output)
			}
		})
	}
	t.Run("a plan that fails", func(t *testing.T) {
		if comment, output, passed := runJob(t, repository, "no-such-commit"); passed || comment != "" {
			t.Errorf("the job passed: %t. It posted:\n%s\nand printed:\n%s", passed, comment, output)
		}
	})
}

// runJob runs the job against a simulated GitLab, and returns the comment that it posted.
func runJob(t *testing.T, dir, base string) (comment, output string, passed bool) {
	t.Helper()
	comments := make(chan string, 1)
	api := http.NewServeMux()
	api.HandleFunc("POST /api/v4/projects/7/merge_requests/12/notes", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Private-Token") != "made-up-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		comments <- r.PostFormValue("body")
		w.WriteHeader(http.StatusCreated)
	})
	simulatedGitLab := httptest.NewServer(api)
	defer simulatedGitLab.Close()
	job := exec.CommandContext(t.Context(), "sh", "-c", mergeRequestJob(t))
	job.Dir = dir
	job.Env = append(os.Environ(), "CI_API_V4_URL="+simulatedGitLab.URL+"/api/v4", "CI_MERGE_REQUEST_PROJECT_ID=7", "CI_MERGE_REQUEST_IID=12",
		"CI_MERGE_REQUEST_DIFF_BASE_SHA="+base, "PLAN_TOKEN=made-up-token", "no_proxy=127.0.0.1")
	out, err := job.CombinedOutput()
	select {
	case comment = <-comments:
	default:
	}
	return comment, string(out), err == nil
}

func setInCluster(t *testing.T, file, key string, value any) {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	var values map[string]any
	check(t, yaml.Unmarshal(content, &values))
	values["cluster"].(map[string]any)[key] = value
	content, err = yaml.Marshal(values)
	check(t, err)
	write(t, file, string(content))
}

func write(t *testing.T, file, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(t, os.WriteFile(file, []byte(content), 0o600))
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.net"}, args...)...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}
