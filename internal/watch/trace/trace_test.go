package trace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/mirror"
)

// simulated is a cluster of one namespace, ns, in which no controller runs.
type simulated struct {
	objects []*Object
	err     error
}

func (s simulated) Get(kind schema.GroupKind, _, name string) (*Object, error) {
	if i := slices.IndexFunc(s.objects, func(o *Object) bool { return o.GroupKind == kind && o.Name == name }); i >= 0 {
		return s.objects[i], s.err
	}
	return nil, s.err
}

func (s simulated) List(kind schema.GroupKind, _ string) ([]*Object, error) {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o *Object) bool { return o.GroupKind != kind }), s.err
}

// simulate reads objects written "Kind name {fields}". The first of a name counts, and their generation is 2.
func simulate(t testing.TB, texts ...string) simulated {
	t.Helper()
	groups := map[string]string{
		"Kustomization": Kustomization.Group, "HelmRelease": HelmRelease.Group, "GitRepository": sourceGroup, "HelmChart": sourceGroup,
		"HelmRepository": sourceGroup, "OCIRepository": sourceGroup, "Cluster": clusterAPIGroup, "Machine": clusterAPIGroup,
		"MachineDeployment": clusterAPIGroup, "RKE2ControlPlane": controlPlaneGroup, "BareMetalHost": host.Group, "Job": "batch",
	}
	var s simulated
	for _, text := range texts {
		parts := strings.SplitN(text, " ", 3)
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(parts[2]), &u.Object); err != nil {
			t.Fatal(text, err)
		}
		u.SetGroupVersionKind(schema.GroupVersionKind{Group: groups[parts[0]], Version: "v1beta1", Kind: parts[0]})
		u.SetNamespace("ns")
		u.SetName(parts[1])
		u.SetGeneration(2)
		s.objects = append(s.objects, Digest(u))
	}
	return s
}

const (
	good    = "observedGeneration: 2, conditions: [{type: Ready, status: 'True', observedGeneration: 2}]"
	old     = "observedGeneration: 1, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]"
	stalled = "conditions: [{type: Stalled, status: 'True', observedGeneration: 2}, {type: Ready, status: 'False', observedGeneration: 2, reason: Bad, message: broken}]"
	blocked = "conditions: [{type: Ready, status: 'False', observedGeneration: 2, reason: DependencyNotReady}]"
	checks  = "lastAttemptedRevision: new, conditions: [{type: Ready, status: Unknown, observedGeneration: 2}, {type: Healthy, status: Unknown, observedGeneration: 2}]"
	applied = "lastAppliedRevision: new, lastAttemptedRevision: new, " + good
	lost    = "lastAppliedRevision: old, observedGeneration: 2, conditions: [{type: Ready, status: 'True', message: 'Applied revision: new'}]"
	git     = "GitRepository git {status: {artifact: {revision: new}, " + good + "}}"
)

func heldBy(kind schema.GroupKind, name string) string {
	return fmt.Sprintf("metadata: {labels: {%s/name: %s, %[1]s/namespace: ns}}", kind.Group, name)
}

func unit(name, spec, status string, more ...string) string {
	return fmt.Sprintf("Kustomization %s {spec: {sourceRef: {kind: GitRepository, name: git}, %s}, status: {%s}, %s}", name, spec, status, strings.Join(more, ", "))
}

func inventory(ids ...string) string {
	return "inventory: {entries: [{id: ns_" + strings.Join(ids, "}, {id: ns_") + "}]}, "
}

func traceOf(objects Objects) *Result {
	return New(Options{Targets: []Ref{{Kustomization, "ns", "app"}}}).Trace(objects)
}

func TestBlockers(t *testing.T) {
	wrapper := unit("app", "wait: true", inventory("app_helm.toolkit.fluxcd.io_HelmRelease")+checks)
	wrapped := func(status string) string {
		return "HelmRelease app {" + heldBy(Kustomization, "app") + ", status: {" + status + "}}"
	}
	for name, tc := range map[string]struct {
		objects []string
		// want is the first blocker, and fails the objects whose failure may end a watch.
		want, fails string
	}{
		"ready":            {objects: []string{unit("app", "", applied)}},
		"missing":          {want: "Kustomization/ns/app: does not exist"},
		"earlier revision": {[]string{unit("app", "", "lastAppliedRevision: old, "+good)}, "Kustomization/ns/app: " + untouched, ""},
		"earlier source":   {[]string{unit("app", "", applied), "GitRepository git {status: {artifact: {revision: new}, " + old + "}}"}, "GitRepository/ns/git: " + untouched, ""},
		"unrecorded revision": {
			[]string{unit("app", "", lost)},
			"Kustomization/ns/app: " + unrecorded, "",
		},
		"recorded revision that was undone": {
			[]string{unit("app", "", "lastAppliedRevision: new, observedGeneration: 2, conditions: [{type: Ready, status: 'True', message: 'Applied revision: old'}]")},
			"Kustomization/ns/app: " + untouched, "",
		},
		"earlier dependency": {
			[]string{unit("app", "dependsOn: [{name: a}]", applied), unit("a", "dependsOn: [{name: b}]", applied), unit("b", "", old)},
			"Kustomization/ns/b: " + untouched, "",
		},
		"the chart that makes the units is not upgraded yet": {
			[]string{unit("app", "", applied, heldBy(HelmRelease, "sylva-units")), "HelmRelease sylva-units {status: {" + old + "}}"},
			"HelmRelease/ns/sylva-units: " + untouched, "",
		},
		"a holder that is only unhealthy does not count": {objects: []string{unit("app", "", applied, heldBy(Kustomization, "root")), unit("root", "", checks)}},
		"a holder on another cluster does not count":     {objects: []string{unit("app", "", applied, heldBy(Kustomization, "elsewhere"))}},
		"a unit that applies itself and its source": {
			[]string{
				unit("app", "wait: true", inventory("app_kustomize.toolkit.fluxcd.io_Kustomization", "git_source.toolkit.fluxcd.io_GitRepository")+old, heldBy(Kustomization, "app")),
				"GitRepository git {" + heldBy(Kustomization, "app") + ", status: {" + stalled + "}}",
			},
			"GitRepository/ns/git of unit app: Bad - broken", "git",
		},
		"a spec that fails before any revision is tried": {
			[]string{unit("app", "", "lastAttemptedRevision: old, "+strings.Replace(stalled, "'True',", "'True', reason: Bad,", 1))}, "Kustomization/ns/app: Bad - broken", "app",
		},
		"a failed release": {[]string{wrapper, wrapped(stalled)}, "HelmRelease/ns/app: Bad - broken", "app"},
		"a release that failed at an earlier generation": {
			[]string{wrapper, wrapped(strings.ReplaceAll(stalled, "2", "1"))}, "HelmRelease/ns/app: " + untouched, "",
		},
		"a failed release that is about to be mended": {
			[]string{unit("app", "wait: true", inventory("app_helm.toolkit.fluxcd.io_HelmRelease")+old), wrapped(stalled)}, "Kustomization/ns/app: " + untouched, "",
		},
		"a failed chart that is about to be rewritten": {
			[]string{wrapper, wrapped("helmChart: ns/c, " + old), "HelmChart c {status: {" + stalled + "}}"}, "HelmChart/ns/c: Bad - broken", "",
		},
		"a release of an earlier chart": {
			[]string{wrapper, wrapped("helmChart: ns/c, lastAttemptedRevision: 1.0.0, " + good), "HelmChart c {status: {artifact: {revision: 2.0.0}, " + good + "}}"},
			"HelmRelease/ns/app: " + untouched, "",
		},
		"a chart whose tag lacks the v of its version": {objects: []string{
			unit("app", "wait: true", inventory("app_helm.toolkit.fluxcd.io_HelmRelease")+applied),
			wrapped("helmChart: ns/c, lastAttemptedRevision: v1.0.0, " + good), "HelmChart c {status: {artifact: {revision: 1.0.0}, " + good + "}}",
		}},
		"an OCI Helm repository has no status": {objects: []string{
			unit("app", "wait: true", inventory("app_helm.toolkit.fluxcd.io_HelmRelease")+applied), wrapped("helmChart: ns/c, " + good),
			"HelmChart c {spec: {sourceRef: {kind: HelmRepository, name: r}}, status: {" + good + "}}", "HelmRepository r {spec: {type: oci}}",
		}},
		"a release without an inventory is followed by labels": {
			[]string{wrapper, wrapped(checks), "Job hook {" + heldBy(HelmRelease, "app") + ", status: {conditions: [{type: Failed, status: 'True'}]}}"},
			"Job/ns/hook of unit app: Job Failed", "",
		},
		"what is on another cluster is not looked for here": {
			[]string{unit("app", "wait: true, kubeConfig: {secretRef: {name: k}}", inventory("web_apps_Deployment")+checks)}, "Kustomization/ns/app: " + checking, "",
		},
		"a cycle": {
			[]string{unit("app", "dependsOn: [{name: a}]", blocked), unit("a", "dependsOn: [{name: app}]", blocked)},
			"a cycle of dependencies: Kustomization/ns/app > Kustomization/ns/a > Kustomization/ns/app", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := traceOf(simulate(t, append(tc.objects, git)...))
			var got, fails string
			if len(result.Summary.Blockers) > 0 {
				got = result.Summary.Blockers[0].Text
			}
			for _, due := range result.Due {
				if due.Firm && due.Phase == event.Failed {
					fails += due.Name
				}
			}
			if result.Ready != (tc.want == "") || !strings.HasPrefix(got, tc.want) || (got == "") != (tc.want == "") || fails != tc.fails {
				t.Errorf("ready: %t, blocker %q, failed %q; want %q and %q", result.Ready, got, fails, tc.want, tc.fails)
			}
		})
	}
}

// TestEveryHolderCounts has Sylva's chain: sylva-units applies a Kustomization, that a HelmRelease, and that a Cluster.
func TestAnUnrecordedRevisionIsFleetingAtFirstSightOnly(t *testing.T) {
	tracer := New(Options{Targets: []Ref{{Kustomization, "ns", "app"}}})
	for i, status := range []string{checks, lost, lost, applied} {
		if got := tracer.Trace(simulate(t, git, unit("app", "", status))).Fleeting; got != (i == 1) {
			t.Errorf("look %d: got %t", i, got)
		}
	}
}

func TestEveryHolderCounts(t *testing.T) {
	release, cluster := []Ref{{HelmRelease, "ns", "app"}}, []Ref{{Cluster, "ns", "c"}}
	for name, tc := range map[string]struct {
		targets       []Ref
		unit, release string
	}{
		"a ready release":             {release, applied, good},
		"a failed release":            {release, checks, stalled},
		"a failed release, among all": {nil, checks, stalled},
		"a cluster at rest":           {cluster, applied, good},
	} {
		for _, top := range []string{old, good} {
			result := New(Options{Targets: tc.targets}).Trace(simulate(t, git,
				"HelmRelease sylva-units {"+heldBy(HelmRelease, "sylva-units")+", status: {"+top+"}}",
				unit("app", "", tc.unit, heldBy(HelmRelease, "sylva-units")),
				"HelmRelease app {"+heldBy(Kustomization, "app")+", status: {"+tc.release+"}}",
				"Cluster c {"+heldBy(HelmRelease, "app")+"}",
			))
			ends := result.Ready || slices.ContainsFunc(result.Due, func(d Due) bool { return d.Firm && d.Phase == event.Failed })
			named := slices.ContainsFunc(result.Summary.Blockers, func(b event.Blocker) bool { return b.Object == "HelmRelease/ns/sylva-units" })
			if pending := top == old; ends == pending || named != pending {
				t.Errorf("%s, upgrade pending: %t, the watch ends: %t, blockers: %+v", name, pending, ends, result.Summary.Blockers)
			}
		}
	}
}

func TestAClusterIsReadyOnlyWithItsCurrentSpec(t *testing.T) {
	topology := func(condition string) string {
		return "{spec: {topology: {version: v1.34.0}}, status: {observedGeneration: 2, conditions: [{type: TopologyReconciled, " + condition + "}]}}"
	}
	const unseen = "Cluster/ns/c: Cluster API has not reconciled it yet"
	for fields, want := range map[string]string{
		"{status: {observedGeneration: 2}}":                                          "",
		"{status: {observedGeneration: 1}}":                                          unseen,
		"{spec: {topology: {version: v1.34.0}}}":                                     unseen,
		topology("status: 'True', observedGeneration: 1"):                            unseen,
		topology("status: 'False', observedGeneration: 2, reason: ClusterUpgrading"): "Cluster/ns/c: ClusterUpgrading",
		topology("status: 'True', observedGeneration: 2"):                            "",
	} {
		result := New(Options{Targets: []Ref{{Cluster, "ns", "c"}}}).Trace(simulate(t, "Cluster c "+fields))
		if result.Ready != (want == "") || want != "" && result.Summary.Blockers[0].Text != want {
			t.Errorf("%s: ready: %t, blockers: %+v", fields, result.Ready, result.Summary.Blockers)
		}
	}
}

func TestWhatCannotBeReadIsNotReady(t *testing.T) {
	objects := simulate(t, unit("app", "", applied), git)
	objects.err = errors.New("connection refused")
	if result := traceOf(objects); result.Ready || len(result.Due) > 0 || result.Summary.Blockers[0].Text != "the API server: connection refused" {
		t.Errorf("got %+v", result)
	}
	if result := New(Options{}).Trace(simulated{}); result.Ready {
		t.Error("a cluster without units is ready")
	}
}

// TestSylvasControlPlane has what Sylva's clusters have: v1beta1, a control
// plane that only counts its updated machines, and a release without an inventory.
func TestSylvasControlPlane(t *testing.T) {
	node := "status: {nodeRef: {name: node}, conditions: [{type: Ready, status: 'True'}, {type: NodeHealthy, status: 'True'}]}"
	member := func(minute int, metadata, status string) string {
		return fmt.Sprintf("Machine m%d {metadata: {creationTimestamp: '2025-01-01T00:0%[1]d:00Z', ownerReferences: [{uid: cp, controller: true}], %s}, "+
			"spec: {clusterName: c, bootstrap: {dataSecretName: d}, infrastructureRef: {kind: Metal3Machine, name: m%[1]d}}, %[3]s}", minute, metadata, status)
	}
	for want, tc := range map[string]struct {
		replicas, updated int
		more              []string
	}{
		"machine 1 of 2, Machine/ns/m3: needs a free host": {3, 1, []string{member(1, "", node), member(3, "", "")}},
		"machine 1 of 2, BareMetalHost/ns/h of machine m3: provisioning - no image": {3, 1, []string{
			member(1, "", node), member(3, "", ""),
			"BareMetalHost h {spec: {consumerRef: {kind: Metal3Machine, name: m3}}, status: {provisioning: {state: provisioning}, errorMessage: no image}}",
		}},
		"machine 1 of 2, Machine/ns/m1 to go: Draining - 2 pods left": {3, 1, []string{
			member(1, "deletionTimestamp: '2025-01-01T01:00:00Z'", "status: {conditions: [{type: DrainingSucceeded, status: 'False', reason: Draining, message: 2 pods left}]}"),
			member(3, "", node),
		}},
		"machine 2 of 2, Machine/ns/m4: NodeNotReady - no CNI": {3, 2, []string{
			member(3, "", node),
			strings.Replace(member(4, "", "status: {v1beta2: {conditions: [{type: NodeReady, status: 'False', reason: NodeNotReady, message: '* no CNI'}]}}"), "spec: {", "spec: {providerID: p, ", 1),
		}},
	} {
		result := traceOf(simulate(t, append(tc.more, git, member(2, "", node),
			unit("app", "wait: true", inventory("app_helm.toolkit.fluxcd.io_HelmRelease")+applied),
			"HelmRelease app {status: {"+good+"}}",
			"Cluster c {"+heldBy(HelmRelease, "app")+", spec: {controlPlaneRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: RKE2ControlPlane, name: cp}}}",
			fmt.Sprintf("RKE2ControlPlane cp {metadata: {uid: cp}, spec: {replicas: 2}, status: {observedGeneration: 2, replicas: %d, updatedReplicas: %d}}", tc.replicas, tc.updated),
		)...))
		if blockers := result.Summary.Blockers; len(blockers) != 1 || blockers[0].Text != want {
			t.Errorf("got %+v, want %s", blockers, want)
		}
	}
}

func TestTheCountStartsAtOneWhileMachinesAreMarkedOutdated(t *testing.T) {
	tracer := New(Options{Targets: []Ref{{Cluster, "ns", "c"}}})
	for outdated := range 4 {
		objects := []string{
			"Cluster c {spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: RKE2ControlPlane, name: cp}}}",
			"RKE2ControlPlane cp {metadata: {uid: cp}, spec: {replicas: 3}, status: {observedGeneration: 2, replicas: 3, upToDateReplicas: 3}}",
		}
		for i := range 3 {
			objects = append(objects, fmt.Sprintf("Machine m%d {metadata: {ownerReferences: [{uid: cp, controller: true}]}, spec: {clusterName: c}, status: {nodeRef: {name: node}, "+
				"conditions: [{type: Available, status: 'True'}, {type: UpToDate, status: '%s'}]}}", i, map[bool]string{true: "False", false: "True"}[i < outdated]))
		}
		result := tracer.Trace(simulate(t, objects...))
		if result.Ready != (outdated == 0) || outdated > 0 && !strings.HasPrefix(result.Summary.Blockers[0].Text, "machine 1 of 3") {
			t.Errorf("with %d outdated: %+v", outdated, result.Summary)
		}
	}
}

func TestAPoolAtRestIsNotCountedForHavingBeenUnread(t *testing.T) {
	tracer := New(Options{Targets: []Ref{{Cluster, "ns", "c"}}})
	objects := []string{
		"Cluster c {spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: RKE2ControlPlane, name: cp}}}",
		"RKE2ControlPlane cp {metadata: {uid: cp}, spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1, upToDateReplicas: 1}}",
		"MachineDeployment md {spec: {clusterName: c, replicas: 2}}",
	}
	early := simulate(t, objects...)
	for _, early.err = range []error{mirror.ErrPending, errors.New("too many requests")} {
		tracer.Trace(early)
	}

	result := tracer.Trace(simulate(t, append(objects, "Machine m {metadata: {ownerReferences: [{uid: cp, controller: true}]}, spec: {clusterName: c}, "+
		"status: {nodeRef: {name: node}, conditions: [{type: Available, status: 'True'}]}}")...))
	if got := result.Summary.Blockers[0].Text; !strings.HasPrefix(got, "machine 1 of 2,") {
		t.Errorf("got %q", got)
	}
}

func TestASuspendedReleaseIsDueDespiteItsFailedChart(t *testing.T) {
	objects := simulate(t, "HelmRelease app {spec: {suspend: true}, status: {helmChart: ns/c}}", "HelmChart c {status: {"+stalled+"}}")
	due := New(Options{Targets: []Ref{{HelmRelease, "ns", "app"}}, Resume: true}).Trace(objects).Due
	if len(due) != 2 || due[0].Phase != event.Suspended || due[1].Firm {
		t.Errorf("got %+v", due)
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]string{
		"Kustomization/a/b": "Kustomization/a/b", "helmrelease/b": "HelmRelease/ns/b",
		"b": "", "Kustomization/a/b/c": "", "Kustomization//b": "", "Kustomization/a/": "", "Kustomisation/a/b": "",
	} {
		if ref, err := ParseTarget(text, "ns"); (err != nil) != (want == "") || err == nil && ref.String() != want {
			t.Errorf("%s: got %v, %v", text, ref, err)
		}
	}
}
