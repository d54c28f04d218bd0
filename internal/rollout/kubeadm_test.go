package rollout

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kcp "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/randfill"
)

var today = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

// everySetting returns a value for each field that the API has, by path.
func everySetting(t *testing.T, seed int64) Fields {
	t.Helper()
	var spec bootstrapv1.KubeadmConfigSpec
	randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 1).Funcs(
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("s", c.Intn(1000)) },
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse("1") },
		func(s *bootstrapv1.BootstrapTokenString, _ randfill.Continue) {
			s.ID, s.Secret = "abcdef", "0123456789abcdef"
		},
	).Fill(&spec)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		t.Fatal(err)
	}
	return Fields{}.Add("spec", content)
}

func planeOf(t *testing.T, version string, settings Fields) (*Pool, *controlplanev1.KubeadmControlPlane) {
	t.Helper()
	owner := &unstructured.Unstructured{Object: map[string]any{"kind": kubeadmKind, "spec": map[string]any{"version": version}}}
	for path, value := range settings {
		keys := append([]string{"spec", "kubeadmConfigSpec"}, strings.Split(path, ".")[1:]...)
		if err := unstructured.SetNestedField(owner.Object, value, keys...); err != nil {
			t.Fatal(err)
		}
	}
	var typed controlplanev1.KubeadmControlPlane
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(owner.Object, &typed); err != nil {
		t.Fatal(err)
	}
	return &Pool{Owner: owner, Version: version}, &typed
}

// agree requires coppice's verdict on a machine to be Cluster API's, and returns it.
func agree(t *testing.T, pool *Pool, plane *controlplanev1.KubeadmControlPlane, machine *clusterv1.Machine, config *bootstrapv1.KubeadmConfig, also ...Machine) bool {
	t.Helper()
	machine.Name, machine.Spec.Version = "machine", pool.Version
	machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: machine.Name}
	current, result, err := kcp.UpToDate(t.Context(), nil, &clusterv1.Cluster{}, machine, plane, &metav1.Time{Time: today}, nil, map[string]*bootstrapv1.KubeadmConfig{machine.Name: config})
	if err != nil {
		t.Fatal(err)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&config.Spec)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range append(also, Machine{Object: machine, Version: pool.Version, Config: content}) {
		if fields, err := kubeadmOutdated(pool, m, today); err != nil || current != (len(fields) == 0) {
			t.Fatalf("live: %t. coppice says %v, %v; Cluster API says %q", m.Object != nil, fields, err, result.LogMessages)
		}
	}
	return !current
}

// agreeOnEdit does so for each kind of machine that one spec makes, under another spec.
func agreeOnEdit(t *testing.T, version string, before, after Fields) (outdated int) {
	t.Helper()
	oldPool, oldPlane := planeOf(t, version, before)
	pool, plane := planeOf(t, version, after)
	for _, first := range []bool{true, false} {
		config, err := desiredstate.ComputeDesiredKubeadmConfig(oldPlane, &clusterv1.Cluster{}, !first, "machine", nil)
		if err != nil {
			t.Fatal(err)
		}
		if agree(t, pool, plane, &clusterv1.Machine{}, config, Machine{Version: version, Config: kubeadmConfigOf(oldPool, first)}) {
			outdated++
		}
	}
	// Older releases and adopted machines have other shapes, such as the whole spec.
	agree(t, pool, plane, &clusterv1.Machine{}, &bootstrapv1.KubeadmConfig{Spec: oldPlane.Spec.KubeadmConfigSpec})
	return outdated
}

func TestEachKubeadmSettingIsJudgedAsClusterAPIJudgesIt(t *testing.T) {
	all, others := everySetting(t, 1), everySetting(t, 2)
	var harmless, guilty int
	for _, path := range slices.Sorted(maps.Keys(all)) {
		states := []Fields{{}, {path: all[path]}}
		if other, ok := others[path]; ok {
			states = append(states, Fields{path: other})
		}
		var zero any
		switch all[path].(type) {
		case []any:
			zero = []any{}
		case bool:
			zero = false
		case int64:
			zero = int64(0)
		case string:
			zero = ""
		}
		// The API server refuses an empty list of endpoints.
		if zero != nil && !strings.HasSuffix(path, "external.endpoints") {
			states = append(states, Fields{path: zero})
		}
		if implied, ok := map[string]string{"format": "cloud-config", "imagePullPolicy": "IfNotPresent"}[path[strings.LastIndex(path, ".")+1:]]; ok {
			states = append(states, Fields{path: implied})
		}
		t.Run(path, func(t *testing.T) {
			for _, state := range states[1:] {
				agreeOnEdit(t, "v1.33.4", state, states[0])
				agreeOnEdit(t, "v1.33.4", state, states[1])
				agreeOnEdit(t, "v1.33.4", states[0], state)
			}
			if agreeOnEdit(t, "v1.33.4", states[0], states[1]) > 0 {
				guilty++
			} else {
				harmless++
			}
		})
	}
	if harmless < 10 || guilty < 50 {
		t.Errorf("only %d harmless and %d guilty settings were tried", harmless, guilty)
	}
}

// The first machine is judged twice, so its settings matter together.
func TestSettingsOfInitAndJoinAreJudgedTogetherAsClusterAPIJudgesThem(t *testing.T) {
	all, random := everySetting(t, 1), rand.New(rand.NewPCG(1, 1))
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(path, "spec.initConfiguration.") || strings.HasPrefix(path, "spec.joinConfiguration.") && !strings.Contains(path, "discovery.file") {
			paths = append(paths, path)
		}
		if rest, ok := strings.CutPrefix(path, "spec.initConfiguration."); ok {
			for _, twin := range []string{"spec.joinConfiguration." + rest, "spec.joinConfiguration.controlPlane." + rest} {
				if _, ok := all[twin]; ok {
					all[twin] = all[path]
				}
			}
		}
	}
	verdicts := map[int]int{}
	for range 400 {
		// A few neighbouring fields, on either side or both, so that some pairs match.
		leaf := paths[random.IntN(len(paths))]
		leaf = leaf[strings.LastIndex(leaf, "."):]
		sides := [2]Fields{{}, {}}
		for _, path := range paths {
			for _, side := range sides {
				if strings.HasSuffix(path, leaf) && random.IntN(2) == 0 || random.IntN(80) == 0 {
					side[path] = all[path]
				}
			}
		}
		verdicts[agreeOnEdit(t, "v1.33.4", sides[0], sides[1])]++
	}
	if len(verdicts) != 3 {
		t.Errorf("the edits outdated none, one and both machines this often: %v", verdicts)
	}
}

func TestTheFeatureGateThatTheControlPlaneAdds(t *testing.T) {
	const gate = "spec.clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode"
	for _, version := range []string{"v1.30.9", "v1.31.0-rc.1", "v1.31.0", "v1.35.3", "v1.36.0-rc.1", "v1.36.0"} {
		for _, on := range []bool{true, false} {
			agreeOnEdit(t, version, Fields{}, Fields{gate: on})
			agreeOnEdit(t, version, Fields{gate: on}, Fields{})
		}
	}
}

func TestCertificatesThatExpireSoon(t *testing.T) {
	pool, plane := planeOf(t, "v1.30.9", nil)
	pool.Owner.Object["spec"].(map[string]any)["rollout"] = map[string]any{"before": map[string]any{"certificatesExpiryDays": int64(21)}}
	plane.Spec.Rollout.Before.CertificatesExpiryDays = 21
	for expiry, want := range map[time.Time]bool{{}: false, today.AddDate(0, 0, 20): true, today.AddDate(0, 0, 22): false} {
		machine := &clusterv1.Machine{Status: clusterv1.MachineStatus{CertificatesExpiryDate: metav1.Time{Time: expiry}}}
		if got := agree(t, pool, plane, machine, &bootstrapv1.KubeadmConfig{}); got != want {
			t.Errorf("certificates that expire on %v: outdated is %t", expiry, got)
		}
	}
}
