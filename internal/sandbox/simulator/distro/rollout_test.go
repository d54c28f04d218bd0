package distro_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/ck8s"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/rke2"
)

func TestWhatOutdatesAMachine(t *testing.T) {
	const (
		server = `{version: v1.34.3+rke2r1, replicas: 3, serverConfig: {cni: none}, agentConfig: {nodeLabels: [a=b, c=d]}}`
		snap   = `{version: v1.34.3, replicas: 3, spec: {channel: stable, initConfig: {}}}`
		plain  = `{version: v1.34.3}`
	)
	distributions := map[string]distro.Distribution{server: rke2.Distribution(), plain: rke2.Distribution(), snap: ck8s.Distribution()}
	for _, test := range []struct {
		spec, before, after string
		outdated            bool
	}{
		{server, "replicas: 3", "replicas: 5, registrationAddress: x", false},
		{server, "cni: none", `cni: none, cniMultusEnable: false, clusterDomain: ""`, false},
		{server, "rke2r1", "rke2r2", true},
		{plain, "v1.34.3", "v1.34.3+rke2r1", true},
		{server, "cni: none", "cni: calico", true},
		{server, "a=b, c=d", "c=d, a=b", true},
		{server, "replicas: 3", "gzipUserData: false", true},
		{server, "replicas: 3", "files: []", true},
		{snap, "v1.34.3", "1.34.3", false},
		{snap, "channel: stable", "channel: stable, version: v1, airGapped: false", false},
		{snap, "replicas: 3", `rolloutAfter: "2999-01-01T00:00:00Z"`, false},
		{snap, "replicas: 3", `rolloutAfter: "2001-01-01T00:00:00Z"`, true},
		{snap, "v1.34.3", "v1.34.4", true},
		{snap, "initConfig: {}", "initConfig: {enableDefaultDNS: false}", true},
	} {
		read := func(text string) *distro.Desired {
			var spec simulator.Fields
			if err := yaml.Unmarshal([]byte(text), &spec); err != nil {
				t.Fatal(err)
			}
			desired, err := distributions[test.spec].Read(&unstructured.Unstructured{Object: simulator.Fields{"spec": spec}})
			if err != nil {
				t.Fatal(err)
			}
			return desired
		}
		first := read(test.spec)
		machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: first.Annotations}, Spec: clusterv1.MachineSpec{Version: first.Version}}
		config := &unstructured.Unstructured{Object: simulator.Fields{"spec": distro.Encoded(first.Config)}}
		if read(strings.Replace(test.spec, test.before, test.after, 1)).Current(machine, config) == test.outdated {
			t.Errorf("%s -> %s: want outdated to be %t", test.before, test.after, test.outdated)
		}
	}
}
