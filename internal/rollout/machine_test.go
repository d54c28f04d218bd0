package rollout

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func object(t *testing.T, kind, spec string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{kind: "+kind+", metadata: {name: pool}, spec: {"+spec+"}}"), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func outdated(t *testing.T, owner *unstructured.Unstructured, machines ...Machine) string {
	t.Helper()
	var verdicts []string
	for _, m := range machines {
		fields, err := newPool(owner).Outdated(m, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		if err != nil {
			t.Fatal(err)
		}
		verdicts = append(verdicts, strings.ReplaceAll(strings.Join(fields, ","), owner.GetKind()+".spec.", ""))
	}
	return strings.Join(verdicts, " ")
}

// Each case has two machines: the first, and one that joined.
func TestSettledPools(t *testing.T) {
	const version = "replicas: 2, version: v1.34.3"
	for _, tc := range []struct{ name, kind, before, after, want string }{
		{"a default that the old object omits", kubeadmKind, version, version + ", kubeadmConfigSpec: {format: cloud-config}", " "},
		{"a default that the new object omits", kubeadmKind, version + ", kubeadmConfigSpec: {format: cloud-config}", version, " "},
		{"an empty list", kubeadmKind, version, version + ", kubeadmConfigSpec: {files: []}", " "},
		{"DNS", kubeadmKind, version, version + ", kubeadmConfigSpec: {clusterConfiguration: {dns: {imageTag: new}}}", " "},
		{"only the first machine's settings", kubeadmKind, version, version + ", kubeadmConfigSpec: {initConfiguration: {skipPhases: [a]}}", " "},
		{
			"only the others' settings, as the first may be gone", kubeadmKind, version, version + ", kubeadmConfigSpec: {joinConfiguration: {timeouts: {tlsBootstrapSeconds: 9}}}",
			"kubeadmConfigSpec.joinConfiguration.timeouts.tlsBootstrapSeconds kubeadmConfigSpec.joinConfiguration.timeouts.tlsBootstrapSeconds",
		},
		{
			"the order of commands", kubeadmKind, version + ", kubeadmConfigSpec: {preKubeadmCommands: [a, b]}", version + ", kubeadmConfigSpec: {preKubeadmCommands: [b, a]}",
			"kubeadmConfigSpec.preKubeadmCommands kubeadmConfigSpec.preKubeadmCommands",
		},
		{"a rollout that is due", kubeadmKind, version, version + `, rollout: {after: "2029-01-01T00:00:00Z"}`, "rollout.after rollout.after"},
		{"one that is not", kubeadmKind, version, version + `, rollout: {after: "2031-01-01T00:00:00Z"}`, " "},
		{"RKE2's revision", rke2Kind, version + "+rke2r1", version + "+rke2r2", "version version"},
		{"RKE2's node labels", rke2Kind, version, version + ", agentConfig: {nodeLabels: [a=b]}", "agentConfig.nodeLabels agentConfig.nodeLabels"},
		{"RKE2's registration address", rke2Kind, version, version + ", registrationAddress: a", " "},
		{"Canonical's leading v", ck8sKind, version, "replicas: 2, version: 1.34.3", " "},
		{"Canonical's inner version", ck8sKind, version + ", spec: {version: a}", version + ", spec: {version: b}", " "},
		{"Canonical's settings", ck8sKind, version + ", spec: {}", version + ", spec: {httpProxy: a}", "spec.httpProxy spec.httpProxy"},
		{"a deployment's labels", deploymentKind, "replicas: 2", "replicas: 2, template: {metadata: {labels: {a: b}}, spec: {minReadySeconds: 1}}", " "},
		{"a rollout that is over", kubeadmKind, version + `, rolloutAfter: "2029-01-01T00:00:00Z"`, version + `, rollout: {after: "2029-01-01T00:00:00Z"}`, " "},
		{"RKE2's default format", rke2Kind, version + ", agentConfig: {format: cloud-config}", version, " "},
		{"an empty section that RKE2 tells from none", rke2Kind, version, version + ", agentConfig: {kubelet: {extraArgs: []}}", "agentConfig.kubelet agentConfig.kubelet"},
		{"an empty mirror of RKE2's", rke2Kind, version, version + ", privateRegistriesConfig: {mirrors: {a: {}}}", "privateRegistriesConfig.mirrors.a privateRegistriesConfig.mirrors.a"},
		{"an empty section that it takes for none", rke2Kind, version, version + ", agentConfig: {additionalUserData: {}}", " "},
		{"an empty section of Canonical's", ck8sKind, version + ", spec: {bootstrapConfig: {}}", version + ", spec: {}", "spec.bootstrapConfig spec.bootstrapConfig"},
		{"ready-made bootstrap data", deploymentKind, "replicas: 1", "replicas: 1, template: {spec: {bootstrap: {dataSecretName: a}}}", "template.spec.bootstrap.dataSecretName"},
		{"its failure domain", deploymentKind, "replicas: 2", "replicas: 2, template: {spec: {failureDomain: a}}", "template.spec.failureDomain template.spec.failureDomain"},
	} {
		if got := outdated(t, object(t, tc.kind, tc.after), newPool(object(t, tc.kind, tc.before)).Assumed()...); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestALiveRKE2MachineIsJudgedByItsAnnotation(t *testing.T) {
	plane := object(t, rke2Kind, "version: v1.34.3+rke2r1, serverConfig: {cni: none}, files: [{path: /a}]")
	config := object(t, "RKE2Config", "files: [{path: /a}]")
	for recorded, want := range map[string]string{`{"cni": "none", "etcd": {}}`: "", `{"cni": "canal"}`: "serverConfig.cni", "{": "serverConfig", "": ""} {
		m := &clusterv1.Machine{Spec: clusterv1.MachineSpec{Version: "v1.34.3+rke2r1"}}
		if recorded != "" {
			m.Annotations = map[string]string{rke2ServerAnnotation: recorded}
		}
		if got := outdated(t, plane, ControlPlaneMachineOf(m, nil, config)); got != want {
			t.Errorf("with %s: got %q, want %q", recorded, got, want)
		}
	}
}

func TestANewMarginForCertificatesGivesNoVerdictOffline(t *testing.T) {
	pool := func(days string) *Pool {
		return newPool(object(t, kubeadmKind, "rollout: {before: {certificatesExpiryDays: "+days+"}}"))
	}
	for days, certain := range map[string]bool{"7": true, "300": false} {
		if _, err := pool(days).Outdated(pool("7").Assumed()[0], time.Time{}); (err == nil) != certain {
			t.Errorf("from 7 days to %s: got %v", days, err)
		}
	}
}

func TestOfTwoMatchingSetsOneIsEmptied(t *testing.T) {
	worker := func(name string, replicas int32, year int) Machine {
		set := &clusterv1.MachineSet{Spec: clusterv1.MachineSetSpec{Replicas: &replicas}}
		set.Name, set.CreationTimestamp.Time = name, time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		return WorkerOf("md0", &clusterv1.Machine{ObjectMeta: set.ObjectMeta}, set)
	}
	for want, machines := range map[string][]Machine{
		"smaller": {worker("smaller", 1, 2028), worker("larger", 2, 2029), worker("larger", 2, 2029)},
		"newer":   {worker("newer", 1, 2029), worker("older", 1, 2028)},
	} {
		if kept, going := Superseded(machines); len(kept) != len(machines)-1 || len(going) != 1 || going[0].Name != want {
			t.Errorf("%v go, want the %s set's", going, want)
		}
	}
}

func TestAnUnknownControlPlaneGivesNoVerdict(t *testing.T) {
	if _, err := newPool(object(t, "OtherControlPlane", "")).Outdated(Machine{}, time.Time{}); err == nil {
		t.Error("got a verdict")
	}
}
