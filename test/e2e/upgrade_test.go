package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// firstRelease, when set, names the first release's program, which then bootstraps in place of its recording.
const firstRelease = "COPPICE_FIRST_RELEASE"

// TestUpgradeFromTheFirstRelease takes a bare-metal cluster that the first release built through plan and apply.
func TestUpgradeFromTheFirstRelease(t *testing.T) {
	l := newLab(t, filepath.Join("testdata", "first-release", "site"))
	l.spawn(t, "sandbox", "up").wait(t, 0)
	if program := os.Getenv(firstRelease); program != "" {
		bootstrap := exec.CommandContext(t.Context(), program, "bootstrap", l.site, "--sandbox")
		bootstrap.Env = append(os.Environ(), "COPPICE_HOME="+l.home)
		if out, err := bootstrap.CombinedOutput(); err != nil {
			t.Fatalf("%s bootstrap: %v\n%s", program, err, out)
		}
	} else {
		l.bootstrapRecording(t, filepath.Join("testdata", "first-release", "recording.json"))
	}
	management := l.api(t, clusterName)
	old := management.names(machines)
	l.guard(t, 1, "status")
	const replica = "a replica from before the upgrade"
	worker := management.get(hosts, "server-2")
	if mode := field(worker, "spec.automatedCleaningMode"); mode == "disabled" {
		t.Fatal("the worker's host has cleaning off, which the first release never did")
	}
	check(t, l.box.WriteDisk(t.Context(), fmt.Sprint(field(worker, "spec.bmc.address")), longhornDisk, replica))

	saved := filepath.Join(t.TempDir(), "upgrade.plan")
	l.start(t, "plan", "--detailed-exitcode", "--out", saved).wait(t, 3)
	content, err := os.ReadFile(saved)
	check(t, err)
	planned, err := plan.ParseSaved(content)
	check(t, err)
	for _, pool := range planned.Clusters[0].Pools {
		if pool.Replace != 1 || len(pool.Causes) > 0 {
			t.Errorf("pool %s replaces %d machines, and blames the edits %v", pool.Name, pool.Replace, pool.Causes)
		}
		contains(t, strings.Join(pool.Reasons, "\n"), "bond")
		for _, reason := range pool.Reasons {
			if !strings.HasPrefix(reason, "this version of coppice ") {
				t.Errorf("pool %s is replaced because %s", pool.Name, reason)
			}
		}
	}
	contains(t, l.fail(t, "apply"), "refused")
	equal(t, "the machines after a refused apply", management.names(machines), old)

	l.run(t, "apply", "--plan", saved)
	equal(t, "the first release's machines that remain", management.remaining(old), nil)
	contains(t, l.run(t, "plan", "--detailed-exitcode"), "No changes.")
	contains(t, l.disk(t, worker), replica)
}

// recordedRelease is a release as the first coppice had it, whose salt was a text.
type recordedRelease struct {
	release.Release
	Salt string
}

func (r recordedRelease) today() *release.Release {
	r.Release.Salt = release.Salt{Key: r.Salt, Own: true}
	return &r.Release
}

// bootstrapRecording bootstraps with the releases and values of an earlier coppice. Today's code delivers them.
func (l *lab) bootstrapRecording(t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	var recorded struct {
		Bootstrap, Management recordedRelease
		Values                *values.Stored
	}
	check(t, json.Unmarshal(content, &recorded))
	tree, err := recorded.Values.Tree()
	check(t, err)
	var output transcript
	err = deploy.Bootstrap(t.Context(), deploy.BootstrapOptions{
		Host: l.box.Host(), Site: l.site, Bootstrap: recorded.Bootstrap.today(), Management: recorded.Management.today(),
		KubeconfigPath: l.box.ManagementKubeconfigPath(), Timeout: patience, Progress: progress.New(&output),
		Gate: func(context.Context, client.Client, *release.Release) (deploy.Approval, error) {
			return deploy.Approval{}, nil
		},
	})
	t.Logf("the recorded bootstrap:\n%s", &output)
	check(t, err)
	management := l.api(t, clusterName)
	check(t, live.Remember(t.Context(), client.WithFieldOwner(management, kube.FieldManager), namespace, []plan.Applied{{Values: tree}}))
	// The first release left cleaning on, and had no guard.
	for _, name := range management.names(hosts) {
		nothing := client.ApplyConfigurationFromUnstructured(hosts.named(name))
		check(t, management.Apply(t.Context(), nothing, client.FieldOwner("coppice-disks")))
	}
	check(t, management.DeleteAllOf(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{}))
	check(t, management.DeleteAllOf(t.Context(), &admissionv1.ValidatingAdmissionPolicy{}))
}
