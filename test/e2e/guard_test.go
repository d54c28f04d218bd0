package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// guardSite has a pool that adds a machine before it removes one, and a pool that does the reverse.
const guardSite = `
cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 3
  machine_deployments:
    surge: {replicas: 2}
    tight:
      replicas: 2
      machine_deployment_spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
`

// everyTemplate changes both templates of every pool.
const everyTemplate = "{ntp: {enabled: true, servers: [ntp.example.net]}, cluster: {capd: {image_name: registry.example.net/node:2}}}"

const surgePool, tightPool = clusterName + "-surge", clusterName + "-tight"

type stage struct {
	name string
	run  func(*testing.T, *lab)
}

func newGuardLab(t *testing.T) *lab {
	t.Helper()
	l := newLab(t, t.TempDir())
	writeFile(t, filepath.Join(l.site, "values.yaml"), guardSite)
	return l
}

// TestGuardHolds tries to lose a machine to the real controllers in every way that needs no consent.
// With COPPICE_GUARD=off, each stage must fail.
func TestGuardHolds(t *testing.T) {
	l := newGuardLab(t)
	contains(t, l.run(t, "bootstrap"), "Turning the guard on")
	unguarded := l.unguard(t)
	for _, s := range []stage{
		{"each deletion is refused to those who need consent", testWhoMayDelete},
		{"a planner that sees nothing", testBlindPlanner},
		{"a planner that sees nothing, with a control plane that adds no machine first", testBlindPlannerWithoutSurge},
		{"an edit with kubectl", testEditByHand},
		{"a rollout that is due by date", testDueRollout},
		{"a consent mark in a template", testMarkInTemplate},
		{"a deleted pool", testPoolDeletedByHand},
		{"a pruned namespace or CRD", testPrunedByFlux},
	} {
		switch {
		case t.Run(s.name, func(t *testing.T) { s.run(t, l) }):
		case !unguarded:
			return
		case !strings.HasPrefix(s.name, "a pruned"):
			// Nothing holds the rollouts that the stage has started.
			l.spawn(t, "watch", "--sandbox", "Cluster/"+namespace+"/"+clusterName).wait(t, 0)
			l.run(t, "apply", "--allow-replace")
		}
	}
}

func testWhoMayDelete(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	worker := management.get(machines, management.poolMachines("surge")[0])
	refs := map[string]*unstructured.Unstructured{}
	for name, owner := range map[string]*unstructured.Unstructured{"machine": worker, "cluster": management.get(clusters, clusterName)} {
		refs[name] = kind(fmt.Sprint(field(owner, "spec.infrastructureRef.kind"), ".v1beta2.infrastructure.cluster.x-k8s.io")).named(field(owner, "spec.infrastructureRef.name").(string))
	}
	roots := []*unstructured.Unstructured{
		clusters.named(clusterName), controlPlanes.named(controlPlane), machineDeployments.named(surgePool), machineSets.named(management.names(machineSets)[0]),
		refs["machine"], refs["cluster"], namespaces.global(namespace),
		crds.global("machines.cluster.x-k8s.io"), crds.global("kubeadmcontrolplanes.controlplane.cluster.x-k8s.io"),
	}
	others := []*unstructured.Unstructured{
		namespaces.global("flux-system"), crds.global("kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io"), configTemplates.named(management.names(configTemplates)[0]),
	}
	for user, isController := range map[string]bool{controller: true, "system:kube-controller-manager": true, "system:admin": false, "kubernetes-admin": false} {
		caller := management.as(user)
		for _, o := range slices.Concat(roots, others, []*unstructured.Unstructured{worker}) {
			var err error
			// The API server learns of Cluster API's kinds within half a minute, and refuses all that depends on them until then.
			eventually(t, "the policies have their parameters", func() bool {
				err = caller.Delete(t.Context(), o.DeepCopy(), client.DryRunAll)
				return err == nil || !strings.Contains(err.Error(), "failed to configure")
			})
			switch want := slices.Contains(roots, o) || o == worker && isController; {
			case !want && err != nil, want && (err == nil || !guard.Refused(err.Error())):
				t.Errorf("%s deletes %s %s: got %v, want a refusal: %t", user, o.GetKind(), o.GetName(), err, want)
			case want:
				contains(t, err.Error(), "coppice guard allow "+o.GetKind()+"/", o.GetName())
			}
		}
	}
}

func testBlindPlanner(t *testing.T, l *lab) {
	s := l.standing(t)
	err := l.applyBlind(t, valuesFile(t, everyTemplate))
	s.requireHeld(t, "control-plane", "surge", "tight")
	contains(t, fmt.Sprint(err), append(s.api.poolMachines("tight"), "did not name", "No machine was lost")...)

	added := less(s.api.names(machines), s.names)
	if len(added) != 2 {
		t.Errorf("the machines %v were added, want one for each pool with a surge", added)
	}
	equal(t, "the held machines", l.held(t), s.names)
	said := slices.Concat(s.names, added, []string{"MachineDeployment sylva-system/" + tightPool, "infrastructureRef", "etcd", "coppice apply"})
	contains(t, l.run(t, "status"), append(said, " held ")...)
	contains(t, l.run(t, "plan"), append(said, "2 machines will be replaced", "surge machine")...)
	contains(t, l.guard(t, 0, "status"), said...)
	contains(t, l.spawn(t, "watch", "--sandbox", "--timeout", "3s").wait(t, 1), "the guard holds", "KubeadmControlPlane sylva-system/", "coppice apply")

	// An API server that starts must not let a waiting controller through.
	restarted := l.standing(t)
	check(t, syscall.Kill(l.apiServer(t), syscall.SIGKILL))
	l.awaitAPIServer(t)
	for _, name := range s.names {
		s.api.patch(machines, name, `{"metadata": {"annotations": {"example.net/wake": "up"}}}`)
	}
	restarted.requireHeld(t, "control-plane", "surge", "tight")
	s.requireMended(t)
}

func testBlindPlannerWithoutSurge(t *testing.T, l *lab) {
	s := l.standing(t)
	const noSurge = "cluster: {control_plane: {rolloutStrategy: {rollingUpdate: {maxSurge: 0}}}}"
	err := l.applyBlind(t, valuesFile(t, noSurge), valuesFile(t, everyTemplate))
	s.requireHeld(t, "control-plane", "surge", "tight")
	contains(t, fmt.Sprint(err), "No machine was lost")
	if now := s.api.poolMachines("control-plane"); len(now) != 3 {
		t.Errorf("the control plane has %v", now)
	}
	s.requireMended(t)
}

func testEditByHand(t *testing.T, l *lab) {
	s := l.standing(t)
	check(t, s.api.kubectl(machineDeployments, surgePool, `{"spec": {"template": {"spec": {"version": "v1.34.2"}}}}`))
	check(t, s.api.kubectl(machineDeployments, tightPool, `{"spec": {"replicas": 1}}`))
	s.requireHeld(t, "surge", "tight")
	check(t, s.api.kubectl(controlPlanes, controlPlane, `{"spec": {"version": "v1.34.9"}}`))
	s.requireHeld(t, "control-plane")
	contains(t, l.run(t, "status"), "a change to its version", "replicas are down to 1", "v1.34.9")

	// Flux sets the edits back by itself, and the surge machines stay.
	s.api.patch(kustomizations, "cluster", `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "its interval"}}}`)
	added := less(s.api.names(machines), s.names)
	eventually(t, "the surge machines are the ones that are held", func() bool { return len(less(added, l.held(t))) == 0 })
	contains(t, l.run(t, "status"), append(added, "set back")...)
	p := l.plan(t, 3)
	if p.Summary.MachinesReplaced != 2 || p.Summary.MachinesCreated+p.Summary.MachinesDeleted != 0 {
		t.Errorf("got %+v, want the two surge machines and nothing else", p.Summary)
	}
	if tight := poolOf(t, p.Clusters[0], "tight"); tight.Action != plan.Update {
		t.Errorf("got %+v for the pool whose MachineSet is still scaled down", tight)
	}
	s.requireMended(t)
}

func testDueRollout(t *testing.T, l *lab) {
	s := l.standing(t)
	// Objects' times are whole seconds, and this one is after them all.
	date := time.Now().Truncate(time.Second).Add(time.Second)
	due := fmt.Sprintf(`{"spec": {"rollout": {"after": %q}}}`, date.UTC().Format(time.RFC3339))
	eventually(t, "the date has passed", func() bool { return time.Now().After(date) })
	check(t, s.api.kubectl(controlPlanes, controlPlane, due))
	check(t, s.api.kubectl(machineDeployments, tightPool, due))
	s.requireHeld(t, "control-plane", "tight")
	contains(t, l.run(t, "status"), "rollout.after")
	// Without the date, the surge machine is as good as any, and is only one too many.
	if p := l.plan(t, 3); p.Summary.MachinesDeleted != 1 || p.Summary.MachinesReplaced != 0 {
		t.Errorf("got %+v, want one machine less", p.Summary)
	}
	s.requireMended(t)
}

func testMarkInTemplate(t *testing.T, l *lab) {
	s := l.standing(t)
	mark := guard.Mark{UID: s.api.get(machineDeployments, tightPool).GetUID(), To: guard.Delete, Until: time.Now().Add(time.Hour), By: "a template"}
	check(t, s.api.kubectl(machineDeployments, tightPool, fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, release.ConsentAnnotation, mark)))
	tight := s.api.poolMachines("tight")
	eventually(t, "the machines have the mark", func() bool { return slices.Equal(s.api.consenting(tight), tight) })
	check(t, s.api.kubectl(machineDeployments, tightPool, `{"spec": {"template": {"spec": {"failureDomain": "by-hand"}}}}`))
	s.requireHeld(t, "tight")
	equal(t, "the held machines", l.held(t), tight)
	s.requireMended(t)
}

func testPoolDeletedByHand(t *testing.T, l *lab) {
	s := l.standing(t)
	for _, caller := range []api{s.api, s.api.as(controller)} {
		if err := caller.Delete(t.Context(), machineDeployments.named(surgePool)); err == nil {
			t.Fatal("the pool was deleted")
		}
	}
	if s.api.get(machineDeployments, surgePool).GetDeletionTimestamp() != nil {
		t.Error("the pool is half deleted")
	}
	s.requireNoneGone(t)
}

// testPrunedByFlux puts objects in a unit's inventory, as if its last release had held them.
func testPrunedByFlux(t *testing.T, l *lab) {
	s := l.standing(t)
	const unit = "cert-manager"
	label := func(o *unstructured.Unstructured, name, space string) {
		patch := fmt.Sprintf(`{"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": %s, "kustomize.toolkit.fluxcd.io/namespace": %s}}}`, name, space)
		check(t, s.api.Patch(t.Context(), o, client.RawPatch(client.Merge.Type(), []byte(patch))))
	}
	for id, o := range map[string]*unstructured.Unstructured{
		"_" + namespace + "__Namespace":                                            namespaces.global(namespace),
		"_machines.cluster.x-k8s.io_apiextensions.k8s.io_CustomResourceDefinition": crds.global("machines.cluster.x-k8s.io"),
	} {
		label(o, `"`+unit+`"`, `"`+namespace+`"`)
		entry := fmt.Sprintf(`[{"op": "add", "path": "/status/inventory/entries/-", "value": {"id": %q, "v": "v1"}}]`, id)
		check(t, s.api.Status().Patch(t.Context(), kustomizations.named(unit), client.RawPatch("application/json-patch+json", []byte(entry))))
		s.api.patch(kustomizations, unit, fmt.Sprintf(`{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": %q}}}`, id))
		eventually(t, "Flux has tried to prune "+o.GetName(), func() bool {
			err := s.api.Get(t.Context(), client.ObjectKeyFromObject(o), o)
			if err != nil || o.GetDeletionTimestamp() != nil {
				t.Fatalf("%s %s was pruned: %v", o.GetKind(), o.GetName(), err)
			}
			return strings.Contains(fmt.Sprint(field(s.api.get(kustomizations, unit), "status.conditions")), "refuses to delete "+o.GetKind())
		})
		label(o, "null", "null")
		l.run(t, "apply")
	}
	s.requireNoneGone(t)
}
