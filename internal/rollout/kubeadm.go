package rollout

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/blang/semver/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kcp "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/cluster-api/util/collections"
)

// kubeadmConfigOf returns the settings that the first machine, or a later one, is given.
func kubeadmConfigOf(p *Pool, first bool) map[string]any {
	spec, _ := at(p.Owner.Object, "spec.kubeadmConfigSpec").(map[string]any)
	config := map[string]any{}
	maps.Copy(config, spec)
	if first {
		delete(config, "joinConfiguration")
		return config
	}
	delete(config, "initConfiguration")
	join := map[string]any{"controlPlane": map[string]any{}}
	if own, ok := config["joinConfiguration"].(map[string]any); ok {
		maps.Copy(join, own)
	}
	config["joinConfiguration"] = join
	return config
}

// verbatimDiff compares the settings that the control plane takes as they are.
// Its own comparison is slow to report a difference, which counts in a fleet.
func verbatimDiff(p *Pool, m Machine) []string {
	want, have := Fields{}, Fields{}
	for _, key := range []string{"files", "ntp", "preKubeadmCommands", "postKubeadmCommands"} {
		path := "spec.kubeadmConfigSpec." + key
		want.Add(kubeadmKind+"."+path, at(p.Owner.Object, path))
		have.Add(kubeadmKind+"."+path, m.Config[key])
	}
	return want.Diff(have)
}

// kubeadmOutdated judges a machine's settings with the control plane's own comparison.
func kubeadmOutdated(p *Pool, m Machine, now time.Time) ([]string, error) {
	assumed := m.Object == nil
	if assumed && (reflect.DeepEqual(m.Config, kubeadmConfigOf(p, true)) || reflect.DeepEqual(m.Config, kubeadmConfigOf(p, false))) {
		return nil, nil
	}
	if fields := verbatimDiff(p, m); assumed && len(fields) > 0 {
		return fields, nil
	}
	var plane controlplanev1.KubeadmControlPlane
	var config bootstrapv1.KubeadmConfig
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(p.Owner.Object, &plane); err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", kubeadmKind, err)
	}
	var fields []string
	if !assumed && collections.ShouldRolloutBefore(&metav1.Time{Time: now}, plane.Spec.Rollout.Before)(m.Object) {
		fields = append(fields, kubeadmKind+".spec.rollout.before")
	}
	if m.Config == nil {
		return fields, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(m.Config, &config.Spec); err != nil {
		return nil, fmt.Errorf("cannot read a KubeadmConfig: %w", err)
	}
	if version, err := semver.ParseTolerant(m.Version); err == nil && assumed {
		desiredstate.DefaultFeatureGates(&config.Spec, version)
	}

	// The rest is judged already, so only the settings may differ here.
	plane.Spec.Rollout = controlplanev1.KubeadmControlPlaneRolloutSpec{}
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "machine"}}
	machine.Spec.Version = plane.Spec.Version
	machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: machine.Name}
	// Given no infrastructure machines, it uses neither the context nor a client.
	upToDate, result, err := kcp.UpToDate(context.TODO(), nil, &clusterv1.Cluster{}, machine, &plane, &metav1.Time{Time: now}, nil,
		map[string]*bootstrapv1.KubeadmConfig{machine.Name: &config})
	if err != nil || upToDate {
		return fields, err
	}

	const path = kubeadmKind + ".spec.kubeadmConfigSpec"
	var sides [2]Fields
	desired, current := kcp.PrepareKubeadmConfigsForDiff(result.DesiredKubeadmConfig, result.CurrentKubeadmConfig, true)
	for i, side := range []*bootstrapv1.KubeadmConfig{desired, current} {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&side.Spec)
		if err != nil {
			return nil, err
		}
		sides[i] = Fields{}.Add(path, content)
	}
	if differing := sides[0].Diff(sides[1]); len(differing) > 0 {
		return append(fields, differing...), nil
	}
	return append(fields, path), nil
}
