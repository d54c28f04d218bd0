package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

const (
	machineSets kind = "MachineSet.v1beta2.cluster.x-k8s.io"
	namespaces  kind = "Namespace.v1."
	crds        kind = "CustomResourceDefinition.v1.apiextensions.k8s.io"
	controller       = "system:serviceaccount:flux-system:kustomize-controller"
)

// guard runs `coppice guard ARGS --sandbox`, which must have an exit status.
func (l *lab) guard(t *testing.T, status int, args ...string) string {
	t.Helper()
	return l.spawn(t, slices.Concat([]string{"guard"}, args, []string{"--sandbox"})...).wait(t, status)
}

// unguard turns the guard off if COPPICE_GUARD is off, to show that the tests of what it holds can fail.
func (l *lab) unguard(t *testing.T) bool {
	t.Helper()
	if os.Getenv("COPPICE_GUARD") != "off" {
		return false
	}
	l.guard(t, 0, "off")
	return true
}

func (l *lab) guardReport(t *testing.T) (report fleet.GuardReport) {
	t.Helper()
	p := l.spawn(t, "guard", "status", "--sandbox", "-o", "json")
	<-p.ended
	check(t, json.Unmarshal([]byte(p.String()), &report))
	return report
}

// held returns the machines that the guard is said to hold.
func (l *lab) held(t *testing.T) (names []string) {
	t.Helper()
	for _, hold := range l.guardReport(t).Held {
		names = append(names, hold.Machines...)
	}
	slices.Sort(names)
	return names
}

func (l *lab) requireNoConsent(t *testing.T) {
	t.Helper()
	if consents := l.guardReport(t).Consents; len(consents) > 0 {
		t.Errorf("consent is left: %+v", consents)
	}
	for _, m := range l.api(t, clusterName).list(machines) {
		if _, chosen := m.GetAnnotations()["cluster.x-k8s.io/delete-machine"]; chosen {
			t.Errorf("machine %s is still chosen to go", m.GetName())
		}
	}
}

// applyBlind applies values with a planner that reports no replacement, and returns the error.
func (l *lab) applyBlind(t *testing.T, files ...string) error {
	t.Helper()
	site, _, err := render.Load(t.Context(), l.site, render.Options{Files: files})
	check(t, err)
	own, err := l.box.Registry(t.Context())
	check(t, err)
	reg, err := registry.New(own)
	check(t, err)
	blind := func(r *fleet.Result) error {
		if !r.Disrupts() {
			t.Error("the edit replaces no machine")
		}
		for _, c := range r.Clusters {
			for i, pool := range c.Pools {
				c.Pools[i] = plan.Pool{Name: pool.Name, Action: plan.None, Size: pool.Size}
			}
		}
		r.Plan = *plan.Of(r.Clusters)
		return nil
	}
	var output transcript
	_, err = fleet.Apply(t.Context(), fleet.ApplyOptions{
		Options: fleet.Options{Site: site}, Gate: fleet.Gate{Show: blind},
		Target: fleet.Target{Config: l.api(t, clusterName).config, Registry: reg, Timeout: patience, Progress: progress.New(&output)},
	})
	t.Logf("the blind apply: %v\n%s", err, &output)
	return err
}

// standing is the management cluster's machines at one moment.
type standing struct {
	*lab
	api   api
	names []string
	// seen is how many requests the audit log had.
	seen int
}

func (l *lab) standing(t *testing.T) standing {
	t.Helper()
	management := l.api(t, clusterName)
	return standing{l, management, management.names(machines), len(l.requests(t, clusterName))}
}

// deletions returns the machines whose deletion has been asked for since, by whether it was refused.
func (s standing) deletions(t *testing.T) (refused, accepted []string) {
	t.Helper()
	for _, r := range s.requests(t, clusterName)[s.seen:] {
		switch {
		case r.Verb != "delete" || r.ObjectRef.Resource != "machines" || !slices.Contains(s.names, r.ObjectRef.Name):
		case r.ResponseStatus.Code < 300:
			accepted = append(accepted, r.ObjectRef.Name)
		case strings.Contains(r.ResponseStatus.Message, "coppice's guard"):
			refused = append(refused, r.ObjectRef.Name)
		}
	}
	return refused, slices.Compact(slices.Sorted(slices.Values(accepted)))
}

// requireHeld waits until the controller of each pool has tried to delete a machine, and requires that none has gone.
func (s standing) requireHeld(t *testing.T, pools ...string) {
	t.Helper()
	eventually(t, "each controller has tried to delete a machine", func() bool {
		refused, accepted := s.deletions(t)
		return len(accepted) > 0 || !slices.ContainsFunc(pools, func(pool string) bool {
			return !slices.ContainsFunc(s.api.poolMachines(pool), func(name string) bool { return slices.Contains(refused, name) })
		})
	})
	s.requireNoneGone(t)
}

func (s standing) requireNoneGone(t *testing.T) {
	t.Helper()
	if _, accepted := s.deletions(t); len(accepted) > 0 || len(less(s.names, s.api.names(machines))) > 0 {
		t.Fatalf("machines went without consent: %v", accepted)
	}
}

// requireMended applies the site as it is, which must leave just the machines that stood.
func (s standing) requireMended(t *testing.T, args ...string) {
	t.Helper()
	s.run(t, "apply", append(args, "--allow-replace")...)
	equal(t, "the machines after the next apply", s.api.names(machines), s.names)
	s.requireNoConsent(t)
	s.requireEmptyPlan(t, args...)
}

// kubectl patches an object under kubectl's name, whose fields Flux takes back.
func (a api) kubectl(k kind, name, patch string) error {
	return a.Patch(a.t.Context(), k.named(name), client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("kubectl-patch"))
}

// as returns the API server as it treats another user, who may do anything that an administrator may.
func (a api) as(user string) api {
	a.t.Helper()
	config := rest.CopyConfig(a.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	c, err := client.New(config, client.Options{})
	check(a.t, err)
	return api{c, config, a.t}
}

// kubeconfigAs saves a kubeconfig of the management cluster that acts as a user.
func (l *lab) kubeconfigAs(t *testing.T, name string) string {
	t.Helper()
	content, err := l.box.Kubeconfig(t.Context(), clusterName)
	check(t, err)
	config, err := clientcmd.Load(content)
	check(t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = name
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(*config, path))
	return path
}

// global returns an object that has no namespace.
func (k kind) global(name string) *unstructured.Unstructured {
	o := k.named(name)
	o.SetNamespace("")
	return o
}

// consenting returns those of some machines that have consent and are not being deleted.
func (a api) consenting(names []string) []string {
	a.t.Helper()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		m := a.get(machines, name)
		return m == nil || m.GetDeletionTimestamp() != nil || m.GetAnnotations()[release.ConsentAnnotation] == ""
	})
}

// deleting returns those of some machines that are being deleted.
func (a api) deleting(names []string) []string {
	a.t.Helper()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		m := a.get(machines, name)
		return m == nil || m.GetDeletionTimestamp() == nil
	})
}

// remaining returns those of some machines that exist.
func (a api) remaining(names []string) []string {
	a.t.Helper()
	return less(names, less(names, a.names(machines)))
}
