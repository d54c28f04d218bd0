package e2e

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"coppice.dev/coppice/internal/pivot"
)

// trap is an admission webhook that stops one write, so that a kill lands at
// an exact point of a move which is over in a second.
type trap struct {
	mu     sync.Mutex
	match  func(admission.Request) bool
	victim *process
	sprung bool
	// after lets the write happen, and freezes the victim so that it learns nothing of it.
	after bool
}

func (a api) setTrap() *trap {
	a.t.Helper()
	tr := &trap{}
	server := httptest.NewTLSServer(&admission.Webhook{Handler: tr})
	a.t.Cleanup(server.Close)
	rule := func(operation admissionv1.OperationType, resources ...string) admissionv1.RuleWithOperations {
		return admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: resources},
		}
	}
	check(a.t, a.Create(a.t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "trap"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "trap.e2e.coppice.dev",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{
				rule(admissionv1.Create, "machines", "kustomizations"),
				rule(admissionv1.Update, "clusters", "configmaps"),
				rule(admissionv1.Delete, "machinesets"),
			},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}))
	return tr
}

func (tr *trap) Handle(_ context.Context, request admission.Request) admission.Response {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.match == nil || tr.sprung || !tr.match(request) {
		return admission.Allowed("")
	}
	tr.sprung = true
	if tr.after && tr.victim.cmd.Process.Signal(syscall.SIGSTOP) == nil {
		return admission.Allowed("")
	}
	tr.victim.kill()
	return admission.Denied("trapped")
}

// spring runs bootstrap until it tries a write of that operation and kind whose new content matches.
func (tr *trap) spring(t *testing.T, l *lab, operation, kind string, matches func(content string) bool) {
	t.Helper()
	tr.mu.Lock()
	victim := l.start(t, "bootstrap")
	tr.victim, tr.sprung = victim, false
	tr.match = func(r admission.Request) bool {
		return string(r.Operation) == operation && r.Kind.Kind == kind && matches(string(r.Object.Raw))
	}
	tr.mu.Unlock()
	victim.until(t, "it tries to "+operation+" a "+kind, func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return tr.sprung
	})
}

// killIn runs bootstrap until it announces a step, or a later one if an earlier run got past it.
func (l *lab) killIn(t *testing.T, step string) {
	t.Helper()
	steps := []string{"Checking the registry", "Creating the bootstrap", "Installing Flux", "Creating the management", "Installing the providers", "Moving", "Handing", "Deleting"}
	p := l.start(t, "bootstrap")
	p.until(t, step, func() bool {
		return slices.ContainsFunc(steps[slices.Index(steps, step):], func(s string) bool { return strings.Contains(p.String(), s) })
	})
	p.kill()
}

// TestKilledInEveryStep is one bootstrap, killed again a little further on each time it is rerun.
func TestKilledInEveryStep(t *testing.T) {
	l := newLab(t, "testdata/site")
	for _, step := range []string{"Checking the registry", "Creating the bootstrap", "Installing Flux", "Creating the management"} {
		l.killIn(t, step)
	}
	source := l.api(t, "bootstrap")
	p := l.start(t, "bootstrap")
	p.until(t, "there is a machine", func() bool { return len(source.list(machines)) > 0 })
	p.kill()

	other := &lab{site: t.TempDir(), home: l.home}
	check(t, os.CopyFS(other.site, os.DirFS(l.site)))
	contains(t, other.fail(t, "bootstrap"), "belongs to another site")

	l.killIn(t, "Installing the providers")
	source.requireMarkersInSecretsOnly()
	target := l.api(t, clusterName)
	original := source.names(machines)

	// requireState checks which sides hold the Cluster, and that no machine is lost.
	requireState := func(onSource, onTarget string) {
		t.Helper()
		if !l.hasBootstrapCluster(t) {
			t.Fatal("the bootstrap cluster was deleted")
		}
		if got := [2]string{source.clusterState(), target.clusterState()}; got != [2]string{onSource, onTarget} {
			t.Fatalf("the Cluster is %v on the source and the target, want [%s %s]", got, onSource, onTarget)
		}
		if !slices.Equal(source.names(machines), original) && !slices.Equal(target.names(machines), original) {
			t.Fatal("neither cluster holds every machine")
		}
		contains(t, l.fail(t, "apply"), "coppice bootstrap")
	}
	anything := func(string) bool { return true }
	with := func(text string) func(string) bool {
		return func(content string) bool { return strings.Contains(content, text) }
	}
	paused := with(`"paused":true`)
	onSource, onTarget := source.setTrap(), target.setTrap()

	onSource.spring(t, l, "UPDATE", "Cluster", paused)
	requireState("running", "absent")
	onTarget.spring(t, l, "CREATE", "Machine", anything)
	requireState("paused", "paused")
	onSource.spring(t, l, "DELETE", "MachineSet", anything)
	requireState("paused", "paused")
	onTarget.spring(t, l, "UPDATE", "Cluster", func(content string) bool { return !paused(content) })
	requireState("absent", "paused")
	// By now neither the file nor Cluster API's Secret on the source leads to the new cluster.
	check(t, os.Remove(l.box.ManagementKubeconfigPath()))
	onTarget.spring(t, l, "UPDATE", "ConfigMap", with(string(pivot.Moved)))
	requireState("absent", "running")
	onTarget.spring(t, l, "CREATE", "Kustomization", with("cluster-machines-ready"))
	requireState("absent", "running")

	// The last write is followed at once by the deletion of the bootstrap cluster.
	onTarget.mu.Lock()
	onTarget.after = true
	onTarget.mu.Unlock()
	onTarget.spring(t, l, "UPDATE", "ConfigMap", with(string(pivot.Finished)))
	eventually(t, "the pivot is recorded as finished", func() bool {
		record, err := pivot.ReadRecord(t.Context(), target)
		return err == nil && record.Phase == pivot.Finished
	})
	onTarget.victim.kill()
	if !l.hasBootstrapCluster(t) {
		t.Fatal("the kill came too late")
	}
	l.killIn(t, "Deleting")

	l.run(t, "bootstrap")
	l.run(t, "apply")
	l.requirePivoted(t, 5)
	requireNoMarker(t, "the output", l.everything.String())
}

func (a api) clusterState() string {
	switch cluster := a.get(clusters, clusterName); {
	case cluster == nil:
		return "absent"
	case field(cluster, "spec.paused") == true:
		return "paused"
	default:
		return "running"
	}
}
